// IEEE rounding and subnormals for the length of a scope.
#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace tilegemm::cpu {

// Libraries built with -ffast-math leave a thread flushing subnormals. Without this, a result
// would depend on which thread computed it.
class StandardFloatMode {
 public:
  StandardFloatMode() : saved_(read()) {
    if (differs()) write(kStandard);
  }
  ~StandardFloatMode() {
    if (differs()) write(saved_);
  }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
#ifdef __x86_64__
  static constexpr std::uint64_t kStandard = 0x1F80;
  static constexpr std::uint64_t kStatusFlags = 0x3F;
  static std::uint64_t read() { return _mm_getcsr(); }
  static void write(std::uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr std::uint64_t kStandard = 0;
  static constexpr std::uint64_t kStatusFlags = 0;
  static std::uint64_t read() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
  static constexpr std::uint64_t kStandard = 0;
  static constexpr std::uint64_t kStatusFlags = 0;
  static std::uint64_t read() { return kStandard; }
  static void write(std::uint64_t /*mode*/) {}
#endif

  [[nodiscard]] bool differs() const { return (saved_ & ~kStatusFlags) != kStandard; }

  std::uint64_t saved_;
};

}  // namespace tilegemm::cpu
