#include "core/strided_copy.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace tilegemm {
namespace {

// Runs are short enough that, when the layouts cross, neighbouring rows reuse cached lines.
constexpr Index kRun = 128;

template <Index Size, Index Parts, bool Swap>
void copy_elements(const Matrix& from, const Matrix& to, Index rows, Index cols) {
  const Index from_step = from.col_stride;
  const Index to_step = to.col_stride;
  for (Index first = 0; first < cols; first += kRun) {
    const Index count = lesser(kRun, cols - first);
    for (Index row = 0; row < rows; ++row) {
      const std::byte* source = from.at(row, first).data();
      std::byte* target = to.at(row, first).data();
      for (Index col = 0; col < count; ++col) {
        std::array<std::array<std::byte, Size / Parts>, Parts> element;
        std::memcpy(&element, source + col * from_step, Size);
        if constexpr (Swap) {
          for (auto& part : element) std::ranges::reverse(part);
        }
        std::memcpy(target + col * to_step, &element, Size);
      }
    }
  }
}

template <bool Swap>
auto element_copier(DType type) {
  switch (size_of(type)) {
    case 1: return &copy_elements<1, 1, false>;
    case 2: return &copy_elements<2, 1, Swap>;
    case 4: return &copy_elements<4, 1, Swap>;
    case 8: return is_complex(type) ? &copy_elements<8, 2, Swap> : &copy_elements<8, 1, Swap>;
    default: return &copy_elements<16, 2, Swap>;
  }
}

}  // namespace

void strided_copy(Matrix from, Matrix to, Index rows, Index cols) {
  constexpr Index kShortRow = 8;
  const bool down_columns = lesser(rows, cols) < kShortRow
                                ? rows > cols
                                : std::abs(to.row_stride) < std::abs(to.col_stride);
  if (down_columns) {
    from = from.transposed();
    to = to.transposed();
    std::swap(rows, cols);
  }
  if (from.swapped != to.swapped) {
    element_copier<true>(from.type)(from, to, rows, cols);
  } else if (from.rows_contiguous() && to.rows_contiguous()) {
    for (Index row = 0; row < rows; ++row) {
      std::memcpy(to.at(row, 0).data(), from.at(row, 0).data(), cols * size_of(from.type));
    }
  } else {
    element_copier<false>(from.type)(from, to, rows, cols);
  }
}

}  // namespace tilegemm
