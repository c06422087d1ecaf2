// The Small path: one kernel call for each product, on the operands as they lie.
#include "cpu/run/run.hpp"

namespace tilegemm::cpu {

void multiply_unpacked(const Problem& problem, const Plan& plan, Index first, Index last) {
  const auto multiply = plan.loop->multiply;
  const Matrices& layout = problem.matrices;
  KernelCall call{
      .rows = problem.m,
      .cols = problem.n * reals_in(problem.accumulator),
      .depth = plan.kernel->steps_for(problem.k),
      .a = unpacked_operand(problem, plan, kA, layout[kA]),
      .b = unpacked_operand(problem, plan, kB, layout[kB].transposed()),
      .sums = layout[kOut].data(),
      .sums_stride = layout[kOut].row_stride,
      .conjugates_a = problem.conjugates_a,
      .conjugates_b = problem.conjugates_b,
      .prefetches_sums = plan.prefetches_out,
      .is_lone_tile = plan.is_lone_tile,
      .diagonal = plan.mirrors ? 0 : kNoDiagonal,
  };
  if (problem.batch_rank == 0) {
    multiply(call);
    return;
  }
  const Problem::Axis& inner = problem.batch[problem.batch_rank - 1];
  while (first < last) {
    const Matrices item = problem.item(first);
    const Index run = lesser(last - first, inner.extent - first % inner.extent);
    for (Index i = 0; i < run; ++i) {
      call.a.data = item[kA].data() + i * inner.strides[kA];
      call.b.data = item[kB].data() + i * inner.strides[kB];
      call.sums = item[kOut].data() + i * inner.strides[kOut];
      multiply(call);
    }
    first += run;
  }
}

}  // namespace tilegemm::cpu
