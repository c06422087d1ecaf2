// From float32 to Q8_0.
#pragma once

#include <limits>

#include "core/dtype.hpp"
#include "cpu/vectors/vector.hpp"

namespace tilegemm::cpu {

template <class Isa>
struct Q8_0Encoder {  // NOLINT(readability-identifier-naming)
  using Floats = VectorOf<float, Isa::kVectorBytes>;
  using Integers = VectorOf<std::int32_t, Isa::kVectorBytes>;
  static constexpr Index kLength = block_length(DType::Q8_0_F32);
  static constexpr int kLanes = kLanesOf<Floats>;
  static constexpr int kBlockVectors = kLength / kLanes;
  static constexpr std::int32_t kMagnitudeBits = 0x7FFFFFFF;
  static constexpr std::int32_t kInfinityBits = 0x7F800000;
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();
  static constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

  // On the bits, where NaN is the largest of all.
  TILEGEMM_INLINE static Integers larger_magnitude(Integers largest, const std::byte* from) {
    const Integers magnitude = load<Integers>(from) & kMagnitudeBits;
    return magnitude > largest ? magnitude : largest;
  }

  // How the values of a block become bytes. Each lane may belong to a block of its own.
  struct Rounding {
    Floats scale;
    Floats lift = splat<Floats>(1);
    Floats reciprocal;

    // A subnormal scale may have no finite reciprocal, and GGUF then stores zeros. To keep such a
    // block, its values are lifted by a power of two, and its coarse scale is rounded up.
    TILEGEMM_INLINE Rounding(Integers largest, bool keeps_tiny_blocks)
        : scale(largest >= kInfinityBits ? splat<Floats>(kNan) : bits_as<Floats>(largest) / 127) {
      if (keeps_tiny_blocks) {
        const auto is_tiny = scale < std::numeric_limits<float>::min();
        const auto falls_short = is_tiny & (scale * 127 < bits_as<Floats>(largest));
        scale = bits_as<Floats>(bits_as<Integers>(scale) + (falls_short & 1));
        lift = is_tiny ? splat<Floats>(0x1p64F) : lift;
      }
      reciprocal = 1 / (scale * lift);
    }

    // GGUF's rounding: times the reciprocal, with ties away from zero.
    TILEGEMM_INLINE Integers operator()(const std::byte* from) const {
      constexpr std::int32_t kJustUnderHalf = 0x3EFFFFFF;
      const Floats value =
          reciprocal < kInfinity ? load<Floats>(from) * lift * reciprocal : Floats{};
      const auto half =
          bits_as<Floats>((bits_as<Integers>(value) & ~kMagnitudeBits) | kJustUnderHalf);
      return __builtin_convertvector(value + half, Integers);
    }
  };

  static void encode(const std::byte* from, Index blocks, std::byte* values, std::byte* scales,
                     bool keeps_tiny_blocks) {
    for (Index block = 0; block < blocks; ++block) {
      Integers by_lane{};
      unroll<kBlockVectors>(
          TILEGEMM_UNROLLED(v) { by_lane = larger_magnitude(by_lane, from + v * sizeof(Floats)); });
      std::int32_t largest = 0;
      unroll<kLanes>(
          TILEGEMM_UNROLLED(i) { largest = by_lane[i()] > largest ? by_lane[i()] : largest; });
      const Rounding round(splat<Integers>(largest), keeps_tiny_blocks);
      store<float>(scales + 4 * block, round.scale[0]);
      for (int v = 0; v < kBlockVectors; ++v, from += sizeof(Floats), values += kLanes) {
        store(values, __builtin_convertvector(round(from), VectorOf<std::int8_t, kLanes>));
      }
    }
  }
};

}  // namespace tilegemm::cpu
