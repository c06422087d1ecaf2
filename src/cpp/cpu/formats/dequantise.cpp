#include "cpu/formats/dequantise.hpp"

#include <utility>

#include "cpu/pack/copy_matrix.hpp"

namespace tilegemm::cpu {
namespace {

// For neighbouring rows of one group. They may start and end anywhere in a block.
// NOLINTNEXTLINE(misc-no-recursion): the inner copy is of floats.
void dequantise_group(const Matrix& from, const Matrix& to, Index rows, Index cols) {
  constexpr Index kTileLength = 256;
  const auto decode = vectors->weights_of(from.type).decode;
  const Index lane = from.address / kRowPitch % kGroupRows;
  const bool is_panel = rows == kGroupRows && to.transposed().holds_rows_of(DType::F32);
  for (Index col = 0, length = 0; col < cols; col += length) {
    const Matrix corner = from.at(0, col);
    const Index in_block = corner.address % block_length(from.type);
    const Index skipped = in_block % kStepLength;
    const std::byte* block = corner.block() - 4 * lane;
    if (is_panel && skipped == 0 && cols - col >= kStepLength) {
      length = round_down(cols - col, kStepLength);
      decode(block, in_block / kStepLength, length / kStepLength, to.at(0, col).data(),
             to.col_stride);
      continue;
    }
    alignas(kCacheLine) std::array<std::byte, kTileLength * kLineBytes> floats;
    length = lesser(kTileLength - skipped, cols - col);
    decode(block, in_block / kStepLength, ceil_div(skipped + length, kStepLength), floats.data(),
           kLineBytes);
    const Matrix tile = Matrix::rows_at(floats.data(), kLineBytes, DType::F32).transposed();
    copy_matrix(tile.at(lane, skipped), to.at(0, col), rows, length);
  }
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion)
void dequantise(Matrix from, Matrix to, Index rows, Index cols) {
  const auto is_along_a_row = [](Index stride, Index count) { return stride == 1 && count > 1; };
  if (is_along_a_row(from.row_stride, rows) ||
      (!is_along_a_row(from.col_stride, cols) && cols > 1)) {
    from = from.transposed();
    to = to.transposed();
    std::swap(rows, cols);
  }
  // Rows of a single weight can be folded into any matrix, and even repeated.
  const Index width = from.col_stride == 1 ? cols : 1;
  for (Index row = 0, height = 1; row < rows; row += height) {
    for (Index col = 0; col < cols; col += width) {
      const Matrix corner = from.at(row, col);
      if (from.row_stride == kRowPitch && width == cols) {
        height = lesser(kGroupRows - corner.address / kRowPitch % kGroupRows, rows - row);
      }
      dequantise_group(corner, to.at(row, col), height, width);
    }
  }
}

}  // namespace tilegemm::cpu
