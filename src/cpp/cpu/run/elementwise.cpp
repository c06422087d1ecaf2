// Passes over whole arrays that multiply nothing.
#include <cmath>
#include <span>

#include "core/thread_pool.hpp"
#include "cpu/backend.hpp"
#include "cpu/pack/copy_matrix.hpp"
#include "cpu/run/float_mode.hpp"
#include "cpu/run/run.hpp"

namespace tilegemm::cpu {
namespace {

constexpr Index kPieceElements = 2048;

// Calls `work(corner, rows, cols)` for pieces that fit the first-level cache, on all the threads.
template <int Count, class Work>
void for_each_piece(const Batch<Count>& batch, const Work& work) {
  if (batch.is_empty()) return;
  // A matrix whose rows have gaps is taken several rows at a time, to use its whole cache lines.
  const bool has_gaps = std::ranges::any_of(batch.matrices, [](const Matrix& matrix) {
    return matrix.col_stride != 0 && !matrix.rows_contiguous();
  });
  // So are quantised weights, whose groups are decoded whole.
  const Index least_rows = has_blocks(batch.matrices[0].type) ? kGroupRows : has_gaps ? 32 : 1;
  const Index cols = lesser(batch.n, kPieceElements / lesser(batch.m, least_rows));
  const Index rows = lesser(batch.m, kPieceElements / cols);
  const Index across = ceil_div(batch.n, cols);
  const Index down = ceil_div(batch.m, rows);
  const Index pieces = batch.batch_count() * down * across;
  constexpr Index kPiecesPerThread = 32;
  const auto threads = static_cast<int>(lesser(thread_count(), 1 + pieces / kPiecesPerThread));
  run_parallel(pieces, threads, [&](TaskSource& source) {
    const StandardFloatMode mode;
    for (Index task = 0; source.next(task);) {
      const Index row = task / across % down * rows;
      const Index col = task % across * cols;
      auto corner = batch.item(task / across / down);
      for (Matrix& matrix : corner) matrix = matrix.at(row, col);
      work(corner, lesser(rows, batch.m - row), lesser(cols, batch.n - col));
      source.checkpoint(kPieceElements);
    }
  });
}

// Reads the values as `wide_type`, whose reals are of type T, and asks `fits` about each real.
template <class T, class Fits>
bool all_fit(const Copy& values, DType wide_type, const Fits& fits) {
  std::atomic<bool> all{true};
  for_each_piece(values, [&](const Copy::Matrices& corner, Index rows, Index cols) {
    std::array<T, 2 * kPieceElements> reals;
    const Matrix wide = Matrix::rows_at(reinterpret_cast<std::byte*>(reals.data()),
                                        cols * size_of(wide_type), wide_type);
    copy_matrix(corner[Copy::kFrom], wide, rows, cols);
    if (!std::ranges::all_of(std::span(reals).first(rows * cols * reals_in(wide_type)), fits))
      all = false;
  });
  return all;
}

}  // namespace

bool values_fit(const Copy& values, DType accumulator) {
  const DType type = values.matrices[Copy::kFrom].type;
  if (is_floating(accumulator)) {
    // Halfway from the largest float32 to the next power of two, from where rounding overflows.
    constexpr double kOverflow = 0x1p128 - 0x1p103;
    return all_fit<double>(values, type, [](double value) {
      return !(std::abs(value) >= kOverflow) || std::isinf(value);
    });
  }
  const bool is_signed = kind_of(accumulator) == Kind::Signed;
  const std::uint64_t most =
      ~std::uint64_t{0} >> (64 - 8 * size_of(accumulator) + (is_signed ? 1 : 0));
  // Adding this makes the least value zero, so that one comparison checks both ends.
  const std::uint64_t lift = kind_of(type) == Kind::Signed ? most + 1 : 0;
  return all_fit<std::uint64_t>(values, DType::U64,
                                [&](std::uint64_t value) { return value + lift <= most + lift; });
}

void copy(const Copy& copy) {
  for_each_piece(copy, [](const Copy::Matrices& corner, Index rows, Index cols) {
    copy_matrix(corner[Copy::kFrom], corner[Copy::kTo], rows, cols);
  });
}

void apply_epilogue(const Batch<kRoleCount>& batch, const Epilogue& epilogue) {
  const DType type = epilogue.accumulator;
  for_each_piece(batch, [&](const Matrices& corner, Index rows, Index cols) {
    alignas(kCacheLine) std::array<std::byte, kPieceElements * size_of(DType::C128)> buffer;
    const Matrix sums = Matrix::rows_at(buffer.data(), cols * size_of(type), type);
    copy_matrix(corner[kA], sums, rows, cols);
    finish_sums(epilogue, corner, 0, 0, sums, rows, cols);
  });
}

}  // namespace tilegemm::cpu
