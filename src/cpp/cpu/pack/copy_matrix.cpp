#include "cpu/pack/copy_matrix.hpp"

#include <array>
#include <cstdlib>
#include <utility>

#include "core/strided_copy.hpp"
#include "cpu/formats/dequantise.hpp"

namespace tilegemm::cpu {
namespace {

bool is_plain(const Matrix& matrix) { return matrix.rows_contiguous() && !matrix.swapped; }

void convert_rows(const Matrix& from, const Matrix& to, Index rows, Index cols) {
  if (from.row_stride == cols * from.col_stride && to.row_stride == cols * to.col_stride) {
    cols *= std::exchange(rows, 1);
  }
  vectors->converter(from.type,
                     to.type)({from.data(), from.row_stride, to.data(), to.row_stride, rows, cols});
}

// Changes the layout and byte order, but not the type.
void rearrange(const Matrix& from, const Matrix& to, Index rows, Index cols) {
  const Index size = size_of(from.type);
  const bool transposes =
      from.cols_contiguous() && to.rows_contiguous() &&
      suits_transposer(lesser(rows, cols), size, rows < cols ? from.col_stride : to.row_stride);
  const bool swaps = from.swapped != to.swapped && size > 1;
  if (transposes) {
    vectors->transposer(size)({from.data(), from.col_stride, to.data(), to.row_stride, cols, rows});
  } else if (!swaps || !from.rows_contiguous() || !to.rows_contiguous()) {
    strided_copy(from, to, rows, cols);
    return;
  }
  if (!swaps) return;
  const Matrix& source = transposes ? to : from;
  vectors->byte_swapper(size_of(real_type(from.type)))({source.data(), source.row_stride, to.data(),
                                                        to.row_stride, rows,
                                                        cols * reals_in(from.type)});
}

// Casts take only plain rows, so any other side goes through a tile that stays in cache.
void convert_through_tiles(const Matrix& from, const Matrix& to, Index rows, Index cols) {
  constexpr Index kTileBytes = 8 * kKiB;
  alignas(64) std::array<std::byte, kTileBytes> gathered;
  alignas(64) std::array<std::byte, kTileBytes> converted;
  const Index tile_rows = lesser(rows, 32);
  const Index capacity = kTileBytes / greater(size_of(from.type), size_of(to.type)) / tile_rows;
  const Index tile_cols = lesser(cols, round_down(capacity, 16));
  for (Index col = 0; col < cols; col += tile_cols) {
    const Index width = lesser(tile_cols, cols - col);
    for (Index row = 0; row < rows; row += tile_rows) {
      const Index height = lesser(tile_rows, rows - row);
      Matrix source = from.at(row, col);
      if (!is_plain(from)) {
        source = Matrix::rows_at(gathered.data(), width * size_of(from.type), from.type);
        rearrange(from.at(row, col), source, height, width);
      }
      if (is_plain(to)) {
        convert_rows(source, to.at(row, col), height, width);
      } else {
        const Matrix tile = Matrix::rows_at(converted.data(), width * size_of(to.type), to.type);
        convert_rows(source, tile, height, width);
        copy_matrix(tile, to.at(row, col), height, width);
      }
    }
  }
}

// A small type converts only to the type that it counts as. A tile of that is then cast again.
// NOLINTNEXTLINE(misc-no-recursion)
void convert_twice(const Matrix& from, const Matrix& to, Index rows, Index cols) {
  constexpr Index kTileRows = 16;
  constexpr Index kTileCols = 128;
  alignas(kCacheLine) std::array<std::byte, kTileRows * kTileCols * 4> buffer;
  const Matrix tile = Matrix::rows_at(buffer.data(), kTileCols * 4, counts_as(from.type));
  for (Index row = 0; row < rows; row += kTileRows) {
    for (Index col = 0; col < cols; col += kTileCols) {
      const Index height = lesser(kTileRows, rows - row);
      const Index width = lesser(kTileCols, cols - col);
      copy_matrix(from.at(row, col), tile, height, width);
      copy_matrix(tile, to.at(row, col), height, width);
    }
  }
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): the inner call has one type on both sides, and ends there.
void copy_matrix(Matrix from, Matrix to, Index rows, Index cols) {
  if (rows == 0 || cols == 0) return;
  if (has_blocks(from.type)) {
    dequantise(from, to, rows, cols);
    return;
  }
  if (cols == 1 || (rows > 1 && std::abs(to.row_stride) < std::abs(to.col_stride))) {
    from = from.transposed();
    to = to.transposed();
    std::swap(rows, cols);
  }
  if (is_small(from.type) && to.type != from.type && !same_bits(counts_as(from.type), to.type)) {
    convert_twice(from, to, rows, cols);
  } else if (is_plain(from) && is_plain(to)) {
    convert_rows(from, to, rows, cols);
  } else if (same_bits(from.type, to.type)) {
    rearrange(from, to, rows, cols);
  } else {
    convert_through_tiles(from, to, rows, cols);
  }
}

}  // namespace tilegemm::cpu
