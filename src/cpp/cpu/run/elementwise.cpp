#include "cpu/run/elementwise.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "api/normalise.hpp"
#include "core/errors.hpp"
#include "core/thread_count.hpp"
#include "core/thread_pool.hpp"
#include "cpu/machine.hpp"
#include "cpu/pack/copy_matrix.hpp"
#include "cpu/run/epilogue.hpp"
#include "cpu/run/float_mode.hpp"

namespace tilegemm::cpu {
namespace {

constexpr Index kPieceElements = 2048;

struct Piece {
  Matrices corner;
  Index rows;
  Index cols;
};

template <class Work>
void for_each_piece(const Problem& problem, const Work& work) {
  if (problem.is_empty()) return;
  // A matrix whose rows have gaps is taken several rows at a time, to use its whole cache lines.
  const bool has_gaps = std::ranges::any_of(problem.matrices, [](const Matrix& matrix) {
    return matrix.col_stride != 0 && !matrix.rows_contiguous();
  });
  const Index cols = lesser(problem.n, kPieceElements / (has_gaps ? lesser(problem.m, 32) : 1));
  const Index rows = lesser(problem.m, kPieceElements / cols);
  const Index across = ceil_div(problem.n, cols);
  const Index down = ceil_div(problem.m, rows);
  const Index pieces = problem.batch_count() * down * across;
  constexpr Index kPiecesPerThread = 32;
  const auto threads = static_cast<int>(lesser(thread_count(), 1 + pieces / kPiecesPerThread));
  run_parallel(pieces, threads, [&](TaskSource& source) {
    const StandardFloatMode mode;
    for (Index task = 0; source.next(task);) {
      const Index row = task / across % down * rows;
      const Index col = task % across * cols;
      Piece piece{problem.item(task / across / down), lesser(rows, problem.m - row),
                  lesser(cols, problem.n - col)};
      for (Matrix& matrix : piece.corner) matrix = matrix.at(row, col);
      work(piece);
      source.checkpoint(kPieceElements);
    }
  });
}

// Reads the addend as `wide_type`, whose parts are of type T, and asks `fits` about each part.
template <class T, class Fits>
bool all_fit(const Array& addend, DType wide_type, const Fits& fits) {
  Array distinct = addend;
  for (int axis = 0; axis < addend.ndim; ++axis) {
    if (addend.strides[axis] == 0) distinct.shape[axis] = lesser(addend.shape[axis], 1);
  }
  Problem problem;
  normalise_copy(distinct, distinct, problem);
  std::atomic<bool> all{true};
  for_each_piece(problem, [&](const Piece& piece) {
    std::array<T, 2 * kPieceElements> parts;
    const Matrix wide = Matrix::rows_at(reinterpret_cast<std::byte*>(parts.data()),
                                        piece.cols * size_of(wide_type), wide_type);
    copy_matrix(*machine().functions, piece.corner[kC], wide, piece.rows, piece.cols);
    const auto filled = std::span(parts).first(piece.rows * piece.cols * reals_in(wide_type));
    if (!std::ranges::all_of(filled, fits)) all = false;
  });
  return all;
}

bool values_fit(const Array& addend, DType accumulator) {
  if (is_floating(accumulator)) {
    // Halfway from the largest float32 to the next power of two, from where rounding overflows.
    constexpr double kOverflow = 0x1p128 - 0x1p103;
    return all_fit<double>(addend, addend.type, [](double value) {
      return !(std::abs(value) >= kOverflow) || std::isinf(value);
    });
  }
  const bool is_signed = kind_of(accumulator) == Kind::Signed;
  const std::uint64_t most =
      ~std::uint64_t{0} >> (64 - 8 * size_of(accumulator) + (is_signed ? 1 : 0));
  // Adding this makes the least value zero, so that one comparison checks both ends.
  const std::uint64_t lift = kind_of(addend.type) == Kind::Signed ? most + 1 : 0;
  return all_fit<std::uint64_t>(addend, DType::U64,
                                [&](std::uint64_t value) { return value + lift <= most + lift; });
}

}  // namespace

void copy(const Problem& problem) {
  const VectorFunctions& functions = *machine().functions;
  for_each_piece(problem, [&](const Piece& piece) {
    copy_matrix(functions, piece.corner[kC], piece.corner[kOut], piece.rows, piece.cols);
  });
}

void apply_epilogue(const Problem& problem) {
  const VectorFunctions& functions = *machine().functions;
  const DType type = problem.accumulator;
  for_each_piece(problem, [&](const Piece& piece) {
    alignas(kCacheLine) std::array<std::byte, kPieceElements * size_of(DType::C128)> sums;
    copy_matrix(functions, piece.corner[kA],
                Matrix::rows_at(sums.data(), piece.cols * size_of(type), type), piece.rows,
                piece.cols);
    finish_sums(problem, functions, piece.corner, 0, 0, sums.data(), piece.rows, piece.cols);
  });
}

void require_values_fit(const Array& addend, DType accumulator, const char* name) {
  if (!can_overflow(addend.type, accumulator) || values_fit(addend, accumulator)) return;
  throw TypeError(std::string(name) + " holds a value that does not fit " + name_of(accumulator) +
                  ", the type of this product's sums; a wider dtype widens them");
}

}  // namespace tilegemm::cpu
