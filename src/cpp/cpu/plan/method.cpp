#include "cpu/plan/method.hpp"

#include <limits>

#include "cpu/plan/cost.hpp"

namespace tilegemm::cpu {
namespace {

// For precision="fast", when `a` is Q8_0 with its blocks along K.
const Kernel* scaled_kernel(const Problem& problem, const Machine& machine) {
  const Matrix& a = problem.matrices[kA];
  if (!problem.allows_shortcuts || problem.accumulator != DType::F32 || a.scales == nullptr ||
      !a.rows_contiguous() || problem.k < kScaleBlock || problem.has_packed_b()) {
    return nullptr;
  }
  const Kernel* in_quads = machine.vector_kernels[static_cast<int>(Format::Q8x4)];
  return in_quads != nullptr ? in_quads : machine.vector_kernels[static_cast<int>(Format::Q8x2)];
}

// Whether the kernel could read rows of this matrix where they lie.
bool is_readable(const Matrix& matrix, const Problem& problem, const Kernel& kernel) {
  const FormatInfo& format = kernel.info();
  if (format.group == 1) return matrix.holds_rows_of(problem.accumulator);
  return matrix.holds_rows_of(format.element) && problem.k % format.group == 0 &&
         kernel.depth_step == 1 && kernel.rebias == nullptr && !is_scaled(kernel.format);
}

bool streams_rows_of_b(const Problem& problem) {
  return problem.m <= problem.n ? problem.m <= kFewRows && !problem.matrices[kB].cols_contiguous()
                                : problem.n <= kFewRows && !problem.matrices[kA].rows_contiguous();
}

bool panels_suit(const Problem& problem, const Kernel& kernel) {
  return !problem.has_packed_b() || problem.b_panels.cols == kernel.tile_cols;
}

bool can_read_b_in_place(const Problem& problem, const Plan& plan) {
  if (is_complex(problem.accumulator) || !panels_suit(problem, *plan.kernel)) return false;
  const Matrix& b = problem.matrices[kB];
  if (plan.uses_dot_kernel) return is_readable(b.transposed(), problem, *plan.kernel);
  return plan.kernel->info().group == 1 && is_readable(b, problem, *plan.kernel);
}

// The reader that would spare the streamed operand its packing, or Plain if there is none.
Reader widening_reader(const Problem& problem, const Plan& plan) {
  const Matrix& streamed = problem.matrices[plan.uses_dot_kernel ? kA : kB];
  // With more rows, widening once costs less than widening for each tile.
  const bool is_worthwhile =
      plan.uses_dot_kernel || (problem.m <= kFewRows && panels_suit(problem, *plan.kernel));
  if (!is_worthwhile || problem.accumulator != DType::F32 ||
      !streamed.holds_rows_of(streamed.type)) {
    return Reader::Plain;
  }
  Plan candidate = plan;
  if (streamed.type == DType::F16) candidate.reader = Reader::F16;
  if (streamed.type == DType::BF16) candidate.reader = Reader::BF16;
  if (streamed.scales != nullptr && problem.k >= kScaleBlock) candidate.reader = Reader::Q8;
  return candidate.multiply() != nullptr ? candidate.reader : Reader::Plain;
}

}  // namespace

const Kernel* choose_kernel(const Problem& problem, const Machine& machine) {
  const DType a = problem.matrices[kA].type;
  const DType b = problem.matrices[kB].type;
  const auto best = [&](Format format) {
    // Matrix units work in whole tiles, and need both operands packed.
    const Kernel* matrix = machine.matrix_kernels[static_cast<int>(format)];
    const bool fills_tiles = lesser(problem.m, problem.n) >= 16 && problem.k >= 32;
    return matrix != nullptr && fills_tiles ? matrix
                                            : machine.vector_kernels[static_cast<int>(format)];
  };
  const auto fits_int16 = [](DType type) { return size_of(type) == 1 || type == DType::I16; };

  const Kernel* grouped = nullptr;
  switch (problem.multiplies_bytes() ? DType::I32 : problem.accumulator) {
    case DType::I32:
      if (size_of(a) == 1 && size_of(b) == 1) grouped = best(Format::I8x4);
      if (grouped == nullptr && fits_int16(a) && fits_int16(b)) grouped = best(Format::I16x2);
      return grouped != nullptr ? grouped : best(Format::I32);
    case DType::I64: return best(Format::I64);
    case DType::F32:
      if (a == DType::BF16 && b == DType::BF16) grouped = best(Format::BF16x2);
      // With a few rows, the float32 kernels are done with `b` before it could be packed in pairs.
      if (grouped != nullptr && grouped->depth_step == 1 && streams_rows_of_b(problem)) {
        grouped = nullptr;
      }
      return grouped != nullptr ? grouped : best(Format::F32);
    case DType::C64: return best(Format::F32);
    default: return best(Format::F64);
  }
}

Plan sketch(const Problem& problem, const Kernel* kernel, bool uses_dot_kernel) {
  Plan plan{.kernel = kernel, .uses_dot_kernel = uses_dot_kernel};
  plan.packs_a = !is_readable(problem.matrices[kA], problem, *kernel);
  plan.packs_b = !can_read_b_in_place(problem, plan);
  if (bool& packs_streamed = uses_dot_kernel ? plan.packs_a : plan.packs_b; packs_streamed) {
    plan.reader = widening_reader(problem, plan);
    packs_streamed = plan.reader == Reader::Plain;
  }
  const Matrix& out = problem.matrices[kOut];
  plan.widens_sums = problem.multiplies_bytes() && problem.accumulator != DType::I32;
  plan.needs_range_guard =
      kernel->format == Format::BF16x2 ||
      (is_scaled(kernel->format) && problem.matrices[kA].scales->type == DType::F32);
  plan.out_can_hold_sums = same_bits(problem.result, problem.accumulator) &&
                           out.holds_rows_of(problem.accumulator) && !problem.out_is_c() &&
                           !plan.widens_sums;
  plan.writes_out_directly = plan.out_can_hold_sums && problem.epilogue.is_identity();
  return plan;
}

Plan cheapest_sketch(Problem& problem, const Machine& machine, const Kernel* kernel) {
  constexpr Index kMaxDotCols = 16;
  Plan best;
  double least = std::numeric_limits<double>::infinity();
  for (const bool transposed : {false, true}) {
    const auto consider = [&](const Plan& plan) {
      if (const double cycles = item_cycles(problem, plan); cycles < least) {
        least = cycles;
        best = plan;
        best.transposed = transposed;
      }
    };
    consider(sketch(problem, kernel, false));
    if (kernel->dot.front() != nullptr && problem.n <= kMaxDotCols) {
      consider(sketch(problem, kernel, true));
    }
    if (const Kernel* scaled = scaled_kernel(problem, machine)) {
      consider(sketch(problem, scaled, false));
    }
    problem.transpose();
  }
  if (best.transposed) problem.transpose();
  return best;
}

}  // namespace tilegemm::cpu
