// The Across path: a run of the batch is turned so that its items lie side by side, multiplied, and
// turned back.
#include <cstring>
#include <utility>

#include "core/thread_pool.hpp"
#include "cpu/pack/copy_matrix.hpp"
#include "cpu/run/float_mode.hpp"
#include "cpu/run/run.hpp"
#include "cpu/run/scratch.hpp"

namespace tilegemm::cpu {
namespace {

// How the elements of a matrix are walked: as `lines` lines of `length`, which are its rows or its
// columns. Lines that continue each other count as one, which makes for fewer and larger copies.
struct Walk {
  bool by_columns;
  Index lines;
  Index length;

  Walk(const Problem& problem, Role role) {
    const Matrix& matrix = problem.matrices[role];
    const Index rows = problem.rows_of(role);
    const Index cols = problem.cols_of(role);
    by_columns = cols == 1 || (rows > 1 && matrix.cols_contiguous());
    lines = by_columns ? cols : rows;
    length = by_columns ? rows : cols;
    const auto continues = [&](Role other) {
      const Matrix walked = turned(problem.matrices[other]);
      return !problem.uses(other) || walked.row_stride == length * walked.col_stride;
    };
    if (continues(role) && (role != kOut || std::ranges::all_of(kEpilogueInputs, continues))) {
      length *= std::exchange(lines, 1);
    }
  }

  [[nodiscard]] Matrix turned(const Matrix& matrix) const {
    return by_columns ? matrix.transposed() : matrix;
  }

  // One line of many items: a row for each of its elements, and a column for each item.
  [[nodiscard]] Matrix line_of_items(const Matrix& matrix, Index line, Index batch_stride) const {
    Matrix items = turned(matrix).at(line, 0);
    items.row_stride = std::exchange(items.col_stride, batch_stride);
    return items;
  }
};

// One matrix of a run of items, in a thread's scratch memory.
struct Turned {
  Walk walk;
  Matrix elements;  // A row for each, in the order of the walk.
  Matrix matrix;    // The same as the kernel sees it.

  Turned(const Problem& problem, Role role, Index pitch, Scratch& scratch) : walk(problem, role) {
    const Index bytes = walk.lines * walk.length * pitch;
    elements = Matrix::rows_at(scratch.take(bytes), pitch, problem.accumulator);
    // The kernel computes whole vectors, so lanes past the last item must hold numbers too.
    std::memset(elements.data(), 0, bytes);
    const Index length = walk.by_columns ? problem.rows_of(role) : problem.cols_of(role);
    matrix = walk.turned({elements.address, length * pitch, pitch, problem.accumulator});
  }

  [[nodiscard]] Matrix line(Index index) const { return elements.at(index * walk.length, 0); }

  void fill(const Matrix& first, Index batch_stride, Index items) const {
    for (Index index = 0; index < walk.lines; ++index) {
      copy_matrix(walk.line_of_items(first, index, batch_stride), line(index), walk.length, items);
    }
  }
};

}  // namespace

void multiply_across(const Problem& problem, const Plan& plan) {
  const Problem::Axis& axis = problem.batch[problem.batch_rank - 1];
  const Index runs = ceil_div(axis.extent, plan.block_items);
  const Index size = size_of(problem.accumulator);
  const Index run_bytes =
      AcrossCall::kRunVectors * plan.kernel->vector_lanes * plan.kernel->lane_size();
  // An odd number of cache lines, so that the elements fall in different cache sets.
  const Index pitch = (ceil_div(plan.block_items * size, kCacheLine) | 1) * kCacheLine;
  const Index elements = problem.m * problem.n + (problem.m + problem.n) * problem.k;

  run_parallel(problem.batch_count() / axis.extent * runs, plan.threads, [&](TaskSource& source) {
    const StandardFloatMode mode;
    Scratch scratch(elements * pitch);
    const std::array operands{Turned(problem, kA, pitch, scratch),
                              Turned(problem, kB, pitch, scratch)};
    const Turned sums(problem, kOut, pitch, scratch);
    std::array<Index, 2> held{};  // Where each operand came from, if it is one for all the items.

    for (Index task = 0; source.next(task);) {
      const Index first = task % runs * plan.block_items;
      const Index items = lesser(plan.block_items, axis.extent - first);
      const Matrices item = problem.item(task / runs * axis.extent + first);
      for (const Role role : {kA, kB}) {
        if (axis.strides[role] != 0) {
          operands[role].fill(item[role], axis.strides[role], items);
        } else if (std::exchange(held[role], item[role].address) != item[role].address) {
          operands[role].fill(item[role], 0, plan.block_items);
        }
      }
      plan.kernel->across({problem.m, problem.n, problem.k, round_up(items * size, run_bytes),
                           operands[kA].matrix, operands[kB].matrix, sums.matrix,
                           problem.conjugates_a, problem.conjugates_b});
      for (Index line = 0; line < sums.walk.lines; ++line) {
        Matrices turned;
        for (const Role role : kRoles) {
          turned[role] = sums.walk.line_of_items(item[role], line, axis.strides[role]);
        }
        finish_sums(problem, turned, 0, 0, sums.line(line), sums.walk.length, items);
      }
      source.checkpoint(items * elements * problem.k);
    }
  });
}

}  // namespace tilegemm::cpu
