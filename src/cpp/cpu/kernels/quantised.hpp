// Between float32 and Q8_0.
#pragma once

#include <limits>

#include "cpu/kernels/readers.hpp"
#include "cpu/vectors/convert.hpp"

namespace tilegemm::cpu {

template <class Isa>
class Quantiser {
  using K = Microkernel<Isa, Format::F32>;
  using Floats = K::Vector;
  using Integers = VectorOf<std::int32_t, K::kVectorSize>;
  using Words = VectorOf<std::uint32_t, K::kVectorSize>;
  static constexpr int kBlockVectors = kScaleBlock / K::kLanes;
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

  template <DType ScaleType>
  static void dequantise_rows(RowSpan span, Scales scales) {
    constexpr Index kScaleSize = sizeof(StorageOf<ScaleType>);
    for (Index row = 0; row < span.rows; ++row) {
      const std::byte* from = span.from + row * span.from_stride;
      std::byte* to = span.to + row * span.to_stride;
      const Index first = reinterpret_cast<Index>(from) - scales.values_address;
      for (Index col = 0; col < span.cols;) {
        const Index address = scales.address + ((first + col) >> 5) * kScaleSize;
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        const auto* stored = reinterpret_cast<const std::byte*>(address);
        const float scale =
            Converter<Isa>::template decode<ScaleType>(load<StorageOf<ScaleType>>(stored));
        const Index end = lesser(((first + col) | (kScaleBlock - 1)) + 1 - first, span.cols);
        const auto convert_vector = [&](auto /*turn*/) __attribute__((always_inline)) {
          store(to + 4 * col, Reading<K, Reader::Q8>::template read<false>(from + col, 0) * scale);
          col += K::kLanes;
        };
        if (end - col == kScaleBlock) unroll<kBlockVectors>(convert_vector);
        while (col + K::kLanes <= end) convert_vector(0);
        for (; col < end; ++col) {
          store(to + 4 * col, static_cast<float>(load<std::int8_t>(from + col)) * scale);
        }
      }
    }
  }

 public:
  static void dequantise(const RowSpan& span, const Scales& scales) {
    (scales.type == DType::F16 ? dequantise_rows<DType::F16> : dequantise_rows<DType::F32>)(span,
                                                                                            scales);
  }

  static void quantise(const std::byte* from, Index blocks, std::byte* values, std::byte* scales,
                       bool keeps_tiny_blocks) {
    for (Index block = 0; block < blocks; ++block) {
      Integers by_lane{};
      unroll<kBlockVectors>(
          TILEGEMM_UNROLLED(v) { by_lane = larger_magnitude(by_lane, from + v * K::kVectorSize); });
      std::int32_t largest = 0;
      unroll<K::kLanes>(
          TILEGEMM_UNROLLED(i) { largest = by_lane[i()] > largest ? by_lane[i()] : largest; });
      const Rounding round(splat<Integers>(largest), keeps_tiny_blocks);
      store<float>(scales + 4 * block, round.scale[0]);
      for (int v = 0; v < kBlockVectors; ++v, from += K::kVectorSize, values += K::kLanes) {
        store(values, __builtin_convertvector(round(from), VectorOf<std::int8_t, K::kLanes>));
      }
    }
  }

  // With four to a lane, the weights have 128 added to make them unsigned. The starting sums take
  // that back out.
  template <int Group>
  static void quantise_block(const std::byte* from, std::byte* to) {
    constexpr Index kRowBytes = K::kVectors * K::kVectorSize;
    constexpr Index kValueRows = kScaleBlock / Group;
    constexpr int kBits = 32 / Group;
    for (int v = 0; v < K::kVectors; ++v, from += K::kVectorSize, to += K::kVectorSize) {
      Integers largest{};
      for (Index k = 0; k < kScaleBlock; ++k) {
        largest = larger_magnitude(largest, from + k * kRowBytes);
      }
      const Rounding round(largest, true);
      Integers total{};
      for (Index row = 0; row < kValueRows; ++row) {
        Words lanes{};
        unroll<Group>(TILEGEMM_UNROLLED(member) {
          const Integers value = round(from + (row * Group + member) * kRowBytes);
          total += value;
          lanes |= (bits_as<Words>(value) & ((1U << kBits) - 1)) << (member * kBits);
        });
        store(to + (row + 1) * kRowBytes, lanes);
      }
      store(to, total * (Group == 4 ? -128 : 0));
      store(to + (kValueRows + 1) * kRowBytes, round.scale);
    }
  }
};

}  // namespace tilegemm::cpu
