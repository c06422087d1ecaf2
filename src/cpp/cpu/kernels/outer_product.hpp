// The main kernel: a tile of sums stays in registers and gains one outer product for each k.
#pragma once

#include "cpu/kernels/readers.hpp"

namespace tilegemm::cpu {

// If `Masked`, the last vector of each row has only `tail` lanes.
// `Ways` sets of sums take turns along K, so that a tile too small to fill the pipeline need not
// wait for each multiply-add.
template <class K, class R, int Rows, int Vectors, bool Masked, int Ways = 1>
struct OuterProductTile {
  using Vector = K::Vector;
  // The real and the imaginary parts of a row of `a` each have a row of sums.
  static constexpr int kReals = K::kRealsInA;
  using Sums = Vector[Rows * kReals][Vectors];

  static constexpr int kRowLines = ceil_div(Vectors * K::kVectorSize, kCacheLine);
  static constexpr bool kLooksAhead =
      K::kLooksAhead && Rows > 2 && Vectors == K::kVectors && !Masked;

  template <class Body>
  TILEGEMM_INLINE static void for_each_vector(const Body& body) {
    unroll<Rows>(TILEGEMM_UNROLLED(r) { unroll<Vectors>(TILEGEMM_UNROLLED(v) { body(r, v); }); });
  }

  template <class Combine>
  TILEGEMM_INLINE static void step(Sums& tile, const std::byte* a, Index a_stride,
                                   const std::byte* b, int tail, const Combine& combine) {
    Vector b_row[Vectors];
    unroll<Vectors>(TILEGEMM_UNROLLED(v) {
      b_row[v] = R::template read<(Masked && v == Vectors - 1)>(b + v * R::kVectorSize, tail);
    });
    unroll<Rows * kReals>(TILEGEMM_UNROLLED(r) {
      const Vector a_value = K::broadcast(a + r / kReals * a_stride + r % kReals * K::kLaneSize);
      unroll<Vectors>(
          TILEGEMM_UNROLLED(v) { tile[r][v] = combine(a_value, b_row[v], tile[r][v]); });
    });
  }

  // One load of each row of `a` serves as many steps as its vector holds.
  static constexpr int kLaneSteps = K::kLanes / kReals;
  template <class Hook>
  TILEGEMM_INLINE static void steps_by_lane(Sums& tile, const std::byte* a, Index a_stride,
                                            const std::byte*& b, Index b_stride,
                                            const Hook& before_step) {
    Vector a_rows[Rows];
    unroll<Rows>(TILEGEMM_UNROLLED(r) { a_rows[r] = load<Vector>(a + r * a_stride); });
    unroll<kLaneSteps>(TILEGEMM_UNROLLED(k) {
      before_step();
      unroll<Vectors>(TILEGEMM_UNROLLED(v) {
        const Vector b_values = R::template read<false>(b + v * R::kVectorSize, 0);
        unroll<Rows * kReals>(TILEGEMM_UNROLLED(r) {
          constexpr int kLane = decltype(k)::value * kReals + r % kReals;
          tile[r][v] =
              K::template multiply_add_lane<kLane>(a_rows[r / kReals], b_values, tile[r][v]);
        });
      });
      b += b_stride;
    });
  }

  // Adds `depth` outer products, and moves `a` and `b` past them.
  template <class Hook>
  TILEGEMM_INLINE static void add_terms(Sums& tile, Index depth, const std::byte*& a,
                                        Index a_stride, const std::byte*& b, Index b_stride,
                                        int tail, const Hook& before_step) {
    if constexpr (K::kMultipliesByLane && !Masked && Vectors == K::kVectors) {
      for (; depth >= kLaneSteps; depth -= kLaneSteps, a += K::kVectorSize) {
        steps_by_lane(tile, a, a_stride, b, b_stride, before_step);
      }
    }
    for (Index k = depth; k > 0; --k, a += kReals * K::kLaneSize, b += b_stride) {
      before_step();
      step(tile, a, a_stride, b, tail,
           [](Vector x, Vector y, Vector sum)
               __attribute__((always_inline)) { return K::multiply_add(x, y, sum); });
    }
  }

