// Q8_0's rounding of floats to bytes, for weights and for the activations of precision="fast".
#pragma once

#include <limits>

#include "cpu/formats/step_reader.hpp"

namespace tilegemm::cpu {

// Each lane may belong to a block of its own.
template <class Isa>
struct ByteRounding {
  using Floats = WeightLanes<Isa>::Floats;
  using Integers = WeightLanes<Isa>::Integers;
  static constexpr std::int32_t kMagnitudeBits = 0x7FFFFFFF;
  static constexpr std::int32_t kInfinityBits = 0x7F800000;
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();
  static constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

  Floats scale;
  Floats lift;
  Floats reciprocal;

  // On the bits, where NaN is the largest of all.
  TILEGEMM_INLINE static Integers larger_magnitude(Integers largest, Floats values) {
    const Integers magnitude = bits_as<Integers>(values) & kMagnitudeBits;
    return magnitude > largest ? magnitude : largest;
  }

  // A subnormal scale may have no finite reciprocal, and GGUF then stores zeros. To keep such a
  // block, its values are lifted by a power of two, and its coarse scale is rounded up.
  TILEGEMM_INLINE static ByteRounding up_to(Integers largest, bool keeps_tiny_blocks) {
    Floats scale = largest >= kInfinityBits ? splat<Floats>(kNan) : bits_as<Floats>(largest) / 127;
    auto lift = splat<Floats>(1);
    if (keeps_tiny_blocks) {
      const auto is_tiny = scale < std::numeric_limits<float>::min();
      const auto falls_short = is_tiny & (scale * 127 < bits_as<Floats>(largest));
      scale = bits_as<Floats>(bits_as<Integers>(scale) + (falls_short & 1));
      lift = is_tiny ? splat<Floats>(0x1p64F) : lift;
    }
    return {scale, lift, 1 / (scale * lift)};
  }

  [[nodiscard]] TILEGEMM_INLINE ByteRounding of_lane(int lane) const {
    return {splat<Floats>(scale[lane]), splat<Floats>(lift[lane]), splat<Floats>(reciprocal[lane])};
  }

  // Times the reciprocal, with ties away from zero.
  TILEGEMM_INLINE Integers operator()(Floats values) const {
    constexpr std::int32_t kJustUnderHalf = 0x3EFFFFFF;
    const Floats value = reciprocal < kInfinity ? values * lift * reciprocal : Floats{};
    const auto half =
        bits_as<Floats>((bits_as<Integers>(value) & ~kMagnitudeBits) | kJustUnderHalf);
    return __builtin_convertvector(value + half, Integers);
  }
};

}  // namespace tilegemm::cpu
