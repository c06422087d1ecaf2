#include "cpu/run/epilogue.hpp"

#include <array>

#include "cpu/pack/copy_matrix.hpp"
#include "cpu/run/scratch.hpp"

namespace tilegemm::cpu {
namespace {

// Each step is its own pass over a piece small enough for the first-level cache.
constexpr Index kPieceBytes = 8 * kKiB;

struct Piece {
  Index row;
  Index col;
  Index rows;
  Index cols;
  std::byte* sums;
};

void apply_arithmetic(const Epilogue& epilogue, const VectorFunctions& functions,
                      const Matrices& item, const Piece& piece) {
  const SumFunctions& arithmetic = functions.sum_functions(epilogue.accumulator);
  const Index count = piece.rows * piece.cols;
  const Index row_bytes = piece.cols * size_of(epilogue.accumulator);
  const auto add = [&](Role role, const Scalar& factor) {
    const Matrix terms = item[role].at(piece.row, piece.col);
    if (terms.holds_rows_of(epilogue.accumulator) && row_bytes >= 4 * kCacheLine) {
      for (Index row = 0; row < piece.rows; ++row) {
        arithmetic.add(piece.sums + row * row_bytes, piece.cols, terms.at(row, 0).data(), factor);
      }
      return;
    }
    alignas(kCacheLine) std::array<std::byte, kPieceBytes> converted;
    copy_matrix(functions, terms,
                Matrix::rows_at(converted.data(), row_bytes, epilogue.accumulator), piece.rows,
                piece.cols);
    arithmetic.add(piece.sums, count, converted.data(), factor);
  };

  if (!epilogue.alpha.is_one) arithmetic.scale(piece.sums, count, epilogue.alpha);
  if (epilogue.has_c) add(kC, epilogue.beta);
  if (epilogue.has_bias) add(kBias, Scalar{});
  if (epilogue.activation != Activation::None) {
    arithmetic.activate(piece.sums, count, epilogue.activation);
  }
}

void write_out(const Epilogue& epilogue, const VectorFunctions& functions, const Matrix& out,
               const Piece& piece) {
  const auto dense = [&](const std::byte* data, DType type) {
    return Matrix::rows_at(data, piece.cols * size_of(type), type);
  };
  // Unsigned results must stay unsigned in a later cast.
  Matrix values =
      dense(piece.sums, same_bits(epilogue.accumulator, epilogue.result) ? epilogue.result
                                                                         : epilogue.accumulator);
  alignas(kCacheLine) std::array<std::byte, kPieceBytes> rounded;
  if (values.type != epilogue.result && out.type != epilogue.result) {
    copy_matrix(functions, values, dense(rounded.data(), epilogue.result), piece.rows, piece.cols);
    values = dense(rounded.data(), epilogue.result);
  }
  copy_matrix(functions, values, out.at(piece.row, piece.col), piece.rows, piece.cols);
}

}  // namespace

void finish_in_out(const Epilogue& epilogue, const VectorFunctions& functions, const Matrices& item,
                   Index row, Index col, Index rows, Index cols) {
  const Index piece_cols = kPieceBytes / size_of(epilogue.accumulator);
  for (Index r = row; r < row + rows; ++r) {
    for (Index c = col; c < col + cols; c += piece_cols) {
      apply_arithmetic(epilogue, functions, item,
                       {r, c, 1, lesser(piece_cols, col + cols - c), item[kOut].at(r, c).data()});
    }
  }
}

void finish_sums(const Epilogue& epilogue, const VectorFunctions& functions, const Matrices& item,
                 Index row, Index col, std::byte* sums, Index rows, Index cols) {
  const Index size = size_of(epilogue.accumulator);
  const Index piece_cols = lesser(cols, kPieceBytes / size);
  const Index piece_rows = kPieceBytes / size / piece_cols;
  // A transposed `out` is written in whole squares, after the arithmetic on all the rows.
  const bool writes_at_end = !item[kOut].rows_contiguous() && item[kOut].type == epilogue.result;
  for (Index r = 0; r < rows; r += piece_rows) {
    for (Index c = 0; c < cols; c += piece_cols) {
      const Piece piece{row + r, col + c, lesser(piece_rows, rows - r),
                        lesser(piece_cols, cols - c), sums + (r * cols + c) * size};
      apply_arithmetic(epilogue, functions, item, piece);
      if (!writes_at_end) write_out(epilogue, functions, item[kOut], piece);
    }
  }
  if (writes_at_end) write_out(epilogue, functions, item[kOut], {row, col, rows, cols, sums});
}

}  // namespace tilegemm::cpu
