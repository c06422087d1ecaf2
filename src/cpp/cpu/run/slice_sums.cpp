#include "cpu/run/slice_sums.hpp"

#include "core/thread_pool.hpp"
#include "cpu/run/epilogue.hpp"
#include "cpu/run/float_mode.hpp"

namespace tilegemm::cpu {

SliceSums::SliceSums(const Problem& problem, const Plan& plan)
    : problem_(problem),
      plan_(plan),
      slice_bytes_(plan.slices > 1 ? problem.batch_count() * problem.m * row_stride() : 0),
      memory_(plan.slices * slice_bytes_),
      sums_(memory_.take(0)) {}

std::byte* SliceSums::at(const Place& place) const {
  return sums_ + place.slice * slice_bytes_ + (place.item * problem_.m + place.row) * row_stride() +
         place.col * size_of(problem_.accumulator);
}

void SliceSums::finish(const VectorFunctions& functions) const {
  constexpr Index kPieceSums = 1024;
  const Index piece_rows = greater(kPieceSums / problem_.n, 1);
  const Index across = ceil_div(problem_.n, kPieceSums);
  const Index down = ceil_div(problem_.m, piece_rows);
  const SumFunctions& arithmetic = functions.sum_functions(problem_.accumulator);
  const int threads = plan_.slices * slice_bytes_ > 128 * kKiB ? plan_.threads : 1;

  run_parallel(problem_.batch_count() * down * across, threads, [&](TaskSource& source) {
    const StandardFloatMode mode;
    for (Index task = 0; source.next(task);) {
      const Place place{task / across / down, 0, task / across % down * piece_rows,
                        task % across * kPieceSums};
      const Index rows = lesser(piece_rows, problem_.m - place.row);
      const Index cols = lesser(kPieceSums, problem_.n - place.col);
      std::byte* sums = at(place);
      for (Index slice = 1; slice < plan_.slices; ++slice) {
        arithmetic.add(sums, rows * cols, sums + slice * slice_bytes_, Scalar{});
      }
      finish_sums(problem_, functions, problem_.item(place.item), place.row, place.col, sums, rows,
                  cols);
    }
  });
}

}  // namespace tilegemm::cpu
