// The shuffles that packing is made of.
#pragma once

#include "cpu/vectors/functions.hpp"
#include "cpu/vectors/vector.hpp"

namespace tilegemm::cpu {

template <class Isa>
struct Rearranger {
  // A perfect shuffle of the rows, repeated log2(lanes) times, transposes a square.
  template <class V>
  TILEGEMM_INLINE static void transpose_square(const std::byte* from, Index from_stride,
                                               std::byte* to, Index to_stride) {
    // AVX2 shuffles quickly only within each half of a vector, so loads put the halves in place.
    constexpr int kHalves = sizeof(V) == 32 ? 2 : 1;
    constexpr int kSide = kLanesOf<V> / kHalves;
    using Part = VectorOf<LaneOf<V>, sizeof(V) / kHalves>;
    unroll<kHalves>(TILEGEMM_UNROLLED(half) {
      V rows[kSide];
      unroll<kSide>(TILEGEMM_UNROLLED(r) {
        const std::byte* first = from + r * from_stride + half * sizeof(Part);
        if constexpr (kHalves == 1) {
          rows[r] = load<V>(first);
        } else {
          rows[r] = Isa::template load_halves<V>(first, first + kSide * from_stride);
        }
      });
      unroll<__builtin_ctz(kSide)>(TILEGEMM_UNROLLED() {
        V zipped[kSide];
        unroll<kSide>(TILEGEMM_UNROLLED(r) {
          zipped[r] = zip<Isa, r % 2 * kSide / 2, kSide>(rows[r / 2], rows[r / 2 + kSide / 2]);
        });
        unroll<kSide>(TILEGEMM_UNROLLED(r) { rows[r] = zipped[r]; });
      });
      unroll<kSide>(TILEGEMM_UNROLLED(r) { store(to + (half * kSide + r) * to_stride, rows[r]); });
    });
  }

  // A last square that would stick out is moved back to overlap its neighbour.
  template <class T, int Bytes>
  static void transpose(const RowSpan& span) {
    constexpr Index kSize = sizeof(T);
    constexpr Index kLanes = Bytes / kSize;
    const RowSpan local = span;
    if (local.rows < kLanes || local.cols < kLanes) {
      if constexpr (kLanes > 1) transpose<T, (Bytes > 16 ? Bytes / 2 : kSize)>(span);
      return;
    }
    for (Index next_row = 0; next_row < local.rows; next_row += kLanes) {
      const Index row = lesser(next_row, local.rows - kLanes);
      for (Index next_col = 0; next_col < local.cols; next_col += kLanes) {
        const Index col = lesser(next_col, local.cols - kLanes);
        const std::byte* from = local.from + row * local.from_stride + col * kSize;
        std::byte* to = local.to + col * local.to_stride + row * kSize;
        if constexpr (kLanes == 1) {
          store(to, load<T>(from));
        } else {
          transpose_square<VectorOf<T, Bytes>>(from, local.from_stride, to, local.to_stride);
        }
      }
    }
  }

  // Between `count` groups of neighbours and `Lines` separate lines. Knowing how many there are,
  // the compiler makes shuffles of it.
  template <class T, Index Lines, bool Merges>
  TILEGEMM_INLINE static void regroup(const std::byte* __restrict from, std::byte* __restrict to,
                                      Index line_stride, Index count) {
    constexpr Index kSize = sizeof(T);
    for (Index i = 0; i < count; ++i) {
      for (Index line = 0; line < Lines; ++line) {
        const Index grouped = (i * Lines + line) * kSize;
        const Index separate = line * line_stride + i * kSize;
        store(to + (Merges ? grouped : separate), load<T>(from + (Merges ? separate : grouped)));
      }
    }
  }

  // Pairs, triples and quads that lie end to end are too narrow for squares of whole vectors.
  template <class T>
  static void transpose_any_width(const RowSpan& span) {
    constexpr Index kSize = sizeof(T);
    constexpr Index kLeastCount = 16;
    bool is_done = false;
    unroll<kSmallestSquare - 1>(TILEGEMM_UNROLLED(i) {
      constexpr Index kLines = i + 2;
      if (span.cols == kLines && span.from_stride == kLines * kSize && span.rows >= kLeastCount) {
        regroup<T, kLines, false>(span.from, span.to, span.to_stride, span.rows);
        is_done = true;
      } else if (span.rows == kLines && span.to_stride == kLines * kSize &&
                 span.cols >= kLeastCount) {
        regroup<T, kLines, true>(span.from, span.to, span.from_stride, span.cols);
        is_done = true;
      }
    });
    if (!is_done) transpose<T, Isa::kVectorBytes>(span);
  }

  static RowFunction transposer(Index element_size) {
    switch (element_size) {
      case 1: return &transpose<std::uint8_t, 16>;
      case 2: return &transpose<std::uint16_t, 16>;
      case 4: return &transpose_any_width<std::uint32_t>;
      case 8: return &transpose_any_width<std::uint64_t>;
      default: return &transpose<VectorOf<std::uint64_t, 16>, 16>;
    }
  }

  template <class T>
  static void interleave(const RowSpan& span) {
    constexpr Index kGroup = 4 / sizeof(T);
    const RowSpan local = span;
    for (Index row = 0; row < local.rows; ++row) {
      regroup<T, kGroup, true>(local.from + row * kGroup * local.from_stride,
                               local.to + row * local.to_stride, local.from_stride, local.cols);
    }
  }

  static RowFunction interleaver(Index element_size) {
    return element_size == 1 ? &interleave<std::uint8_t> : &interleave<std::uint16_t>;
  }

  template <class T>
  static void swap_bytes(const RowSpan& span) {
    using Bytes = VectorOf<std::uint8_t, Isa::kVectorBytes>;
    const RowSpan local = span;
    const Index bytes = local.cols * sizeof(T);
    for (Index row = 0; row < local.rows; ++row) {
      const std::byte* from = local.from + row * local.from_stride;
      std::byte* to = local.to + row * local.to_stride;
      Index at = 0;
      for (; at + Isa::kVectorBytes <= bytes; at += Isa::kVectorBytes) {
        const auto vector = load<Bytes>(from + at);
        store(to + at, [&]<int... I>(std::integer_sequence<int, I...>) {
          return shuffle<Isa, (I ^ (sizeof(T) - 1))...>(vector, vector);
        }(std::make_integer_sequence<int, Isa::kVectorBytes>{}));
      }
      for (; at < bytes; at += sizeof(T)) {
        store(to + at,
              static_cast<T>(__builtin_bswap64(load<T>(from + at)) >> (64 - 8 * sizeof(T))));
      }
    }
  }

  static RowFunction byte_swapper(Index size) {
    if (size == 2) return &swap_bytes<std::uint16_t>;
    return size == 4 ? &swap_bytes<std::uint32_t> : &swap_bytes<std::uint64_t>;
  }
};

}  // namespace tilegemm::cpu
