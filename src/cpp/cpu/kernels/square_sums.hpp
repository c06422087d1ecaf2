// Sums runs of weights and rounded activations with an instruction that multiplies two rows of
// eight bytes by two columns, for a square of four sums. A lone row still uses dot products.
#pragma once

#include "cpu/kernels/byte_squares.hpp"
#include "cpu/kernels/integer_sums.hpp"

namespace tilegemm::cpu {

template <class Isa, bool TakesCodes>
struct SquareSums : SignedQuadSums<Isa, TakesCodes> {
  using Words = WeightLanes<Isa>::Words;
  static constexpr int kVectors = WeightLanes<Isa>::kPanelVectors;
  using Terms = Words[kStepQuads][kVectors];
  static constexpr const char* kName = "q8x8_squares";
  static constexpr Index kLanesInACycle = 8;
  static constexpr bool kMultipliesSquares = true;

  // Two terms of four columns become eight bytes of the first two columns, and then of the others.
  TILEGEMM_INLINE static void make_squares(Terms& terms, int vector) {
    unroll<kStepQuads / 2>(TILEGEMM_UNROLLED(pair) {
      const Words first = terms[2 * pair][vector];
      const Words second = terms[2 * pair + 1][vector];
      terms[2 * pair][vector] = zip<Isa, 0>(first, second);
      terms[2 * pair + 1][vector] = zip<Isa, 2>(first, second);
    });
  }

  // The rows of `a` are `row_bytes` apart. An odd one out is paired with itself.
  template <int Run, int Runs, int Rows>
  TILEGEMM_INLINE static void sum_squares(const Terms& terms, const std::byte* a, Index row_bytes,
                                          Words (&sums)[Rows][kVectors]) {
    constexpr int kPairs = (Rows + 1) / 2;
    constexpr int kTerms = kStepQuads / Runs;
    Words squares[kPairs][kVectors][2] = {};
    unroll<kTerms / 2>(TILEGEMM_UNROLLED(eight) {
      constexpr int kTerm = Run * kTerms + 2 * eight;
      const auto eight_of = [&](int row) __attribute__((always_inline)) {
        return load<std::uint64_t>(a + lesser(row, Rows - 1) * row_bytes + 4 * kTerm);
      };
      Words rows[kPairs];
      unroll<kPairs>(TILEGEMM_UNROLLED(p) {
        rows[p] = bits_as<Words>(VectorOf<std::uint64_t, 16>{eight_of(2 * p), eight_of(2 * p + 1)});
      });
      unroll<2 * kVectors>(TILEGEMM_UNROLLED(i) {
        const Words cols = terms[kTerm + i % 2][i / 2];
        unroll<kPairs>(TILEGEMM_UNROLLED(p) {
          Words& square = squares[p][i / 2][i % 2];
          square = opaque(Isa::multiply_byte_squares(rows[p], cols, square));
        });
      });
    });
    unroll<Rows * kVectors>(TILEGEMM_UNROLLED(i) {
      constexpr int kRow = i / kVectors;
      const auto& [left, right] = squares[kRow / 2][i % kVectors];
      sums[kRow][i % kVectors] = halves<Isa, kRow % 2>(left, right);
    });
  }
};

}  // namespace tilegemm::cpu
