// The first step of planning: which kernel and loop, which way round, and what is packed.
#include <algorithm>

#include "cpu/plan/plan.hpp"
#include "cpu/plan/tiny.hpp"

namespace tilegemm::cpu {
namespace {

bool contains(TypeSet set, DType type) { return (set & set_of(type)) != 0; }

bool accepts(const Kernel& kernel, const Problem& problem, const Profile& profile) {
  const Accepts& wanted = kernel.accepts;
  const Matrix& a = problem.matrices[kA];
  const Matrix& b = problem.matrices[kB];
  if (!contains(wanted.a, a.type) || !contains(wanted.b, b.type)) return false;
  if (lesser(problem.m, problem.n) < wanted.least_side || problem.k < wanted.least_depth)
    return false;
  if (wanted.needs_rows_to_repack && lesser(problem.m, problem.n) <= profile.few_rows) {
    return problem.m <= problem.n ? b.cols_contiguous() : a.rows_contiguous();
  }
  return !wanted.is_for_weights() ||
         (problem.m >= wanted.least_rows && problem.m <= wanted.most_rows);
}

DType kernel_sum_type(const Problem& problem) {
  const DType sum = problem.chunk_sum_type();
  // float64 holds a chunk of 16-bit products exactly, and multiplies far faster than int64.
  const bool has_short_integers = sum == DType::I64 && size_of(problem.matrices[kA].type) <= 2 &&
                                  size_of(problem.matrices[kB].type) <= 2;
  return has_short_integers ? DType::F64 : sum;
}

DType total_type(const Problem& problem, DType chunk_sum) {
  if (chunk_sum == problem.accumulator) return chunk_sum;
  constexpr Index kLongestExactFloat64Sum = Index{1} << (53 - 32);
  const bool holds_total = chunk_sum == DType::I32 ? problem.whole_sums_fit_int32()
                                                   : problem.k <= kLongestExactFloat64Sum;
  return holds_total ? chunk_sum : DType::I64;
}

enum class Wanted : std::uint8_t { Outer, Dot, Strided, Weights };

const Kernel* first_kernel(const Problem& problem, Kernels kernels, const Profile& profile,
                           Wanted wanted) {
  const DType sum = kernel_sum_type(problem);
  const auto found = std::ranges::find_if(kernels, [&](const Kernel* kernel) {
    return kernel->sum == sum && kernel->accepts.is_for_weights() == (wanted == Wanted::Weights) &&
           (!kernel->accepts.is_shortcut || problem.allows_shortcuts) &&
           (wanted != Wanted::Dot || !kernel->dot.empty()) &&
           (wanted != Wanted::Strided || kernel->strided != nullptr) &&
           accepts(*kernel, problem, profile);
  });
  return found != kernels.end() ? *found : nullptr;
}

// Whether the loop can read an operand where it lies.
bool reads_unpacked(const Problem& problem, const Method& method, const Loop& loop, Role role) {
  const Matrix& matrix = problem.matrices[role];
  if (!contains((role == kA ? loop.a : loop.b).unpacked_types, matrix.type) || matrix.swapped) {
    return false;
  }
  // A `dot` loop can take each panel of `a` as a chunk of its own.
  if (role == kA && problem.has_packed_a()) return method.is_dot && method.kernel->group == 1;
  if (&loop == method.kernel->strided || has_blocks(matrix.type)) return true;
  if (role == kB && !method.is_dot) {
    return matrix.rows_contiguous() &&
           (!problem.has_packed_b() || problem.b_panels.cols == method.kernel->panel_width());
  }
  const Index unit = method.kernel->group;
  return (role == kA ? matrix.rows_contiguous() : matrix.cols_contiguous()) &&
         (unit == 1 || problem.k % unit == 0);
}

Method method_with(const Problem& problem, const Profile& profile, const Kernel& kernel,
                   Wanted wanted) {
  const bool is_dot = wanted == Wanted::Dot || wanted == Wanted::Strided;
  std::span<const Loop> loops = is_dot ? kernel.dot : kernel.outer;
  if (wanted == Wanted::Strided) loops = {kernel.strided, 1};
  Method method{.kernel = &kernel, .loop = loops.data(), .is_dot = is_dot};
  method.is_lone_tile = is_lone_tile(kernel, problem.m, problem.n);
  method.packs_a = !reads_unpacked(problem, method, loops[0], kA);
  method.packs_b = !reads_unpacked(problem, method, loops[0], kB);
  // With more rows, widening `b` once costs less than widening it for each tile.
  if (bool& packs_streamed = is_dot ? method.packs_a : method.packs_b;
      packs_streamed && (is_dot || problem.m <= profile.few_rows)) {
    for (const Loop& widening : loops.subspan(1)) {
      if (!reads_unpacked(problem, method, widening, is_dot ? kA : kB)) continue;
      method.loop = &widening;
      packs_streamed = false;
    }
  }
  method.needs_range_guard = kernel.flushes_subnormals;
  method.total_type = total_type(problem, kernel.sum);
  method.out_can_hold_sums =
      kernel.sum == problem.accumulator && same_bits(problem.result, kernel.sum) &&
      problem.matrices[kOut].holds_rows_of(kernel.sum) && !problem.out_is_c();
  method.writes_out_directly = method.out_can_hold_sums && problem.leaves_sums_alone();
  return method;
}

// Whether `b` is neighbouring rows of quantised weights, and enough of them to fill some lanes.
bool suits_weights_kernels(const Problem& problem) {
  const Matrix& b = problem.matrices[kB];
  return has_blocks(b.type) && !b.weights->has_huge_scales && b.cols_contiguous() &&
         (problem.n == 1 || b.col_stride == kRowPitch) && problem.k > 0 &&
         (problem.n >= kGroupRows / 2 || problem.m < kGroupRows / 2);
}

// Null, with the problem as it was, if its operands must be packed like any others.
const Kernel* weights_kernel_for(Problem& problem, Kernels kernels, const Profile& profile) {
  if (problem.depth_unit() == 1 || problem.has_packed_a() || problem.has_packed_b()) return nullptr;
  const bool transposes = has_blocks(problem.matrices[kA].type);
  if (transposes) problem.transpose();
  const Kernel* kernel = suits_weights_kernels(problem)
                             ? first_kernel(problem, kernels, profile, Wanted::Weights)
                             : nullptr;
  if (kernel == nullptr && transposes) problem.transpose();
  return kernel;
}

}  // namespace

Plan choose_method(Problem& problem, Kernels kernels, const Profile& profile) {
  if (const Kernel* kernel = weights_kernel_for(problem, kernels, profile)) {
    Plan plan{method_with(problem, profile, *kernel, Wanted::Weights)};
    estimate_cycles(problem, profile, plan);
    return plan;
  }
  if (problem.keeps_rows_apart) {
    // So the choice cannot be left to costs, which depend on the rows.
    const bool is_narrow = problem.n <= profile.most_strided_cols && !problem.has_packed_b() &&
                           problem.k >= 32 &&
                           first_kernel(problem, kernels, profile, Wanted::Dot) != nullptr;
    const Wanted wanted = is_narrow ? Wanted::Dot : Wanted::Outer;
    Plan plan{
        method_with(problem, profile, *first_kernel(problem, kernels, profile, wanted), wanted)};
    plan.is_lone_tile = false;
    estimate_cycles(problem, profile, plan);
    return plan;
  }
  const Kernel& exact = *first_kernel(problem, kernels, profile, Wanted::Outer);
  const auto& matrices = problem.matrices;
  const bool is_plain =
      problem.batch_rank == 0 && !problem.has_packed_a() && !problem.has_packed_b();
  const Loop* tiny =
      is_plain && problem.leaves_sums_alone() && problem.result == problem.accumulator
          ? tiny_loop(exact,
                      {problem.m, problem.n, problem.k, matrices[kA], matrices[kB], matrices[kOut]})
          : nullptr;
  Plan best{tiny != nullptr ? Method{.kernel = &exact,
                                     .loop = tiny,
                                     .is_dot = tiny != exact.outer.data(),
                                     .is_lone_tile = is_lone_tile(exact, problem.m, problem.n),
                                     .writes_out_directly = true}
                            : method_with(problem, profile, exact, Wanted::Outer)};

  constexpr Index kTinySide = 32;
  const bool has_tiny_sides =
      problem.batch_rank == 0 && (problem.m | problem.n | problem.k) < kTinySide;
  if (tiny != nullptr || (has_tiny_sides && best.needs_no_scratch())) {
    best.path = Path::Small;
    best.chunk_depth = best.slice_depth = problem.k;
    best.block_rows = best.strip_rows = problem.m;
    best.block_cols = problem.n;
    return best;
  }

  estimate_cycles(problem, profile, best);
  if (problem.has_packed_b()) return best;
  const auto improves = [&](Wanted wanted) {
    const Kernel* kernel = first_kernel(problem, kernels, profile, wanted);
    if (kernel == nullptr) return false;
    Method method = method_with(problem, profile, *kernel, wanted);
    if (wanted == Wanted::Strided && (method.packs_a || method.packs_b)) return false;
    estimate_cycles(problem, profile, method);
    if (method.cycles() >= best.cycles()) return false;
    static_cast<Method&>(best) = method;
    return true;
  };
  const auto another_loop_improves = [&] {
    const bool by_dot = problem.n <= profile.most_dot_cols && improves(Wanted::Dot);
    const bool by_strided = problem.n <= profile.most_strided_cols && improves(Wanted::Strided);
    return by_dot || by_strided;
  };
  another_loop_improves();
  if (problem.has_packed_a()) return best;
  problem.transpose();
  const bool by_outer = improves(Wanted::Outer);
  if (!another_loop_improves() && !by_outer) problem.transpose();
  return best;
}

}  // namespace tilegemm::cpu
