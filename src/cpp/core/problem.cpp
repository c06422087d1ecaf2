#include "core/problem.hpp"

#include <algorithm>
#include <utility>

namespace tilegemm {
namespace {

void fold_batch_into_rows(Problem& problem) {
  constexpr std::array kStacked{kA, kC, kBias, kAlpha, kGate, kOut};
  while (problem.batch_rank > 0) {
    const Problem::Axis& axis = problem.batch[problem.batch_rank - 1];
    if (axis.strides[kB] != 0) return;
    if (problem.m == 1) {
      for (const Role role : kStacked) problem.matrices[role].row_stride = axis.strides[role];
    }
    const bool rows_continue = std::ranges::all_of(kStacked, [&](Role role) {
      return axis.strides[role] == problem.m * problem.matrices[role].row_stride;
    });
    if (!rows_continue) return;
    problem.m *= axis.extent;
    --problem.batch_rank;
  }
}

}  // namespace

void Problem::transpose() {
  is_transposed = !is_transposed;
  std::swap(m, n);
  std::swap(conjugates_a, conjugates_b);
  std::swap(matrices[kA], matrices[kB]);
  for (Matrix& matrix : matrices) std::swap(matrix.row_stride, matrix.col_stride);
  for (int axis = 0; axis < batch_rank; ++axis) {
    std::swap(batch[axis].strides[kA], batch[axis].strides[kB]);
  }
}

void Problem::fold_batch() {
  if (batch_rank == 0) return;
  fold_batch_into_rows(*this);
  if (has_packed_b()) return;
  transpose();
  fold_batch_into_rows(*this);
  transpose();
}

void Problem::settle_unit_axes() {
  if (m > 1 && n > 1 && k > 1) return;
  for (const Role role : kRoles) {
    if (role > kB && !uses(role)) continue;
    Matrix& matrix = matrices[role];
    if (rows_of(role) <= 1) matrix.row_stride = size_of(matrix.type);
    if (cols_of(role) <= 1) matrix.col_stride = size_of(matrix.type);
  }
}

void Problem::find_symmetry() {
  const Matrix& a = matrices[kA];
  const Matrix& b = matrices[kB];
  const bool b_is_a_transposed =
      a.address == b.address && m == n && a.memory == b.memory && a.type == b.type &&
      a.swapped == b.swapped && a.row_stride == b.col_stride && a.col_stride == b.row_stride &&
      std::all_of(batch.begin(), batch.begin() + batch_rank,
                  [](const Axis& axis) { return axis.strides[kA] == axis.strides[kB]; });
  if (!b_is_a_transposed || inputs != 0 || has_packed_a() || has_packed_b()) return;
  if (conjugates_a == conjugates_b) {
    symmetry = Symmetry::Symmetric;
  } else if (alpha.is_real) {
    symmetry = Symmetry::Hermitian;
  }
}

Copy Problem::mirror() const {
  Copy copy;
  copy.m = copy.n = m;
  copy.matrices = {matrices[kOut].transposed(), matrices[kOut]};
  copy.mirrors = symmetry;
  for (int axis = 0; axis < batch_rank; ++axis) {
    const Index stride = batch[axis].strides[kOut];
    copy.add_batch_axis({batch[axis].extent, {stride, stride}});
  }
  return copy;
}

}  // namespace tilegemm
