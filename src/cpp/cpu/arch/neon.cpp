// Traits and kernels for 64-bit Arm.
#include <arm_neon.h>

#include "cpu/arch/sets.hpp"
#include "cpu/kernels/kernel_set.hpp"

namespace tilegemm::cpu {
namespace {

struct Neon : PortableOperations<Neon> {
  static constexpr int kVectorBytes = 16;
  static constexpr int kRegisters = 32;
  static constexpr int kTileRows = 6;
  static constexpr int kTileVectors = 4;
  static constexpr bool kFusesMultiplyAdd = true;
  static constexpr bool kConvertsFloat16 = true;

  template <class V>
  TILEGEMM_INLINE static V multiply_add(V x, V y, V sum) {
    if constexpr (kLanesOf<V> == 4) {
      return vfmaq_f32(sum, x, y);
    } else {
      return vfmaq_f64(sum, x, y);
    }
  }

  TILEGEMM_INLINE static void widen_float16(const std::byte* from, std::byte* to) {
    store(to, vcvt_f32_f16(load<float16x4_t>(from)));
  }

  TILEGEMM_INLINE static void narrow_to_float16(const std::byte* from, std::byte* to) {
    store(to, vcvt_f16_f32(load<float32x4_t>(from)));
  }
};

}  // namespace

constinit const KernelSet kNeonSet = base_set<Neon>();

}  // namespace tilegemm::cpu
