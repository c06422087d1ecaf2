// The work on quantised weights that is not a product, for each instruction set.
#pragma once

#include "cpu/formats/encoder.hpp"

namespace tilegemm::cpu {

template <class Isa, int Format>
void decode_weights(const std::byte* block, Index skipped, Index steps, std::byte* floats,
                    Index floats_stride) {
  using Lanes = WeightLanes<Isa>;
  StepReader<Isa, Format, Lanes::kGroupVectors> reader({block, 0}, skipped);
  reader.template for_each_step<kWeightsAhead>(steps, [&]() __attribute__((always_inline)) {
    for (int v = 0; v < Lanes::kGroupVectors; ++v) {
      std::byte* to = floats + v * Lanes::kVectorSize;
      reader.for_each_weight(v, [&](int, int, auto weights) __attribute__((always_inline)) {
        store(to, weights);
        to += floats_stride;
        asm("" : "+r"(to));  // Or the compiler would keep an address for each place.
      });
    }
    floats += kStepLength * floats_stride;
  });
}

template <class Isa, int Format>
std::int32_t largest_scale(const std::byte* block, Index steps) {
  using Lanes = WeightLanes<Isa>;
  constexpr BlockFormat kFormat = kBlockFormats[Format];
  typename Lanes::Integers by_lane{};
  for (; steps > 0; steps -= kFormat.block_steps(), block += kFormat.block_words() * kLineBytes) {
    const StepReader<Isa, Format, Lanes::kGroupVectors> reader({block, 0});
    for (Index byte = 0; byte < 4; byte += kFormat.scales.width / 8) {
      unroll<Lanes::kGroupVectors>(TILEGEMM_UNROLLED(v) {
        by_lane = ByteRounding<Isa>::larger_magnitude(by_lane, reader.header_float(byte, v));
      });
    }
  }
  return largest_lane<Isa>(by_lane);
}

template <class Isa>
struct WeightFunctionsEntry {
  template <int Format>
  static constexpr WeightFunctions of() {
    WeightFunctions functions{&decode_weights<Isa, Format>, nullptr, &largest_scale<Isa, Format>};
    if constexpr (kBlockFormats[Format].can_be_encoded()) {
      functions.encode = &Encoder<Isa, Format>::encode;
    }
    return functions;
  }
};

template <class Isa>
const WeightFunctions& weight_functions(DType format) {
  return kByFormat<WeightFunctionsEntry<Isa>>[format_number(format)];
}

template <class Isa>
void move_bits(std::span<const BitMove> moves, const RowSpan& units) {
  using Lanes = WeightLanes<Isa>;
  using Words = Lanes::Words;
  const RowSpan span = units;  // Or each store would make the compiler read it again.
  for (const BitMove move : moves) {
    const std::byte* from = span.from + move.from_byte;
    std::byte* to = span.to + move.to_byte;
    const Index left = greater(move.shift, 0);
    const Index right = greater(-move.shift, 0);
    for (Index unit = 0; unit < span.rows; ++unit, from += span.from_stride, to += span.to_stride) {
      unroll<Lanes::kGroupVectors>(TILEGEMM_UNROLLED(v) {
        constexpr Index kAt = v * Lanes::kVectorSize;
        const Words bits = (load<Words>(from + kAt) << left >> right & move.mask) ^ move.flips;
        store(to + kAt, move.is_first ? bits : bits | load<Words>(to + kAt));
      });
    }
  }
}

}  // namespace tilegemm::cpu
