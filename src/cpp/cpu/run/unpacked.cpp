#include "cpu/run/unpacked.hpp"

namespace tilegemm::cpu {

void multiply_in_place(const Problem& problem, const Plan& plan, Index first, Index last) {
  const Kernel& kernel = *plan.kernel;
  const Multiply multiply = plan.multiply();
  const Matrices& layout = problem.matrices;
  Block block{
      .rows = problem.m,
      .cols = problem.n,
      .depth = kernel.info().group == 1 ? problem.k : problem.k / kernel.info().group,
      .a = layout[kA].data(),
      .a_stride = layout[kA].row_stride,
      .b = layout[kB].data(),
      .b_stride = plan.uses_dot_kernel ? layout[kB].col_stride : layout[kB].row_stride,
      .b_panel_stride = problem.has_packed_b() ? problem.b_panels.stride
                                               : kernel.tile_cols * layout[kB].col_stride,
      .addend = nullptr,
      .addend_stride = 0,
      .sums = layout[kOut].data(),
      .sums_stride = layout[kOut].row_stride,
      .prefetches_sums = plan.prefetches_out,
  };
  if (problem.batch_rank == 0) {
    multiply(block);
    return;
  }
  const BatchAxis& inner = problem.batch[problem.batch_rank - 1];
  while (first < last) {
    const Matrices item = problem.item(first);
    const Index run = lesser(last - first, inner.extent - first % inner.extent);
    for (Index i = 0; i < run; ++i) {
      block.a = item[kA].data() + i * inner.strides[kA];
      block.b = item[kB].data() + i * inner.strides[kB];
      block.sums = item[kOut].data() + i * inner.strides[kOut];
      multiply(block);
    }
    first += run;
  }
}

}  // namespace tilegemm::cpu
