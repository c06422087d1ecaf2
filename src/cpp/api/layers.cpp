// A layer's step: where it runs, and what has to be copied before and after.
#include "api/layers.hpp"

#include "api/api.hpp"
#include "api/rules.hpp"
#include "cpu/backend.hpp"
#include "vulkan/backend.hpp"

namespace tilegemm::api {
namespace {

// Each row of the first input is read whole before its row of `out` is written.
bool out_may_clobber_input(const LayerCall& call) {
  return std::ranges::any_of(kLayerInputs, [&](Role role) {
    const Array& input = call.inputs[role];
    return call.has(role) && may_overlap(call.out, input) &&
           (role != kA || !same_elements(call.out, input));
  });
}

// On a GPU, a shader must be able to bind a whole row of the array.
bool is_within_reach(const Array& array, int device) {
  if (array.device() != device) return false;
  if (device == kCpu || array.ndim == 0) return true;
  const int last = array.ndim - 1;
  const Index step = std::abs(array.strides[last]);
  return step <= size_of(array.type) || array.shape[last] * step <= vulkan::longest_row(device);
}

void run_in_place(const LayerCall& call) {
  if (call.row_operation) {
    RowWork work;
    normalise(call, work);
    call.device == kCpu ? cpu::transform_rows(work) : vulkan::transform_rows(call.device, work);
  } else if (call.inputs[kKeys].size() == 0) {
    const float zero = 0;
    copy({.address = reinterpret_cast<Index>(&zero)}, call.out);
  } else {
    Attention attention;
    normalise(call, attention);
    call.device == kCpu ? cpu::attend(attention) : vulkan::attend(call.device, attention);
  }
}

}  // namespace

void prepare(LayerCall& call) {
  for (const Role role : kLayerInputs) {
    if (call.has(role)) join_home(call.device, call.inputs[role], call.names[role]);
  }
  if (call.has_out) {
    join_home(call.device, call.out, "out");
    Array result;
    check_inputs(call, result);
    check_out(call.out, result);
  } else {
    check_inputs(call, call.out);
    call.result_bytes = call.out.make_dense();
  }
}

bool is_brief(const LayerCall& call) {
  constexpr Index kMostElements = 8192;
  return call.device == kCpu && call.row_operation && call.out.size() <= kMostElements;
}

void run(LayerCall& call) {
  if (call.out.size() == 0) return;
  std::array<std::shared_ptr<void>, kLayerInputs.size()> copies;
  for (const Role role : kLayerInputs) {
    if (call.has(role) && !is_within_reach(call.inputs[role], call.device)) {
      copies[role] = move_to_compact_copy(call.inputs[role], call.device);
    }
  }
  if (!call.has_out || (is_within_reach(call.out, call.device) && !out_may_clobber_input(call))) {
    run_in_place(call);
    return;
  }
  const Array out = call.out;
  const auto temporary = allocate(call.out, call.device);
  run_in_place(call);
  copy(call.out, out);
}

}  // namespace tilegemm::api
