// Widens the types of lists/small_types.inc, in loops that the compiler vectorises.
#pragma once

#include "cpu/vectors/functions.hpp"
#include "cpu/vectors/vector.hpp"

namespace tilegemm::cpu {

template <class Isa, DType Wide, int ExponentBits, int MantissaBits, int Bias,
          std::uint32_t Infinity, std::uint32_t FirstNan, bool NegativeZeroIsNan>
struct SmallType {
  static constexpr std::uint32_t kMagnitude = (1U << (ExponentBits + MantissaBits)) - 1;

  TILEGEMM_INLINE static auto decode(std::uint32_t byte) {
    const std::uint32_t magnitude = byte & kMagnitude;
    if constexpr (Wide != DType::F32) {
      constexpr std::uint32_t kSign = Wide == DType::I8 ? kMagnitude / 2 + 1 : 0;
      return static_cast<std::uint8_t>((magnitude ^ kSign) - kSign);
    } else {
      std::uint32_t bits = (magnitude << (23 - MantissaBits)) + ((127U - Bias) << 23);
      if constexpr (MantissaBits == 0) {
        // Powers of two have no zero, and the least of them is subnormal in float32.
        bits = magnitude == 0 ? 1U << 22 : bits;
      } else {
        constexpr float kStep = 1.0F / (1 << (Bias - 1 + MantissaBits));
        const float subnormal = static_cast<float>(static_cast<std::int32_t>(magnitude)) * kStep;
        bits = magnitude >> MantissaBits == 0 ? bits_as<std::uint32_t>(subnormal) : bits;
      }
      bits = magnitude == Infinity ? 0x7F800000 : bits;
      bits = magnitude >= FirstNan || (NegativeZeroIsNan && byte == 0x80) ? 0x7FC00000 : bits;
      return bits | (byte & ~kMagnitude) << 24;
    }
  }

  static void widen(const RowSpan& span) {
    const RowSpan local = span;
    for (Index row = 0; row < local.rows; ++row) {
      const std::byte* __restrict from = local.from + row * local.from_stride;
      std::byte* __restrict to = local.to + row * local.to_stride;
      for (Index i = 0; i < local.cols; ++i) {
        const auto value = decode(load<std::uint8_t>(from + i));
        store(to + i * sizeof value, value);
      }
    }
  }
};

template <class Isa>
RowFunction small_type_widener(DType type) {
#define TILEGEMM_WIDENER(_, number, id, name, wide, ...) \
  &SmallType<Isa, DType::wide, __VA_ARGS__>::widen,
  static constexpr RowFunction kWideners[]{SMALL_TYPES(TILEGEMM_WIDENER, )};
  return kWideners[static_cast<int>(type) - kElementTypeCount];
}

}  // namespace tilegemm::cpu
