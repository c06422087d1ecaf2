// The ways to sum a run of products of weights and rounded activations, in integers.
#pragma once

#include "cpu/formats/step_reader.hpp"

namespace tilegemm::cpu {

// With an instruction for four products of an unsigned and a signed byte.
template <class InstructionSet>
struct QuadSums {
  using Isa = InstructionSet;
  using Words = WeightLanes<Isa>::Words;
  static constexpr const char* kName = "q8x4";
  static constexpr Index kLanesInACycle = 6;
  // Unsigned codes are summed from a start that takes their centre back out. Values start at zero.
  static constexpr bool kTakesCodes = true;
  static constexpr bool kSumsHalves = false;  // Whether each half of a lane is a sum of its own.
  static constexpr int kParts = 1;            // The lanes that a quad of either operand becomes.
  static constexpr bool kMultipliesSquares = false;  // See square_sums.hpp.

  static constexpr bool takes(const BlockFormat& /*format*/) { return true; }

  template <int Part>
  TILEGEMM_INLINE static Words part(Words quads) {
    return quads;
  }
  TILEGEMM_INLINE static Words add(Words sum, Words weights, Words activations) {
    return Isa::dot_byte_quads(weights, activations, sum);
  }
  TILEGEMM_INLINE static Words total(Words sum) { return sum; }
};

// With one for signed bytes alone. Codes of under eight bits are such bytes as they are, and the
// others are read as their values.
template <class Isa, bool TakesCodes>
struct SignedQuadSums : QuadSums<Isa> {
  static constexpr bool kTakesCodes = TakesCodes;

  static constexpr bool takes(const BlockFormat& format) {
    return (format.zero < 128) == TakesCodes;
  }
};

// With one for two such products, in 16 bits. A sum may wrap on the way, but a whole run's fits.
template <class Isa>
struct BytePairSums : QuadSums<Isa> {
  using Words = WeightLanes<Isa>::Words;
  static constexpr const char* kName = "q8x2";
  static constexpr Index kLanesInACycle = 4;
  static constexpr bool kSumsHalves = true;

  static constexpr bool takes(const BlockFormat& format) { return format.zero < 128; }

  TILEGEMM_INLINE static Words add(Words sum, Words weights, Words activations) {
    return Isa::dot_byte_pairs(weights, activations, sum);
  }
  TILEGEMM_INLINE static Words total(Words sum) {
    return Isa::dot_int16_pairs(sum, splat<Words>(0x00010001), Words{});
  }
};

// Values of eight bits would saturate that instruction, so both operands are widened to 16.
template <class Isa>
struct Int16PairSums : QuadSums<Isa> {
  using Words = WeightLanes<Isa>::Words;
  static constexpr const char* kName = "q8x2_wide";
  static constexpr Index kLanesInACycle = 3;
  static constexpr bool kTakesCodes = false;
  static constexpr int kParts = 2;

  static constexpr bool takes(const BlockFormat& format) {
    return !BytePairSums<Isa>::takes(format);
  }

  // The odd bytes, or else the even ones.
  template <int Part>
  TILEGEMM_INLINE static Words part(Words quads) {
    using Halves = VectorOf<std::int16_t, sizeof(Words)>;
    return bits_as<Words>(bits_as<Halves>(quads << 8 * Part) >> 8);
  }
  TILEGEMM_INLINE static Words add(Words sum, Words weights, Words activations) {
    return Isa::dot_int16_pairs(weights, activations, sum);
  }
};

}  // namespace tilegemm::cpu
