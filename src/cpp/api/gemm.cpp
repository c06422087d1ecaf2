// A product: where it runs, and what has to be copied before and after.
#include "api/api.hpp"
#include "api/rules.hpp"
#include "core/errors.hpp"
#include "cpu/backend.hpp"
#include "vulkan/backend.hpp"

namespace tilegemm::api {
namespace {

// The GPU that holds the call's device arrays, or kCpu if it has none.
int home_of(const Call& call) {
  int home = kCpu;
  for (const Role role : kRoles) {
    const Array& array = call.array(role);
    if (array.memory != nullptr) join_home(home, array, argument_name(role, false).c_str());
  }
  return home;
}

void require_values_fit(const Array& input, DType accumulator, Role role) {
  if (is_floating(input.type) != is_floating(accumulator) || holds(accumulator, input.type)) return;
  Array distinct = distinct_part(input);
  const auto downloaded = input.device() != kCpu ? move_to_dense_copy(distinct) : nullptr;
  Copy values;
  normalise(distinct, distinct, values);
  if (cpu::values_fit(values, accumulator)) return;
  throw TypeError(argument_name(role, false) + " holds a value that does not fit " +
                  name_of(accumulator) +
                  ", the type of this product's sums; a wider dtype widens them");
}

void require_inputs_fit(const Call& call) {
  const Epilogue& epilogue = call.epilogue;
  if (epilogue.inputs == 0) return;
  for (const Role role : kEpilogueInputs) {
    if (epilogue.reads(role)) require_values_fit(call.array(role), epilogue.accumulator, role);
  }
}

int choose_device(const Call& call) {
  if (call.device != kFastestDevice) return call.device;
  if (call.a.panels.cols != 0 || call.b.panels.cols != 0) return kCpu;
  Problem problem;
  normalise(call, problem);
  return problem.is_empty() ? kCpu : vulkan::faster_device(problem, cpu::estimate_seconds(problem));
}

// Only the CPU reads panels, and only those of one operand.
bool needs_unpacking(const Call& call, Role role, int device) {
  return call.array(role).panels.cols != 0 &&
         (device != kCpu || (role == kA && call.b.panels.cols != 0));
}

// A shader rounds only once, so a second cast on the way to `out` is a copy of its own. A float32
// result of float32 sums has not been rounded yet.
bool needs_temporary(const Call& call, int device) {
  const Epilogue& epilogue = call.epilogue;
  const bool only_narrows = epilogue.accumulator == DType::F32 && epilogue.result == DType::F32 &&
                            (call.out.type == DType::F16 || call.out.type == DType::BF16);
  return call.has_out && (out_may_clobber_input(call) ||
                          (device != kCpu && call.out.type != epilogue.result && !only_narrows));
}

void run(const Call& call, int device) {
  Problem problem;
  normalise(call, problem);
  if (problem.is_empty()) return;
  if (device == kCpu) {
    cpu::multiply(problem);
  } else if (vulkan::multiply(device, problem)) {
    call.out.device() == kCpu ? cpu::mirror(problem.mirror())
                              : vulkan::copy(device, problem.mirror());
  }
}

}  // namespace

void prepare(Call& call) {
  const int home = home_of(call);
  if (call.device == kWithTheArrays || (call.device == kFastestDevice && home != kCpu)) {
    call.device = home;
  } else if (home != kCpu && call.device != home) {
    throw ValueError("device is '" + name_of_device(call.device) + "' but an argument is on " +
                     name_of_device(home) + "; move it with to_device");
  }
  choose_types(call, check_product_shape(call));
  check_epilogue(call);
  if (call.has_out) {
    call.result_device = call.out.device();
  } else {
    call.result_device = std::max(call.a.device(), call.b.device());
    call.out.type = call.epilogue.result;
    call.result_bytes = call.out.make_dense();
  }
}

bool is_brief(const Call& call) {
  constexpr double kMostOperations = 100'000;
  const Index k = call.a.shape[call.a.ndim - (call.trans_a && call.a.ndim > 1 ? 2 : 1)];
  return call.device == kCpu && as_double(call.out.size()) * as_double(k + 8) < kMostOperations;
}

void gemm(Call& call) {
  require_inputs_fit(call);
  const int device = choose_device(call);
  const auto a = needs_unpacking(call, kA, device) ? move_to_dense_copy(call.a) : nullptr;
  const auto b = needs_unpacking(call, kB, device) ? move_to_dense_copy(call.b) : nullptr;
  if (!needs_temporary(call, device)) {
    run(call, device);
    return;
  }
  const Array out = call.out;
  call.out.type = call.epilogue.result;
  const auto temporary = allocate(call.out, call.result_device);
  run(call, device);
  copy(call.out, out);
}

Explanation explain(Call& call) {
  require_inputs_fit(call);
  const int device = choose_device(call);
  std::vector<std::string> copies;
  const auto imagine_copy = [&](Array& array, const char* description) {
    array.make_dense();
    array.address = 0;
    array.swapped = false;
    array.panels = {};
    copies.emplace_back(description);
  };
  if (needs_temporary(call, device)) {
    call.out.type = call.epilogue.result;
    imagine_copy(call.out, "out: filled from a temporary");
  }
  if (needs_unpacking(call, kA, device)) imagine_copy(call.a, "a: unpacked whole");
  if (needs_unpacking(call, kB, device)) imagine_copy(call.b, "b: unpacked whole");
  DeviceMemory unallocated{call.result_device};
  if (call.result_device != kCpu) call.out.memory = &unallocated;
  Problem problem;
  normalise(call, problem);
  Explanation explanation = problem.is_empty() ? Explanation{"empty", {0, 0, 0}, {0, 0, 0}}
                            : device == kCpu   ? cpu::explain(problem)
                                               : vulkan::explain(device, problem);
  explanation.device = name_of_device(device);
  explanation.copies.insert(explanation.copies.end(), copies.begin(), copies.end());
  return explanation;
}

void apply_epilogue(const Call& call) {
  require_inputs_fit(call);
  Batch<kRoleCount> batch;
  normalise_epilogue(call, batch);
  cpu::apply_epilogue(batch, machine_epilogue(call, 0));
}

}  // namespace tilegemm::api
