#include "cpu/formats/quantise.hpp"

#include <array>

#include "core/thread_count.hpp"
#include "core/thread_pool.hpp"
#include "cpu/machine.hpp"
#include "cpu/pack/copy_matrix.hpp"
#include "cpu/run/float_mode.hpp"

namespace tilegemm::cpu {
namespace {

// Pieces are tall enough to use whole cache lines of a column-major source.
constexpr Index kPieceRows = 16;
constexpr Index kPieceBlocks = 8;
constexpr Index kPieceCols = kPieceBlocks * kScaleBlock;
constexpr Index kTaskCols = 16 * kPieceCols;

Matrix matrix_of(const Array& array) {
  return {array.address, array.strides[0], array.strides[1], array.type, array.swapped};
}

void quantise_piece(const VectorFunctions& functions, const Matrix& from, const Matrix& values,
                    const Matrix& scales, Index rows, Index cols) {
  alignas(kCacheLine) std::array<std::byte, kPieceRows * kPieceCols * 4> float_bytes;
  std::array<std::byte, kPieceRows * kPieceBlocks * 4> scale_bytes;
  const Matrix floats = Matrix::rows_at(float_bytes.data(), kPieceCols * 4, DType::F32);
  const Matrix wide_scales = Matrix::rows_at(scale_bytes.data(), kPieceBlocks * 4, DType::F32);
  copy_matrix(functions, from, floats, rows, cols);
  for (Index row = 0; row < rows; ++row) {
    functions.quantise(floats.at(row, 0).data(), cols / kScaleBlock, values.at(row, 0).data(),
                       wide_scales.at(row, 0).data(), scales.type == DType::F32);
  }
  copy_matrix(functions, wide_scales, scales, rows, cols / kScaleBlock);
}

}  // namespace

void quantise(const Array& from, const Array& values, const Array& scales) {
  const VectorFunctions& functions = *machine().functions;
  const Index rows = from.shape[0];
  const Index cols = from.shape[1];
  const Index across = ceil_div(cols, kTaskCols);
  const int threads = rows * cols > kPieceRows * kTaskCols ? thread_count() : 1;
  run_parallel(ceil_div(rows, kPieceRows) * across, threads, [&](TaskSource& source) {
    const StandardFloatMode mode;
    for (Index task = 0; source.next(task);) {
      const Index row = task / across * kPieceRows;
      const Index first = task % across * kTaskCols;
      for (Index col = first; col < lesser(first + kTaskCols, cols); col += kPieceCols) {
        quantise_piece(functions, matrix_of(from).at(row, col), matrix_of(values).at(row, col),
                       matrix_of(scales).at(row, col / kScaleBlock), lesser(kPieceRows, rows - row),
                       lesser(kPieceCols, cols - col));
        source.checkpoint(kPieceRows * kPieceCols);
      }
    }
  });
}

}  // namespace tilegemm::cpu
