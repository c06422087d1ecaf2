// The main kernel: a tile of sums stays in registers and gains one outer product for each k.
#pragma once

#include "cpu/kernels/microkernel.hpp"

namespace tilegemm::cpu {

// If `Masked`, the last vector of each row has only `tail` lanes.
template <class K, int Rows, int Vectors, bool Masked>
void outer_product_tile(const Block& block, Index row, Index col, const std::byte* b, int tail) {
  using Vector = typename K::Vector;
  const Index a_stride = block.a_stride;
  const Index b_stride = block.b_stride;
  const Index sums_stride = block.sums_stride;
  const std::byte* a = block.a + row * a_stride;
  std::byte* sums = block.sums + row * sums_stride + col * K::kLaneSize;

  Vector tile[Rows][Vectors] = {};
  const auto step = [&](const auto& combine) __attribute__((always_inline)) {
    Vector b_row[Vectors];
    unroll<Vectors>(TILEGEMM_UNROLLED(v) {
      b_row[v] = K::template read<(Masked && v == Vectors - 1)>(b + v * K::kVectorSize, tail);
    });
    unroll<Rows>(TILEGEMM_UNROLLED(r) {
      const Vector a_value = K::broadcast(a + r * a_stride);
      unroll<Vectors>(
          TILEGEMM_UNROLLED(v) { tile[r][v] = combine(a_value, b_row[v], tile[r][v]); });
    });
    a += K::kLaneSize;
    b += b_stride;
  };

  for (Index k = block.depth; k > 0; --k) {
    step([](Vector x, Vector y, Vector sum)
             __attribute__((always_inline)) { return K::multiply_add(x, y, sum); });
  }
  if constexpr (K::kHasCorrections) {
    step([](Vector x, Vector y, Vector sum) { return x + y + sum; });
  }

  if (block.addend != nullptr) {
    const std::byte* addend = block.addend + row * block.addend_stride + col * K::kLaneSize;
    unroll<Rows>(TILEGEMM_UNROLLED(r) {
      unroll<Vectors>(TILEGEMM_UNROLLED(v) {
        tile[r][v] += K::template read<(Masked && v == Vectors - 1)>(
            addend + r * block.addend_stride + v * K::kVectorSize, tail);
      });
    });
  }
  unroll<Rows>(TILEGEMM_UNROLLED(r) {
    unroll<Vectors>(TILEGEMM_UNROLLED(v) {
      K::template write<(Masked && v == Vectors - 1)>(sums + r * sums_stride + v * K::kVectorSize,
                                                      tile[r][v], tail);
    });
  });
}

// Every tile shape up to the full one: wide, narrow and masked, each for any number of rows.
template <class K>
struct OuterProductTiles {
  using Tile = void (*)(const Block&, Index, Index, const std::byte*, int);
  Tile tiles[2][K::kVectors][K::kRows];

  template <int... I>
  constexpr explicit OuterProductTiles(std::integer_sequence<int, I...> /*shapes*/)
      : tiles{&outer_product_tile<K, I % K::kRows + 1, I / K::kRows % K::kVectors + 1,
                                  I / K::kRows / K::kVectors == 1>...} {}
};

template <class K>
void outer_product(const Block& block) {
  static constexpr OuterProductTiles<K> kTable{
      std::make_integer_sequence<int, 2 * K::kVectors * K::kRows>{}};
  constexpr Index kTileCols = K::kVectors * K::kLanes;
  const std::byte* panel = block.b;
  for (Index col = 0; col < block.cols; col += kTileCols, panel += block.b_panel_stride) {
    const Index cols = lesser(kTileCols, block.cols - col);
    const int tail = static_cast<int>(cols % K::kLanes);
    const auto& by_rows = kTable.tiles[tail != 0][(cols - 1) / K::kLanes];
    for (Index row = 0; row < block.rows;) {
      // Two middling tiles keep the multipliers busier than a full one and a sliver.
      const Index left = block.rows - row;
      const Index rows =
          left > K::kRows && left < 2 * K::kRows ? (left + 1) / 2 : lesser(left, K::kRows);
      by_rows[rows - 1](block, row, col, panel, tail);
      row += rows;
    }
  }
}

}  // namespace tilegemm::cpu
