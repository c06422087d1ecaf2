// Some kernels are right only for values of ordinary size. The guard looks at each piece of the
// operands while it is still in cache, and stops the product so that another kernel can redo it.
//
// The whole product is redone, because the blocks depend on the thread count and the bits must not.
#pragma once

#include <atomic>
#include <exception>

#include "cpu/plan/plan.hpp"

namespace tilegemm::cpu {

struct OutOfKernelRange : std::exception {};

// Its checks throw OutOfKernelRange, and may be made on any thread.
class RangeGuard {
 public:
  RangeGuard(const Problem& problem, const Plan& plan)
      : plan_(plan), trusts_large_sums_(problem.n <= 32 && problem.k >= 128) {}

  // Each row of `a` is visited for every block of columns. `has_sums` says whether the kernel has
  // already run on the call.
  void check_a(const KernelCall& call, bool is_first_visit, bool has_sums);
  void check_b(const KernelCall& call);

 private:
  void check_bfloat16(Role role, const std::byte* data, Index stride, Index lines, Index lanes);

  const Plan& plan_;
  // With few columns, looking at the sums is far cheaper than reading `a` a second time.
  bool trusts_large_sums_;
  std::array<std::atomic<int>, 2> least_exponents_{255, 255};
};

}  // namespace tilegemm::cpu
