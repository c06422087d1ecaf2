#include "vulkan/runtime/executor.hpp"

#include "core/interrupt.hpp"
#include "vulkan/runtime/dispatch.hpp"

namespace tilegemm::vulkan {
namespace {

constexpr Queue::Serial kSubmissionsAhead = 16;

class Executor {
 public:
  // All memory is taken first, so that running out of it leaves the result untouched.
  Executor(Device& device, const Problem& problem, const Plan& plan)
      : device_(device), problem_(problem), plan_(plan), extents_(extents_of(problem)) {
    for (const Role role : kRoles) {
      views_[role] = View::of(problem, role);
      if (!problem.uses(role) || !(views_[role].is_on_host() || plan.realigns[role])) continue;
      const Index bytes = views_[role].densified(plan.block).span(plan.block).size();
      staging_[role].buffer = device.pool.take(bytes);
      if (const Scales* scales = views_[role].scales) {
        scales_buffer_ = device.pool.take(bytes / kScaleBlock * size_of(scales->type));
        staged_scales_ = {.type = scales->type, .memory = scales_buffer_.get()};
      }
    }
    if (plan.needs_partial_sums(problem.k)) {
      partial_sums_ =
          device.pool.take(plan.slices * quads_in(plan.block) * 4 * size_of(problem.accumulator));
    }
  }

  void run() {
    const Index inner_items = extents_[kOuterBatch] * extents_[kInnerBatch];
    for (Index item = 0; item < problem_.batch_count(); item += inner_items) {
      if (item > 0) {
        for (const Role role : kRoles) views_[role] = View::of(problem_, role, item);
      }
      Extents start{};
      do {
        run_block(start);
      } while (advance(start));
    }
  }

 private:
  struct Staging {
    std::shared_ptr<Buffer> buffer;
    // What the buffer holds.
    Index source_address = 0;
    Extents size{};
  };

  // M moves fastest, so that a staged block of `b` serves every block of `a`.
  bool advance(Extents& start) const {
    for (const Axis axis : {kM, kN, kInnerBatch, kOuterBatch}) {
      start[axis] += plan_.block[axis];
      if (start[axis] < extents_[axis]) return true;
      start[axis] = 0;
    }
    return false;
  }

  [[nodiscard]] Extents size_at(const Extents& start) const {
    Extents size;
    for (const Axis axis : kAxes) {
      size[axis] = lesser(plan_.block[axis], extents_[axis] - start[axis]);
    }
    return size;
  }

  View on_device(Role role, const Extents& start) {
    const View view = views_[role].at(start);
    Staging& staging = staging_[role];
    if (!staging.buffer) return view;
    Extents size = size_at(start);
    for (const Axis axis : kAxes) size[axis] = view.strides[axis] == 0 ? 1 : size[axis];
    View staged = view.densified(size);
    staged.memory = staging.buffer.get();
    if (view.scales != nullptr) staged.scales = &staged_scales_;
    if (role != kOut && (staging.source_address != view.address || staging.size != size)) {
      if (view.is_on_host()) {
        upload(view, size, *staging.buffer);
      } else {
        record_copy(device_, view, staged, size);
      }
    }
    staging.source_address = view.address;
    staging.size = size;
    return staged;
  }

  void upload(const View& view, const Extents& size, const Buffer& buffer) {
    device_.transfers.upload(view, size, buffer);
    if (view.scales == nullptr) return;
    const auto [plane, plane_size] = view.scale_plane(size);
    device_.transfers.upload(plane, plane_size, *scales_buffer_);
  }

  void run_block(Extents start) {
    const Extents size = size_at(start);
    Dispatch dispatch{problem_, plan_, size, {}, partial_sums_.get(), false, false};
    for (const Role role : {kC, kBias, kOut}) dispatch.views[role] = on_device(role, start);

    for (; start[kK] < problem_.k; start[kK] += plan_.block[kK]) {
      const View a = on_device(kA, start);
      const View b = on_device(kB, start);
      const Index depth = size_at(start)[kK];
      for (Extents within{}; within[kK] < depth; within[kK] += plan_.dispatch_depth()) {
        const Index k = start[kK] + within[kK];
        dispatch.views[kA] = a.at(within);
        dispatch.views[kB] = b.at(within);
        dispatch.size[kK] = lesser(plan_.dispatch_depth(), depth - within[kK]);
        dispatch.adds_partial_sums = k > 0;
        dispatch.finishes = plan_.slices == 1 && k + dispatch.size[kK] == problem_.k;
        record(device_, dispatch);
        poller_.poll();
        // A call that waits for its result gains nothing by running far ahead, and an interrupt
        // would leave all that work in the way of the next call.
        if (views_[kOut].is_on_host()) device_.queue.wait_for_all_but(kSubmissionsAhead);
      }
    }
    if (!dispatch.finishes) {
      dispatch.size[kK] = problem_.k == 0 ? 0 : plan_.slices;
      record(device_, {problem_, kFinishPlan, dispatch.size, dispatch.views, partial_sums_.get(),
                       false, true});
    }
    if (const Staging& out = staging_[kOut]; out.buffer) {
      device_.transfers.download(*out.buffer, views_[kOut].at(start), out.size);
    }
  }

  Device& device_;
  const Problem& problem_;
  const Plan& plan_;
  Extents extents_;
  std::array<View, kRoleCount> views_;
  std::array<Staging, kRoleCount> staging_;
  std::shared_ptr<Buffer> partial_sums_;
  std::shared_ptr<Buffer> scales_buffer_;
  Scales staged_scales_;
  InterruptPoller poller_;
};

}  // namespace

void execute(Device& device, const Problem& problem, const Plan& plan) {
  try {
    Executor(device, problem, plan).run();
    device.transfers.finish_downloads();
  } catch (...) {
    device.transfers.abandon_downloads();
    throw;
  }
  device.queue.submit_if_due();
}

}  // namespace tilegemm::vulkan
