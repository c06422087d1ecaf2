// Runs a whole operation, block by block. All memory is taken first, so that running out of it
// leaves the result untouched.
#include "core/errors.hpp"
#include "vulkan/runtime/blocks.hpp"
#include "vulkan/runtime/resident.hpp"

namespace tilegemm::vulkan {

void execute(Device& device, const Problem& problem, const Plan& plan) {
  const Gpu& gpu = device.adapter.gpu;
  std::array<Resident, kRoleCount> resident;
  for (const Role role : kRoles) {
    if (!problem.uses(role)) continue;
    const View view = view_of(problem, role);
    resident[role] = {device, view, plan.block, plan.copy_of(view, role)};
  }
  const auto partial_sums =
      plan.needs_partial_sums(problem.k)
          ? device.pool.take(plan.slices * quads_in(plan.block) * 4 * size_of(problem.accumulator))
          : nullptr;
  set_scalars(device, problem);
  InterruptPoller poller;

  const auto run = [&](Index item, Extents start, Extents size) {
    if (plan.mirrors && start[kM] >= start[kN] + size[kN]) return;
    const auto read = [&](Role role) {
      return resident[role].read(view_of(problem, role, item).at(start), size);
    };
    Views views;
    for (const Role role : kEpilogueInputs) {
      if (problem.uses(role)) views[role] = read(role);
    }
    views[kOut] = resident[kOut].write(view_of(problem, kOut, item).at(start), size);
    for (; start[kK] < problem.k; start[kK] += plan.block[kK]) {
      const Index depth = size[kK] = lesser(plan.block[kK], problem.k - start[kK]);
      const View a = read(kA);
      const View b = read(kB);
      for (Extents within{}; within[kK] < depth; within[kK] += plan.dispatch_depth()) {
        const Index k = start[kK] + within[kK];
        views[kA] = a.at(within);
        views[kB] = b.at(within);
        size[kK] = lesser(plan.dispatch_depth(), depth - within[kK]);
        const bool finishes = !plan.finishes_apart() && k + size[kK] == problem.k;
        const uint flags = (k > 0 ? ADDS_PARTIAL_SUMS : 0) | (finishes ? FINISHES : 0) |
                           (start[kM] >= start[kN] ? IS_ON_DIAGONAL : 0);
        record(device, product_dispatch(problem, gpu, plan, views, size, flags),
               partial_sums.get());
        poller.poll();
        // A call that waits for its result gains nothing by running far ahead, and an interrupt
        // would leave all that work in the way of the next call.
        constexpr Queue::Serial kSubmissionsAhead = 16;
        if (problem.matrices[kOut].memory == nullptr)
          device.queue.wait_for_all_but(kSubmissionsAhead);
      }
    }
    if (problem.k == 0 || plan.finishes_apart()) {
      size[kK] = problem.k == 0 ? 0 : plan.slices;
      record(device, finish_dispatch(problem, gpu, plan, views, size), partial_sums.get());
    }
    resident[kOut].write_back();
  };
  for_each_block(device, problem.batch_count(), extents_of(problem), plan.block, run);
}

void execute(Device& device, const Copy& copy, const Extents& block, DType through) {
  Resident source(device, view_of(copy, Copy::kFrom), block);
  Resident target(device, view_of(copy, Copy::kTo), block);
  const auto run = [&](Index item, const Extents& start, const Extents& size) {
    View from = source.read(view_of(copy, Copy::kFrom, item).at(start), size);
    View to = target.write(view_of(copy, Copy::kTo, item).at(start), size);
    const Gpu& gpu = device.adapter.gpu;
    record(device, copy.mirrors == Symmetry::None
                       ? copy_dispatch(from, to, size, through, gpu)
                       : mirror_dispatch(from, to, start, size, copy.mirrors, gpu));
    target.write_back();
  };
  for_each_block(device, copy.batch_count(), extents_of(copy, 0), block, run);
}

void execute_take(Device& device, const Take& take) {
  const Gpu& gpu = device.adapter.gpu;
  // A block suits both sides, and each block of the result meets each of the source.
  Copy longer = take;
  longer.batch[0].extent = greater(take.batch[0].extent, take.source_groups);
  const Extents block = choose_block(longer, gpu);
  const View from = view_of(longer, Copy::kFrom);
  View rows{kM, kN, reinterpret_cast<Index>(take.rows), DType::U32};
  rows.strides = {0, 4 * take.n, 0, take.n > 1 ? 4 : 0, 0};
  if (block[kN] < take.n) throw DeviceError(gpu.name + " has too little memory to gather rows");
  Extents most_rows = block;
  most_rows[kInnerBatch] = lesser(block[kInnerBatch], take.batch[0].extent);
  Resident numbers(device, rows, most_rows);
  const auto run = [&](Index, const Extents& start, const Extents& size) {
    const View to = view_of(take, Copy::kTo).at(start);
    const View resident_rows = numbers.read(rows.at(start), size);
    for (Extents first = {0, 0, start[kM], 0, 0}; first[kInnerBatch] < take.source_groups;
         first[kInnerBatch] += block[kInnerBatch]) {
      const Index groups = lesser(block[kInnerBatch], take.source_groups - first[kInnerBatch]);
      record(device, take_dispatch(from.at(first), resident_rows, to, size, first[kInnerBatch],
                                   groups, gpu));
    }
  };
  for_each_block(device, take.batch_count(), extents_of(take, 0), block, run);
}

}  // namespace tilegemm::vulkan
