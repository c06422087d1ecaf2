// The kernel for few columns: vectors run along K, and each sum is reduced once at the end.
#pragma once

#include "cpu/kernels/readers.hpp"

namespace tilegemm::cpu {

// `Cols` counts lanes. The imaginary part of a complex sum comes from the same line of `b` as its
// real part, with each pair swapped. `Ways` sets of sums take turns, so that a tile too small to
// fill the pipeline need not wait for each multiply-add.
template <class K, class R, int Rows, int Cols, int Ways = 1>
[[gnu::noinline]] void dot_product_tile(const KernelCall& call, Index row, Index col) {
  using Vector = K::Vector;
  using Lane = K::Lane;
  constexpr int kReals = K::kRealsInSum;
  const Index a_stride = call.a.stride;
  const Index b_stride = call.b.stride;
  const std::byte* a = call.a.data + row * a_stride;
  const std::byte* b = call.b.data + col / kReals * b_stride;

  constexpr int kSums = Rows * Cols;
  Vector ways[Ways][kSums] = {};
  auto& tile = ways[0];
  const auto step = [&](auto& sums, auto masked, int lanes) __attribute__((always_inline)) {
    Vector b_cols[Cols];
    unroll<Cols>(TILEGEMM_UNROLLED(c) {
      if constexpr (c % kReals == 0) {
        b_cols[c] = K::template read<masked()>(b + c / kReals * b_stride, lanes);
      } else if constexpr (kReals == 2) {
        b_cols[c] = K::swap_parts(b_cols[c - 1]);
      }
    });
    unroll<Rows>(TILEGEMM_UNROLLED(r) {
      const Vector a_row = R::template read<masked()>(a + r * a_stride, lanes);
      unroll<Cols>(TILEGEMM_UNROLLED(c) {
        sums[r * Cols + c] = K::multiply_add(a_row, b_cols[c], sums[r * Cols + c]);
      });
    });
    a += lanes * R::kVectorSize / K::kLanes;
    b += lanes * K::kLaneSize;
  };

  Index vectors = call.depth * kReals / K::kLanes;
  if constexpr (Ways > 1) {
    for (; vectors >= Ways; vectors -= Ways) {
      unroll<Ways>(TILEGEMM_UNROLLED(way) { step(ways[way], std::false_type{}, K::kLanes); });
    }
    unroll<(Ways - 1) * kSums>(
        TILEGEMM_UNROLLED(i) { tile[i % kSums] += ways[1 + i / kSums][i % kSums]; });
  }
  for (; vectors > 0; --vectors) step(tile, std::false_type{}, K::kLanes);
  if (const int tail = static_cast<int>(call.depth * kReals % K::kLanes); tail != 0) {
    step(tile, std::true_type{}, tail);
  }
  if constexpr (kReals == 2) {
    const Vector signs[]{K::signs(false, call.conjugates_a == call.conjugates_b),
                         K::signs(call.conjugates_b, call.conjugates_a)};
    unroll<kSums>(TILEGEMM_UNROLLED(i) { tile[i] *= signs[i % 2]; });
  }

  Lane totals[round_up(kSums, K::kLanes)];
  unroll<ceil_div(kSums, K::kLanes)>(TILEGEMM_UNROLLED(group) {
    constexpr int kFirst = group * K::kLanes;
    store(reinterpret_cast<std::byte*>(totals + kFirst),
          sum_lanes_of_each<typename K::Isa, lesser(kSums - kFirst, K::kLanes)>(tile + kFirst));
  });
  if constexpr (K::kHasCorrections) {
    unroll<kSums>(TILEGEMM_UNROLLED(i) {
      totals[i] += load<Lane>(a + i / Cols * a_stride) + load<Lane>(b + i % Cols * b_stride);
    });
  }
  // Where the rows lie end to end, a constant stride lets the compiler move whole vectors.
  const auto write = [&](Index addend_stride, Index sums_stride) __attribute__((always_inline)) {
    if (call.addend != nullptr) {
      const std::byte* addend = call.addend + row * addend_stride + col * K::kLaneSize;
      unroll<kSums>(TILEGEMM_UNROLLED(i) {
        totals[i] += load<Lane>(addend + i / Cols * addend_stride + i % Cols * K::kLaneSize);
      });
    }
    std::byte* sums = call.sums + row * sums_stride + col * K::kLaneSize;
    unroll<Rows>(TILEGEMM_UNROLLED(r) {
      std::memcpy(sums + r * sums_stride, totals + r * Cols, Cols * K::kLaneSize);
    });
  };
  constexpr Index kRowBytes = Cols * K::kLaneSize;
  if (call.sums_stride == kRowBytes && call.addend_stride == kRowBytes) {
    write(kRowBytes, kRowBytes);
  } else {
    write(call.addend_stride, call.sums_stride);
  }
}

// `Cols` columns of the rows from `row` up to `end`, in the tallest tiles that fit in registers.
template <class K, class R, int Cols>
void dot_product_cols(const KernelCall& call, Index row, Index end, Index col) {
  constexpr int kRows = lesser(K::Isa::kTileRows, (K::Isa::kRegisters - Cols - 2) / Cols);
  // Short lines spend their time on adding up lanes, which is quickest for whole vectors of sums.
  if constexpr (Cols <= 2 && std::is_same_v<R, PlainReader<K>>) {
    constexpr int kManyRows = 8 / Cols;
    for (; call.depth <= 64 && row + kManyRows <= end; row += kManyRows) {
      dot_product_tile<K, R, kManyRows, Cols>(call, row, col);
    }
  }
  for (; row + kRows <= end; row += kRows) dot_product_tile<K, R, kRows, Cols>(call, row, col);
  for (; row + 2 <= end; row += 2) dot_product_tile<K, R, 2, Cols>(call, row, col);
  if (row < end) dot_product_tile<K, R, 1, Cols>(call, row, col);
}

template <class K, class R = PlainReader<K>>
void dot_product(const KernelCall& call) {
  constexpr int kReals = K::kRealsInSum;
  if (call.is_lone_tile && call.rows == 1 && call.cols == kReals) {
    dot_product_tile<K, R, 1, kReals, 4>(call, 0, 0);
    return;
  }
  // Widening costs more than a load, so each widened vector has to serve more columns.
  constexpr int kCols = std::is_same_v<R, PlainReader<K>> ? K::kVectors : 4;
  // Rows that several tiles read are taken few at a time, so that they are still in cache.
  const Index step = call.cols <= kCols || call.depth <= 128 ? call.rows : K::Isa::kTileRows;
  for (Index row = 0; row < call.rows; row += step) {
    const Index end = lesser(row + step, call.rows);
    Index col = 0;
    for (; col + kCols <= call.cols; col += kCols) {
      dot_product_cols<K, R, kCols>(call, row, end, col);
    }
    unroll<kCols / kReals - 1>(TILEGEMM_UNROLLED(i) {
      constexpr int kFewer = (i + 1) * kReals;
      if (call.cols - col == kFewer) dot_product_cols<K, R, kFewer>(call, row, end, col);
    });
  }
}

}  // namespace tilegemm::cpu
