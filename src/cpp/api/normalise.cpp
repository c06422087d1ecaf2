#include "api/normalise.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "api/overlap.hpp"
#include "core/errors.hpp"

namespace tilegemm {
namespace {

constexpr Array kAbsent{};

struct Axis {
  Index extent = 1;
  Index stride = 0;
};

// Counts axes from the last, as broadcasting does. One that is missing or has a single element
// repeats.
Axis axis_from_end(const Array& array, int back) {
  const int axis = array.ndim - 1 - back;
  if (axis < 0 || array.shape[axis] == 1) return {};
  return {array.shape[axis], array.strides[axis]};
}

// An operand's matrix axes: the one that is summed over, and the other, which a vector lacks.
struct OperandAxes {
  Axis summed;
  Axis kept;
};

OperandAxes operand_axes(const Array& operand, bool sums_last_axis) {
  const int summed = sums_last_axis || operand.ndim == 1 ? 0 : 1;
  return {axis_from_end(operand, summed), axis_from_end(operand, 1 - summed)};
}

Matrix matrix_of(const Array& array, Index row_stride, Index col_stride) {
  return {array.address, row_stride,   col_stride,  array.type,
          array.swapped, array.memory, array.scales};
}

std::string operands_text(const Call& call) {
  return "a has shape " + shape_text(call.a) + (call.trans_a ? " with trans_a" : "") +
         " and b has shape " + shape_text(call.b) + (call.trans_b ? " with trans_b" : "");
}

int matrix_rank(const Call& call) { return (call.a.ndim > 1 ? 1 : 0) + (call.b.ndim > 1 ? 1 : 0); }

void product_shape(const Call& call, Shape& shape) {
  if (call.a.ndim == 0 || call.b.ndim == 0) {
    throw ValueError("operands need at least one axis, but " + operands_text(call));
  }
  const OperandAxes a = operand_axes(call.a, !call.trans_a);
  const OperandAxes b = operand_axes(call.b, call.trans_b);
  if (a.summed.extent != b.summed.extent) {
    throw ValueError("the summed axes differ (" + std::to_string(a.summed.extent) + " and " +
                     std::to_string(b.summed.extent) + "): " + operands_text(call));
  }
  shape.ndim = 0;
  for (int back = std::max(call.a.ndim, call.b.ndim) - 1; back >= 2; --back) {
    const Index of_a = axis_from_end(call.a, back).extent;
    const Index of_b = axis_from_end(call.b, back).extent;
    if (of_a != of_b && of_a != 1 && of_b != 1) {
      throw ValueError("the batch axes do not broadcast: " + operands_text(call));
    }
    shape.extents[shape.ndim++] = of_a == 1 ? of_b : of_a;
  }
  if (call.a.ndim > 1) shape.extents[shape.ndim++] = a.kept.extent;
  if (call.b.ndim > 1) shape.extents[shape.ndim++] = b.kept.extent;
  if (call.trans_out && shape.ndim >= 2) {
    std::swap(shape.extents[shape.ndim - 1], shape.extents[shape.ndim - 2]);
  }
}

// Whether `from` broadcasts to `to` without stretching any of the last `fixed` axes.
bool broadcasts(int from_ndim, const Index* from, int to_ndim, const Index* to, int fixed) {
  if (from_ndim > to_ndim) return false;
  for (int back = 0; back < from_ndim; ++back) {
    const Index extent = from[from_ndim - 1 - back];
    if (extent != to[to_ndim - 1 - back] && (extent != 1 || back < fixed)) return false;
  }
  return true;
}

[[noreturn]] void reject_shape(const char* name, const Array& array, const char* rule,
                               const Shape& result) {
  throw ValueError(std::string(name) + " has shape " + shape_text(array) + " but must " + rule +
                   " " + shape_text(result.ndim, result.extents.data()));
}

// As in NumPy, the batch axes of the product broadcast to those of `out`.
void adopt_out_shape(const Call& call, Shape& result) {
  const Array& out = call.out;
  const int fixed = call.trans_out ? result.ndim : matrix_rank(call);
  const bool gains_a_transpose = call.trans_out && result.ndim < 2 && out.ndim != result.ndim;
  if (gains_a_transpose ||
      !broadcasts(result.ndim, result.extents.data(), out.ndim, out.shape, fixed)) {
    reject_shape("out", out, "have the result's shape,", result);
  }
  if (overlaps_itself(out)) {
    throw ValueError("out overlaps itself: shape " + shape_text(out) + " with strides " +
                     shape_text(out.ndim, out.strides));
  }
  result.ndim = out.ndim;
  std::copy_n(out.shape, out.ndim, result.extents.begin());
}

void check_epilogue(const Call& call, const Shape& result) {
  if (call.has_c) {
    if (!broadcasts(call.c.ndim, call.c.shape, result.ndim, result.extents.data(), 0)) {
      reject_shape("c", call.c, "broadcast to the result's shape,", result);
    }
    require_same_kind(call.c.type, call.types.accumulator, "c");
  }
  if (call.epilogue.has_bias) {
    if (call.bias.ndim != 1 ||
        !broadcasts(1, call.bias.shape, result.ndim, result.extents.data(), 1)) {
      reject_shape("bias", call.bias, "be 1-D and as long as the last axis of", result);
    }
    require_same_kind(call.bias.type, call.types.accumulator, "bias");
  }
  if (call.epilogue.activation != Activation::None && kind_of(call.types.result) != Kind::Real) {
    throw TypeError(std::string("activation needs a real floating result, not ") +
                    name_of(call.types.result));
  }
}

// A complex result with nothing complex in it is summed as a real one. That is a quarter of the
// work, and no infinity meets an imaginary zero.
DType accumulator_of(const Call& call, Index k) {
  const DType accumulator = machine_accumulator(call.types, k);
  const Epilogue& epilogue = call.epilogue;
  const bool has_complex_input = is_complex(call.a.type) || is_complex(call.b.type) ||
                                 is_complex(call.c.type) || is_complex(call.bias.type) ||
                                 !epilogue.alpha.is_real || !epilogue.beta.is_real;
  return has_complex_input ? accumulator : real_type(accumulator);
}

// Lays arrays that broadcast to `arrays[kOut]` out as a batch of matrices, with an empty K.
void normalise_elementwise(const std::array<const Array*, kRoleCount>& arrays, Problem& problem) {
  problem.batch_rank = 0;
  for (int back = arrays[kOut]->ndim - 1; back >= 0; --back) {
    BatchAxis axis{axis_from_end(*arrays[kOut], back).extent, {}};
    for (const Role role : kRoles) axis.strides[role] = axis_from_end(*arrays[role], back).stride;
    problem.add_batch_axis(axis);
  }
  // Merging first leaves the longest possible runs as the matrix axes.
  const auto take_inner_axis = [&problem] {
    return problem.batch_rank > 0 ? problem.batch[--problem.batch_rank] : BatchAxis{1, {}};
  };
  const BatchAxis cols = take_inner_axis();
  const BatchAxis rows = take_inner_axis();
  problem.m = rows.extent;
  problem.n = cols.extent;
  problem.k = 0;
  for (const Role role : kRoles) {
    Matrix& matrix = problem.matrices[role] =
        matrix_of(*arrays[role], rows.strides[role], cols.strides[role]);
    if (rows.extent == 1) matrix.row_stride = size_of(matrix.type);
    if (cols.extent == 1) matrix.col_stride = size_of(matrix.type);
  }
}

}  // namespace

void choose_types(Call& call, std::optional<DType> dtype) {
  std::optional<DType> out;
  if (call.has_out) out = call.out.type;
  // An activation works on real numbers, which a complex `out` then receives.
  if (out && call.epilogue.activation != Activation::None && !is_complex(call.a.type) &&
      !is_complex(call.b.type) && !dtype) {
    out = real_type(*out);
  }
  const Index k = operand_axes(call.a, !call.trans_a).summed.extent;
  call.types = product_types(call.a, call.b, k, dtype, out);
}

void check_call(const Call& call, Shape& result) {
  product_shape(call, result);
  if (call.has_out) adopt_out_shape(call, result);
  check_epilogue(call, result);
}

void normalise(const Call& call, Problem& problem) {
  const OperandAxes a = operand_axes(call.a, !call.trans_a);
  const OperandAxes b = operand_axes(call.b, call.trans_b);
  problem.m = a.kept.extent;
  problem.n = b.kept.extent;
  problem.k = a.summed.extent;
  problem.accumulator = accumulator_of(call, problem.k);
  problem.result = call.types.result;
  problem.epilogue = call.epilogue;
  problem.b_panels = call.b_panels;
  problem.allows_shortcuts = call.allows_shortcuts;

  // An axis of an array shaped like the result, counted as in the product before `trans_out`.
  const bool swaps = call.trans_out && call.out.ndim >= 2;
  const auto product_axis = [swaps](const Array& array, int back) {
    return axis_from_end(array, swaps && back < 2 ? 1 - back : back);
  };
  const int rank = matrix_rank(call);
  const auto like_result = [&](const Array& array) {
    return matrix_of(array, call.a.ndim > 1 ? product_axis(array, rank - 1).stride : 0,
                     call.b.ndim > 1 ? product_axis(array, 0).stride : 0);
  };
  const Array& c = call.epilogue.has_c ? call.c : kAbsent;
  const Array& bias = call.epilogue.has_bias ? call.bias : kAbsent;
  problem.matrices[kA] = matrix_of(call.a, a.kept.stride, a.summed.stride);
  problem.matrices[kB] = matrix_of(call.b, b.summed.stride, b.kept.stride);
  problem.matrices[kC] = like_result(c);
  problem.matrices[kBias] = like_result(bias);
  problem.matrices[kOut] = like_result(call.out);

  problem.batch_rank = 0;
  for (int back = call.out.ndim - rank - 1; back >= 0; --back) {
    const Axis out = product_axis(call.out, back + rank);
    problem.add_batch_axis(
        {out.extent,
         {axis_from_end(call.a, back + 2).stride, axis_from_end(call.b, back + 2).stride,
          product_axis(c, back + rank).stride, product_axis(bias, back + rank).stride,
          out.stride}});
  }
  problem.fold_batch();
  problem.settle_unit_axes();
}

void normalise_copy(const Array& from, const Array& to, Problem& problem) {
  if (!broadcasts(from.ndim, from.shape, to.ndim, to.shape, 0)) {
    throw ValueError("cannot assign an array of shape " + shape_text(from) + " to one of shape " +
                     shape_text(to));
  }
  require_same_kind(from.type, to.type, "assignment");
  normalise_elementwise({&kAbsent, &kAbsent, &from, &kAbsent, &to}, problem);
  problem.is_copy = problem.epilogue.has_c = true;
  problem.result = to.type;
  if (same_bits(from.type, to.type) && from.scales == nullptr) {
    problem.accumulator = DType::I32;  // Unused, so it may as well be one that every device has.
  } else if (is_floating(to.type)) {
    problem.accumulator = promote(to.type, DType::F32);
  } else {
    problem.accumulator = machine_accumulator({to.type, to.type}, 0);
  }
}

void normalise_epilogue(const Call& call, Problem& problem) {
  normalise_elementwise({&call.a, &kAbsent, &call.c, &call.bias, &call.out}, problem);
  problem.accumulator = accumulator_of(call, 0);
  problem.result = call.types.result;
  problem.epilogue = call.epilogue;
}

}  // namespace tilegemm
