// How a product is carried out on the CPU, and the steps that decide it. Sizes count elements.
#pragma once

#include <optional>

#include "cpu/kernels/kernel.hpp"
#include "cpu/plan/profile.hpp"

namespace tilegemm::cpu {

enum class Path : std::uint8_t {
  Small,    // One kernel call for each product, on the operands as they lie.
  Blocked,  // Blocks of `b` sit in cache while the rows of `a` pass over them.
  Stream,   // Few rows: `b` is read once, a few whole rows at a time.
  Dot,      // Few columns: `a` is read once, with vectors along K.
  Across,   // Many tiny products: vectors run across the batch.
  Weights,  // Quantised weights are unpacked as they are read, a panel at a time.
};

// The first step's choice: which loop, which way round, and which operands it needs packed.
struct Method {
  const Kernel* kernel = nullptr;
  const Loop* loop = nullptr;
  bool is_dot = false;
  bool is_lone_tile = false;  // One row of the result, in one vector, is all of it.
  bool packs_a = false;
  bool packs_b = false;
  bool needs_range_guard = false;
  // The type in which chunks and slices are added up: the accumulator, unless a sum of narrow
  // integers can stay exact in another until the epilogue.
  DType total_type = DType::F32;
  bool out_can_hold_sums = false;
  bool writes_out_directly = false;  // It holds them, and they need no epilogue.

  // Rough counts for one product of the batch, on one core.
  double arithmetic_cycles = 0;
  double a_packing_cycles = 0;
  double b_packing_cycles = 0;
  double finishing_cycles = 0;

  [[nodiscard]] double cycles() const {
    return arithmetic_cycles + (packs_a ? a_packing_cycles : 0) + (packs_b ? b_packing_cycles : 0) +
           finishing_cycles;
  }

  [[nodiscard]] bool is_strided() const { return loop != nullptr && loop == kernel->strided; }

  [[nodiscard]] bool walks_weights() const { return kernel->accepts.is_for_weights() && !packs_b; }

  [[nodiscard]] bool walks_panels(const Problem& problem) const {
    return problem.has_packed_a() && !packs_a;
  }

  // Null if the loop reads the operand just as it lies.
  [[nodiscard]] const Packer* packer(Role role) const {
    const Input& input = role == kA ? loop->a : loop->b;
    return (role == kA ? packs_a : packs_b) ? input.packer : nullptr;
  }

  [[nodiscard]] bool needs_no_scratch() const {
    return packer(kA) == nullptr && packer(kB) == nullptr && writes_out_directly &&
           !needs_range_guard;
  }
};

struct Plan : Method {
  // The second step, blocking, fixes the order of each sum, so it never sees the thread count. A
  // slice of K is summed one chunk at a time; then the slices are added up in order.
  Path path = Path::Blocked;
  bool prefetches_b = false;  // The kernel fetches the next chunk as it multiplies.
  bool prefetches_out = false;
  bool mirrors = false;  // Only sums on and above the diagonal are wanted; the rest are copies.
  // `kC` or `kBias`, if that is all of the epilogue and the kernel adds it as it stores.
  std::optional<Role> kernel_addend;
  Index chunk_depth = 0;
  Index slice_depth = 0;
  Index slices = 1;
  Index strip_rows = 0;  // Rows of `a` packed, multiplied and finished at a time.

  // The third step, partition, changes no bit of the result. A task is one slice of one block of
  // the result, for a run of the batch. Blocking leaves `block_cols` at the most that the caches
  // allow.
  Index block_rows = 0;
  Index block_cols = 0;
  Index block_items = 1;
  Index shared_rows = 0;  // Rows that an idle thread takes from a busy one at a time; 0 for none.
  int threads = 1;
  double total_cycles = 0;

  // Whether sums wait in scratch memory, for the next chunk of K or for the epilogue.
  [[nodiscard]] bool keeps_sums(Index k) const { return k > chunk_depth || !kernel_finishes(); }
  [[nodiscard]] bool kernel_finishes() const {
    return writes_out_directly || kernel_addend.has_value();
  }
};

using Kernels = std::span<const Kernel* const>;

// The first step gives a whole plan, on the Small path, if the product is too tiny to repay more.
Plan choose_method(Problem& problem, Kernels kernels, const Profile& profile);
void estimate_cycles(const Problem& problem, const Profile& profile, Method& method);
// For the whole batch, with the time that memory takes.
double total_cycles(const Problem& problem, const Profile& profile, const Method& method);
// Turns the plan into a whole one on the Across path, if that would be quicker.
bool try_across_path(Problem& problem, Kernels kernels, const Profile& profile, int max_threads,
                     Plan& plan);
void choose_blocking(const Problem& problem, const Profile& profile, Plan& plan);
void partition(const Problem& problem, const Profile& profile, int max_threads, Plan& plan);

// Depends on nothing but its arguments. It may transpose `problem`, which must not be empty.
inline Plan make_plan(Problem& problem, Kernels kernels, const Profile& profile, int max_threads) {
  Plan plan = choose_method(problem, kernels, profile);
  if (plan.path != Path::Small && !try_across_path(problem, kernels, profile, max_threads, plan)) {
    choose_blocking(problem, profile, plan);
    partition(problem, profile, max_threads, plan);
  }
  return plan;
}

}  // namespace tilegemm::cpu
