// Finds how small the values of a bfloat16 operand get.
#pragma once

#include "cpu/vectors/functions.hpp"
#include "cpu/vectors/vector.hpp"

namespace tilegemm::cpu {

template <class Isa>
int least_exponent(const RowSpan& span) {
  using Pairs = VectorOf<std::uint32_t, Isa::kVectorBytes>;
  using Halves = VectorOf<std::uint16_t, Isa::kVectorBytes>;
  constexpr Index kLanes = kLanesOf<Pairs>;
  // Doubling drops the sign. Negating turns the order round, but leaves zero the least.
  const auto take = [](Halves& most, auto values) __attribute__((always_inline)) {
    const Halves key = -(bits_as<Halves>(values) << 1);
    most = key > most ? key : most;
  };
  Halves even{};
  Halves odd{};
  for (Index row = 0; row < span.rows; ++row) {
    const std::byte* from = span.from + row * span.from_stride;
    Index col = 0;
    for (; col + 2 * kLanes <= span.cols; col += 2 * kLanes) {
      take(even, load<Pairs>(from + 4 * col));
      take(odd, load<Pairs>(from + 4 * (col + kLanes)));
    }
    for (; col < span.cols; col += kLanes) {
      const int lanes = static_cast<int>(lesser(kLanes, span.cols - col));
      take(even, Isa::template load_first<Pairs>(from + 4 * col, lanes));
    }
  }
  const Halves both = even > odd ? even : odd;
  std::uint16_t key = 0;
  for (int lane = 0; lane < kLanesOf<Halves>; ++lane) key = both[lane] > key ? both[lane] : key;
  return key == 0 ? 255 : (0x10000 - key) >> 8;
}

}  // namespace tilegemm::cpu
