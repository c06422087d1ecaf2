// Turns finished sums into the result, while they are still in cache.
#include <utility>

#include "cpu/pack/copy_matrix.hpp"
#include "cpu/run/run.hpp"

namespace tilegemm::cpu {
namespace {

// Each step is its own pass over a piece small enough for the first-level cache.
constexpr Index kPieceBytes = 8 * kKiB;
using PieceBuffer = std::array<std::byte, kPieceBytes>;

// `sums` has no gaps between these rows.
void add(const Matrix& sums, const Matrix& terms, const Scalar& factor, Index rows, Index cols) {
  const SumFunctions& arithmetic = vectors->sum_functions(sums.type);
  const Index row_bytes = cols * size_of(sums.type);
  if (terms.holds_rows_of(sums.type) && row_bytes >= 4 * kCacheLine) {
    for (Index row = 0; row < rows; ++row) {
      arithmetic.add(sums.at(row, 0).data(), cols, terms.at(row, 0).data(), factor);
    }
    return;
  }
  alignas(kCacheLine) PieceBuffer converted;
  copy_matrix(terms, Matrix::rows_at(converted.data(), row_bytes, sums.type), rows, cols);
  arithmetic.add(sums.data(), rows * cols, converted.data(), factor);
}

void write_out(Matrix values, DType result, const Matrix& out, Index rows, Index cols) {
  // Unsigned results must stay unsigned in a later cast.
  if (same_bits(values.type, result)) values.type = result;
  alignas(kCacheLine) PieceBuffer rounded;
  if (values.type != result && out.type != result) {
    const Matrix results = Matrix::rows_at(rounded.data(), cols * size_of(result), result);
    copy_matrix(std::exchange(values, results), results, rows, cols);
  }
  copy_matrix(values, out, rows, cols);
}

}  // namespace

void finish_sums(const Epilogue& epilogue, const Matrices& item, Index row, Index col,
                 const Matrix& sums, Index rows, Index cols) {
  const SumFunctions& arithmetic = vectors->sum_functions(sums.type);
  const Matrix out = item[kOut].at(row, col);
  const Index size = size_of(sums.type);
  const Index piece_cols = lesser(cols, kPieceBytes / size);
  const Index piece_rows = sums.row_stride == cols * size ? kPieceBytes / size / piece_cols : 1;
  const bool is_in_out = sums.address == out.address;
  // A transposed `out` is written in whole squares, after the arithmetic on all the rows.
  const bool writes_at_end = !out.rows_contiguous() && out.type == epilogue.result;
  for (Index r = 0; r < rows; r += piece_rows) {
    for (Index c = 0; c < cols; c += piece_cols) {
      const Matrix piece = sums.at(r, c);
      const Index height = lesser(piece_rows, rows - r);
      const Index width = lesser(piece_cols, cols - c);
      if (!epilogue.alpha.is_one) arithmetic.scale(piece.data(), height * width, epilogue.alpha);
      if (epilogue.has_c) add(piece, item[kC].at(row + r, col + c), epilogue.beta, height, width);
      if (epilogue.has_bias) add(piece, item[kBias].at(row + r, col + c), {}, height, width);
      if (epilogue.activation != Activation::None) {
        arithmetic.activate(piece.data(), height * width, epilogue.activation);
      }
      if (!is_in_out && !writes_at_end)
        write_out(piece, epilogue.result, out.at(r, c), height, width);
    }
  }
  if (writes_at_end) write_out(sums, epilogue.result, out, rows, cols);
}

}  // namespace tilegemm::cpu
