// The integer type of every size and offset, and arithmetic on it.
#pragma once

#include <bit>
#include <cstddef>

// Instruction-set code calls these helpers too. Inlining keeps the linker from choosing an
// AVX-512 copy of one for the whole library.
#define TILEGEMM_INLINE [[gnu::always_inline]] inline

namespace tilegemm {

using Index = std::ptrdiff_t;
static_assert(sizeof(Index) == 8, "tilegemm needs a 64-bit platform");

inline constexpr Index kCacheLine = 64;
inline constexpr Index kKiB = 1024;
inline constexpr Index kMiB = 1024 * kKiB;

TILEGEMM_INLINE constexpr Index lesser(Index x, Index y) { return x < y ? x : y; }
TILEGEMM_INLINE constexpr Index greater(Index x, Index y) { return x < y ? y : x; }
TILEGEMM_INLINE constexpr Index ceil_div(Index x, Index y) { return (x + y - 1) / y; }
TILEGEMM_INLINE constexpr Index round_up(Index x, Index step) { return ceil_div(x, step) * step; }
TILEGEMM_INLINE constexpr Index round_down(Index x, Index step) { return x / step * step; }

TILEGEMM_INLINE constexpr Index floor_div(Index x, Index y) { return x / y - (x % y < 0 ? 1 : 0); }

// For estimates, whose products would overflow an Index.
constexpr double as_double(Index count) { return static_cast<double>(count); }

// The size of the fewest equal pieces, each a multiple of `step`, that cover `total` without
// passing `limit`. Equal pieces avoid a thin last one when a size is just past a block.
constexpr Index even_piece(Index total, Index limit, Index step) {
  if (total <= limit) return greater(total, 1);
  const Index pieces = ceil_div(total, greater(round_down(limit, step), step));
  return round_up(ceil_div(total, pieces), step);
}

// At least one.
constexpr Index power_of_two_within(Index count) {
  return static_cast<Index>(std::bit_floor(static_cast<std::size_t>(greater(count, 1))));
}

}  // namespace tilegemm
