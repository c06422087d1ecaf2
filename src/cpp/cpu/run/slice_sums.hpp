// The sums of each slice of K, which wait until all can be added up in order.
#pragma once

#include <cstring>

#include "core/thread_pool.hpp"
#include "cpu/run/float_mode.hpp"
#include "cpu/run/run.hpp"
#include "cpu/run/scratch.hpp"

namespace tilegemm::cpu {

// Takes no memory if the plan has a single slice.
class SliceSums {
 public:
  SliceSums(const Problem& problem, const Plan& plan)
      : problem_(problem),
        plan_(plan),
        slice_bytes_(plan.slices > 1 ? problem.sum_count() * size_of(plan.total_type) : 0),
        memory_(plan.slices * slice_bytes_),
        sums_(Matrix::rows_at(memory_.take(0), problem.n * size_of(plan.total_type),
                              plan.total_type)) {
    // Blocks below the diagonal are never computed, but `finish` reads their sums.
    if (plan.mirrors && (plan.block_cols < problem.n) && slice_bytes_ > 0)
      std::memset(sums_.data(), 0, plan.slices * slice_bytes_);
  }

  [[nodiscard]] Matrix of(Index item, Index slice) const {
    return sums_.at((slice * problem_.batch_count() + item) * problem_.m, 0);
  }

  // Adds the slices up, and takes the totals through the epilogue to the result.
  void finish() const {
    constexpr Index kPieceSums = 1024;
    const Index piece_rows = greater(kPieceSums / problem_.n, 1);
    const Index across = ceil_div(problem_.n, kPieceSums);
    const Index down = ceil_div(problem_.m, piece_rows);
    const int threads = plan_.slices * slice_bytes_ > 128 * kKiB ? plan_.threads : 1;
    run_parallel(problem_.batch_count() * down * across, threads, [&](TaskSource& source) {
      const StandardFloatMode mode;
      for (Index task = 0; source.next(task);) {
        const Index item = task / across / down;
        const Index row = task / across % down * piece_rows;
        const Index col = task % across * kPieceSums;
        const Index rows = lesser(piece_rows, problem_.m - row);
        const Index cols = lesser(kPieceSums, problem_.n - col);
        const Matrix total = of(item, 0).at(row, col);
        for (Index slice = 1; slice < plan_.slices; ++slice) {
          vectors->sum_functions(total.type)
              .add(total.data(), rows * cols, total.data() + slice * slice_bytes_, {});
        }
        finish_sums(problem_, problem_.item(item), row, col, total, rows, cols);
      }
    });
  }

 private:
  const Problem& problem_;
  const Plan& plan_;
  Index slice_bytes_;
  Scratch memory_;
  Matrix sums_;
};

}  // namespace tilegemm::cpu
