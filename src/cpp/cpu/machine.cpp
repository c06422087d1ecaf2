#include "cpu/machine.hpp"

#include <algorithm>

#include "core/errors.hpp"

namespace tilegemm::cpu {

// One for each source file in arch/. CMakeLists.txt has their compiler flags.
extern const KernelSet kGenericSet, kNeonSet, kNeonDotSet, kNeonI8mmSet, kNeonBf16Set, kAvx2Set,
    kAvx2VnniSet, kAvx512Set, kAvx512VnniSet, kAvx512Bf16Set, kAmxSet;

namespace {

struct Row {
  const char* instruction_set;
  unsigned needs;
  const KernelSet* set;
};

// The kernels of later rows are preferred. Rows that share a name are capped together.
constexpr Row kRows[]{
    {"generic", 0, &kGenericSet},
#ifdef __x86_64__
    {"avx2", kHasAvx2, &kAvx2Set},
    {"avx2_vnni", kHasAvx2Vnni, &kAvx2VnniSet},
    {"avx512", kHasAvx512, &kAvx512Set},
    {"avx512", kHasAvx512Vnni, &kAvx512VnniSet},
    {"avx512", kHasFastAvx512Bf16, &kAvx512Bf16Set},
    {"amx", kHasAmx, &kAmxSet},
#elif defined(__aarch64__)
    {"neon", 0, &kNeonSet},
    {"neon_dot", kHasNeonDot, &kNeonDotSet},
    {"neon_bf16", kHasNeonBf16, &kNeonBf16Set},
    {"neon_i8mm", kHasNeonDot | kHasNeonI8mm, &kNeonI8mmSet},
#endif
};

bool can_run(const Row& row) {
  if ((host().features & row.needs) != row.needs) return false;
  return row.needs != kHasAmx || request_amx();
}

Machine assemble(const std::string& cap) {
  Machine assembled;
  for (const Row& row : kRows) {
    const bool cap_reached =
        assembled.instruction_set != nullptr && cap == assembled.instruction_set;
    if (cap_reached && cap != row.instruction_set) break;
    if (!can_run(row)) continue;
    assembled.instruction_set = row.instruction_set;
    if (row.set->functions != nullptr) vectors = row.set->functions;
    auto place = assembled.kernels.begin();
    for (const Kernel& kernel : row.set->kernels)
      place = assembled.kernels.insert(place, &kernel) + 1;
  }
  return assembled;
}

Machine selected;
std::string requested;
std::string refusal;

[[noreturn]] void reject_request() {
  std::string choices;
  for (const std::string& name : instruction_sets()) {
    choices += (choices.empty() ? "" : ", ") + name;
  }
  throw ValueError("TILEGEMM_CPU_KERNEL is '" + requested + "', but this CPU runs only " + choices);
}

}  // namespace

const Host& host() {
  static const Host kHost = describe_host();
  return kHost;
}

Profile& profile() {
  static Profile in_use = host().profile;
  return in_use;
}

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const Row& row : kRows) {
    if (can_run(row) && (names.empty() || names.back() != row.instruction_set)) {
      names.emplace_back(row.instruction_set);
    }
  }
  return names;
}

void select_instruction_set(const std::string& name) {
  requested = name;
  selected = assemble(name);
  if (!name.empty() && name != selected.instruction_set) selected = {};
}

void refuse_work(const std::string& reason) { refusal = reason; }

const Machine& machine() {
  if (!refusal.empty()) throw ValueError(refusal);
  if (selected.kernels.empty()) reject_request();
  return selected;
}

const Kernel& plain_kernel(DType element) {
  return **std::ranges::find_if(machine().kernels, [&](const Kernel* kernel) {
    return kernel->element == element && !kernel->accepts.is_for_weights();
  });
}

}  // namespace tilegemm::cpu
