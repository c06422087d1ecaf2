// The Small path: one kernel call for each product, on the operands as they lie.
#include "cpu/machine.hpp"
#include "cpu/run/float_mode.hpp"
#include "cpu/run/run.hpp"

namespace tilegemm::cpu {
namespace {

// The items are `steps` bytes apart in `a`, `b` and the sums.
void multiply_items(const Loop& loop, KernelCall& call, Index items, std::array<Index, 3> steps) {
  for (; items > 0;
       --items, call.a.data += steps[0], call.b.data += steps[1], call.sums += steps[2]) {
    loop.multiply(call);
  }
}

}  // namespace

void multiply_unpacked(const Problem& problem, const Plan& plan, Index first, Index last) {
  const Matrices& layout = problem.matrices;
  KernelCall call{
      .rows = problem.m,
      .cols = problem.n * reals_in(problem.accumulator),
      .depth = plan.kernel->steps_for(problem.k),
      .a = unpacked_operand(problem, plan, kA, layout[kA]),
      .b = unpacked_operand(problem, plan, kB, layout[kB].transposed()),
      .addend_stride = layout[kOut].row_stride,
      .sums = layout[kOut].data(),
      .sums_stride = layout[kOut].row_stride,
      .conjugates_a = problem.conjugates_a,
      .conjugates_b = problem.conjugates_b,
      .prefetches_sums = plan.prefetches_out,
      .is_lone_tile = plan.is_lone_tile,
      .diagonal = plan.mirrors ? 0 : kNoDiagonal,
  };
  if (problem.batch_rank == 0) {
    plan.loop->multiply(call);
    return;
  }
  const Problem::Axis& inner = problem.batch[problem.batch_rank - 1];
  while (first < last) {
    const Matrices item = problem.item(first);
    const Index run = lesser(last - first, inner.extent - first % inner.extent);
    call.a.data = item[kA].data();
    call.b.data = item[kB].data();
    call.sums = item[kOut].data();
    multiply_items(*plan.loop, call, run,
                   {inner.strides[kA], inner.strides[kB], inner.strides[kOut]});
    first += run;
  }
}

bool multiply_if_tiny(const TinyProduct& product, Index items, const std::array<Index, 3>& steps) {
  if (!is_tiny_batch(product, items)) return false;
  const auto& [m, n, k, a, b, out] = product;
  const Kernels kernels = machine().kernels;
  const auto found = std::ranges::find_if(kernels, [&](const Kernel* kernel) {
    return kernel->sum == product.a.type && kernel->strided != nullptr;
  });
  const Loop* loop =
      found != kernels.end() && m > 0 && n > 0 ? tiny_loop(**found, product) : nullptr;
  if (loop == nullptr) return false;
  const Kernel& kernel = **found;
  const bool has_panels = loop == kernel.outer.data();
  KernelCall call{
      .rows = m,
      .cols = n * reals_in(kernel.sum),
      .depth = k,
      .a = {a.data(), a.row_stride, a.col_stride},
      .b = has_panels ? Operand{b.data(), b.row_stride, kernel.panel_width() * b.col_stride}
                      : Operand{b.data(), b.col_stride, b.row_stride},
      .addend_stride = out.row_stride,
      .sums = out.data(),
      .sums_stride = out.row_stride,
      .is_lone_tile = is_lone_tile(kernel, m, n),
  };
  const StandardFloatMode mode;
  multiply_items(*loop, call, items, steps);
  return true;
}

}  // namespace tilegemm::cpu
