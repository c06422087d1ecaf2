// The kernel for few columns: vectors run along K, and each sum is reduced once at the end.
#pragma once

#include "cpu/kernels/microkernel.hpp"

namespace tilegemm::cpu {

template <class K, int Rows, int Cols>
void dot_product_tile(const Block& block, Index row, Index col) {
  using Vector = typename K::Vector;
  using Lane = typename K::Lane;
  const Index a_stride = block.a_stride;
  const Index b_stride = block.b_stride;
  const std::byte* a = block.a + row * a_stride;
  const std::byte* b = block.b + col * b_stride;

  Vector tile[Rows][Cols] = {};
  const auto step = [&](auto masked, int lanes) __attribute__((always_inline)) {
    Vector b_cols[Cols];
    unroll<Cols>(
        TILEGEMM_UNROLLED(c) { b_cols[c] = K::template read<masked()>(b + c * b_stride, lanes); });
    unroll<Rows>(TILEGEMM_UNROLLED(r) {
      const Vector a_row = K::template read<masked()>(a + r * a_stride, lanes);
      unroll<Cols>(
          TILEGEMM_UNROLLED(c) { tile[r][c] = K::multiply_add(a_row, b_cols[c], tile[r][c]); });
    });
    a += lanes * K::kLaneSize;
    b += lanes * K::kLaneSize;
  };

  for (Index k = block.depth / K::kLanes; k > 0; --k) step(std::false_type{}, K::kLanes);
  if (const int tail = static_cast<int>(block.depth % K::kLanes); tail != 0) {
    step(std::true_type{}, tail);
  }

  Lane totals[Rows][Cols];
  unroll<Rows>(TILEGEMM_UNROLLED(r) {
    unroll<Cols>(TILEGEMM_UNROLLED(c) { totals[r][c] = sum_lanes<typename K::Isa>(tile[r][c]); });
  });
  for (Index r = 0; r < Rows; ++r) {
    for (Index c = 0; c < Cols; ++c) {
      Lane total = totals[r][c];
      const Index offset = (col + c) * K::kLaneSize;
      if constexpr (K::kHasCorrections) {
        total += load<Lane>(a + r * a_stride) + load<Lane>(b + c * b_stride);
      }
      if (block.addend != nullptr) {
        total += load<Lane>(block.addend + (row + r) * block.addend_stride + offset);
      }
      store(block.sums + (row + r) * block.sums_stride + offset, total);
    }
  }
}

template <class K, int Rows>
void dot_product_rows(const Block& block, Index row) {
  Index col = 0;
  for (; col + K::kVectors <= block.cols; col += K::kVectors) {
    dot_product_tile<K, Rows, K::kVectors>(block, row, col);
  }
  unroll<K::kVectors - 1>(TILEGEMM_UNROLLED(fewer) {
    if (block.cols - col == fewer + 1) dot_product_tile<K, Rows, fewer + 1>(block, row, col);
  });
}

template <class K>
void dot_product(const Block& block) {
  Index row = 0;
  for (; row + K::kRows <= block.rows; row += K::kRows) dot_product_rows<K, K::kRows>(block, row);
  for (; row + 2 <= block.rows; row += 2) dot_product_rows<K, 2>(block, row);
  if (row < block.rows) dot_product_rows<K, 1>(block, row);
}

}  // namespace tilegemm::cpu