  static void run(const KernelCall& call, Index row, Index col, const std::byte* b, int tail) {
    const Index sums_stride = call.sums_stride;
    std::byte* sums = call.sums + row * sums_stride + col * K::kLaneSize;

    if (call.prefetches_sums) {
      for_each_vector([&](auto r, auto v) __attribute__((always_inline)) {
        if constexpr (v * K::kVectorSize % kCacheLine == 0) {
          __builtin_prefetch(sums + r * sums_stride + v * K::kVectorSize, 1);
        }
      });
    }

    Sums tile = {};
    const Index a_stride = call.a.stride;
    const std::byte* a = call.a.data + row * a_stride;
    if (const Lookahead& ahead = call.ahead; kLooksAhead && ahead.panels != nullptr) {
      // The tiles that share this panel each fetch their part of a later one, at an even pace.
      const Index stride = ahead.stride;
      const std::byte* next = ahead.panels + col / (K::kVectors * K::kLanes) * ahead.panel_stride +
                              call.depth * (ahead.first_row + row) / ahead.rows * stride;
      const Index all_rows = ahead.rows;
      Index wait = 0;
      add_terms(tile, call.depth, a, a_stride, b, call.b.stride, tail,
                [&]() __attribute__((always_inline)) {
                  wait -= Rows;
                  if (wait >= 0) return;
                  wait += all_rows;
                  unroll<kRowLines>(TILEGEMM_UNROLLED(line) {
                    __builtin_prefetch(next + line * kCacheLine, 0, 2);
                  });
                  next += stride;
                });
    } else {
      Index depth = call.depth;
      if constexpr (Ways > 1) {
        Sums ways[Ways] = {};
        constexpr Index kStepsAhead = 256;
        for (; depth >= Ways; depth -= Ways) {
          // One narrow stream of each operand is too few for the processor to run far ahead on.
          __builtin_prefetch(a + kStepsAhead * K::kLaneSize);
          __builtin_prefetch(b + kStepsAhead * call.b.stride);
          __builtin_prefetch(b + (kStepsAhead + Ways / 2) * call.b.stride);
          unroll<Ways>(TILEGEMM_UNROLLED(way) {
            add_terms(ways[way], 1, a, a_stride, b, call.b.stride, tail, [] {});
          });
        }
        unroll<Ways * Rows * kReals * Vectors>(TILEGEMM_UNROLLED(i) {
          constexpr int kRow = i / Vectors % (Rows * kReals);
          tile[kRow][i % Vectors] += ways[i / Vectors / (Rows * kReals)][kRow][i % Vectors];
        });
      }
      add_terms(tile, depth, a, a_stride, b, call.b.stride, tail, [] {});
    }
    if constexpr (K::kHasCorrections) {
      step(tile, a, a_stride, b, tail, [](Vector x, Vector y, Vector sum) { return x + y + sum; });
    }

    if constexpr (K::kRealsInSum == 2) {
      const typename K::Joiner join(call.conjugates_a, call.conjugates_b);
      for_each_vector([&](auto r, auto v) __attribute__((always_inline)) {
        tile[r][v] = kReals == 1 ? tile[r][v] * join.real_signs
                                 : join(tile[kReals * r][v], tile[kReals * (r + 1) - 1][v]);
      });
    }
    if (call.addend != nullptr) {
      const std::byte* addend = call.addend + row * call.addend_stride + col * K::kLaneSize;
      for_each_vector([&](auto r, auto v) __attribute__((always_inline)) {
        tile[r][v] += K::template read<(Masked && v == Vectors - 1)>(
            addend + r * call.addend_stride + v * K::kVectorSize, tail);
      });
    }
    for_each_vector([&](auto r, auto v) __attribute__((always_inline)) {
      K::template write<(Masked && v == Vectors - 1)>(sums + r * sums_stride + v * K::kVectorSize,
                                                      tile[r][v], tail);
    });
  }
};

// Every tile shape up to the full one: wide, narrow and masked, each for any number of rows.
template <class K, class R>
struct OuterProductTiles {
  using Tile = void (*)(const KernelCall&, Index, Index, const std::byte*, int);
  Tile tiles[2][K::kVectors][K::kRows];

  template <int... I>
  constexpr explicit OuterProductTiles(std::integer_sequence<int, I...> /*shapes*/)
      : tiles{&OuterProductTile<K, R, I % K::kRows + 1, I / K::kRows % K::kVectors + 1,
                                I / K::kRows / K::kVectors == 1>::run...} {}
};

// One or two rows leave most registers idle, so where panels adjoin a tile spans several of them.
// Returns the columns that it has done.
template <class K, class R, int Rows>
Index multiply_wide_tiles(const KernelCall& call) {
  constexpr int kVectors = 4 / (Rows * K::kRealsInA) * K::kVectors;
  constexpr Index kCols = Index{kVectors} * K::kLanes;
  Index col = 0;
  if (call.b.panel_stride != K::kVectors * R::kVectorSize) return col;
  for (; col + kCols <= call.cols; col += kCols) {
    OuterProductTile<K, R, Rows, kVectors, false>::run(
        call, 0, col, call.b.data + col * R::kVectorSize / K::kLanes, 0);
  }
  return col;
}

template <class K, class R = PlainReader<K>>
void outer_product(const KernelCall& call) {
  static constexpr OuterProductTiles<K, R> kTable{
      std::make_integer_sequence<int, 2 * K::kVectors * K::kRows>{}};
  constexpr Index kTileCols = K::kVectors * K::kLanes;
  Index col = 0;
  if constexpr (K::kGroup == 1) {
    if (call.is_lone_tile && call.cols < K::kLanes && call.depth >= 16) {
      const int lanes = static_cast<int>(call.cols);
      OuterProductTile<K, R, 1, 1, true, 4>::run(call, 0, 0, call.b.data, lanes);
      return;
    }
    if (call.rows == 1) col = multiply_wide_tiles<K, R, 1>(call);
    if (call.rows == 2) col = multiply_wide_tiles<K, R, 2>(call);
  }
  const std::byte* panel = call.b.data + col * R::kVectorSize / K::kLanes;
  for (; col < call.cols; col += kTileCols, panel += call.b.panel_stride) {
    const Index cols = lesser(kTileCols, call.cols - col);
    const int tail = static_cast<int>(cols % K::kLanes);
    const auto& by_rows = kTable.tiles[tail != 0][(cols - 1) / K::kLanes];
    const Index end = call.rows_before((col + cols) / K::kRealsInSum);
    for (Index row = 0; row < end;) {
      const Index rows = tile_height(end - row, K::kRows);
      by_rows[rows - 1](call, row, col, panel, tail);
      row += rows;
    }
  }
}

}  // namespace tilegemm::cpu
