// Turns finished sums into the result, while they are still in cache.
#include <utility>

#include "cpu/pack/copy_matrix.hpp"
#include "cpu/run/run.hpp"

namespace tilegemm::cpu {
namespace {

// Each step is its own pass over a piece small enough for the first-level cache.
constexpr Index kPieceBytes = 8 * kKiB;
using PieceBuffer = std::array<std::byte, kPieceBytes>;

// Calls `combine(sums, count, values)` on runs of the sums, which have no gaps between these rows,
// and of another matrix in their type.
template <class Combine>
void combine_runs(const Matrix& sums, const Matrix& other, Index rows, Index cols,
                  const Combine& combine) {
  const Index row_bytes = cols * size_of(sums.type);
  if (other.holds_rows_of(sums.type) && row_bytes >= 4 * kCacheLine) {
    for (Index row = 0; row < rows; ++row) {
      combine(sums.at(row, 0).data(), cols, other.at(row, 0).data());
    }
    return;
  }
  alignas(kCacheLine) PieceBuffer converted;
  copy_matrix(other, Matrix::rows_at(converted.data(), row_bytes, sums.type), rows, cols);
  combine(sums.data(), rows * cols, converted.data());
}

void compute(const Epilogue& epilogue, const Matrices& item, Index row, Index col,
             const Matrix& sums, Index rows, Index cols) {
  const SumFunctions& arithmetic = vectors->sum_functions(sums.type);
  const auto multiply = [&](Role role) {
    if (!epilogue.reads(role)) return;
    combine_runs(sums, item[role].at(row, col), rows, cols, arithmetic.multiply);
  };
  const auto add = [&](Role role, const Scalar& factor) {
    if (!epilogue.reads(role)) return;
    combine_runs(sums, item[role].at(row, col), rows, cols,
                 [&](std::byte* run, Index count, const std::byte* terms) {
                   arithmetic.add(run, count, terms, factor);
                 });
  };
  if (!epilogue.alpha.is_one) arithmetic.scale(sums.data(), rows * cols, epilogue.alpha);
  multiply(kAlpha);
  add(kC, epilogue.beta);
  add(kBias, {});
  if (epilogue.activation != Activation::None) {
    arithmetic.activate(sums.data(), rows * cols, epilogue.activation);
  }
  multiply(kGate);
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
  const DType type = epilogue.accumulator;
  const Matrix out = item[kOut].at(row, col);
  const Index size = size_of(type);
  const bool casts = sums.type != type;
  const Index piece_cols = lesser(cols, kPieceBytes / size);
  const Index piece_rows =
      casts || sums.row_stride == cols * size ? kPieceBytes / size / piece_cols : 1;
  const bool is_in_out = sums.address == out.address;
  // A transposed `out` is written in whole squares, after the arithmetic on all the rows.
  const bool writes_at_end = !casts && !out.rows_contiguous() && out.type == epilogue.result;
  alignas(kCacheLine) PieceBuffer cast;
  for (Index r = 0; r < rows; r += piece_rows) {
    for (Index c = 0; c < cols; c += piece_cols) {
      const Index height = lesser(piece_rows, rows - r);
      const Index width = lesser(piece_cols, cols - c);
      const Matrix piece = casts ? Matrix::rows_at(cast.data(), width * size, type) : sums.at(r, c);
      if (casts) copy_matrix(sums.at(r, c), piece, height, width);
      compute(epilogue, item, row + r, col + c, piece, height, width);
      if (!is_in_out && !writes_at_end)
        write_out(piece, epilogue.result, out.at(r, c), height, width);
    }
  }
  if (writes_at_end) write_out(sums, epilogue.result, out, rows, cols);
}

}  // namespace tilegemm::cpu
