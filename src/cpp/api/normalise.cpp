// numpy.matmul's rules for shapes, which turn calls into the operations of core/problem.hpp.
#include <algorithm>
#include <cstdlib>
#include <span>
#include <string>
#include <utility>

#include "api/rules.hpp"
#include "core/errors.hpp"
#include "core/explanation.hpp"

namespace tilegemm::api {
namespace {

constexpr Array kAbsent{};

// An operand's matrix axes: the one that is summed over, and the other, which a vector lacks.
struct OperandAxes {
  Axis summed;
  Axis kept;
};

OperandAxes operand_axes(const Array& operand, bool sums_last_axis) {
  const int summed = sums_last_axis || operand.ndim == 1 ? 0 : 1;
  return {axis_from_end(operand, summed), axis_from_end(operand, 1 - summed)};
}

std::string operands_text(const Call& call) {
  return "a has shape " + call.a.shape_text() + (call.trans_a ? " with trans_a" : "") +
         " and b has shape " + call.b.shape_text() + (call.trans_b ? " with trans_b" : "");
}

int matrix_rank(const Call& call) { return (call.a.ndim > 1 ? 1 : 0) + (call.b.ndim > 1 ? 1 : 0); }

// Sets only the shape of `product`.
void find_product_shape(const Call& call, Array& product) {
  if (call.a.ndim == 0 || call.b.ndim == 0) {
    throw ValueError("operands need at least one axis, but " + operands_text(call));
  }
  const OperandAxes a = operand_axes(call.a, !call.trans_a);
  const OperandAxes b = operand_axes(call.b, call.trans_b);
  if (a.summed.extent != b.summed.extent) {
    throw ValueError("the summed axes differ (" + std::to_string(a.summed.extent) + " and " +
                     std::to_string(b.summed.extent) + "): " + operands_text(call));
  }
  product.ndim = 0;
  for (int back = std::max(call.a.ndim, call.b.ndim) - 1; back >= 2; --back) {
    const Index of_a = axis_from_end(call.a, back).extent;
    const Index of_b = axis_from_end(call.b, back).extent;
    if (of_a != of_b && of_a != 1 && of_b != 1) {
      throw ValueError("the batch axes do not broadcast: " + operands_text(call));
    }
    product.shape[product.ndim++] = of_a == 1 ? of_b : of_a;
  }
  if (call.a.ndim > 1) product.shape[product.ndim++] = a.kept.extent;
  if (call.b.ndim > 1) product.shape[product.ndim++] = b.kept.extent;
  if (call.trans_out && product.ndim >= 2) {
    std::swap(product.shape[product.ndim - 1], product.shape[product.ndim - 2]);
  }
}

// As in NumPy, the batch axes of the product broadcast to those of `out`.
void check_out(const Call& call) {
  const Array& out = call.out;
  Array product;
  find_product_shape(call, product);
  const int fixed = call.trans_out ? product.ndim : matrix_rank(call);
  const bool gains_a_transpose = call.trans_out && product.ndim < 2 && out.ndim != product.ndim;
  if (gains_a_transpose || !broadcasts(product, out, fixed)) {
    reject_shape("out", out, "have the result's shape,", product);
  }
  require_distinct_elements(out);
}

// Makes the axis along which one array's elements lie closest the last.
template <int Count>
void move_fastest_axis_last(Batch<Count>& batch, int array) {
  const auto axes = std::span(batch.batch).first(batch.batch_rank);
  // Subtracting one makes a broadcast axis the slowest.
  const auto fastest = std::ranges::min_element(axes, {}, [&](const auto& axis) {
    return static_cast<std::size_t>(std::abs(axis.strides[array])) - 1;
  });
  if (fastest->strides[array] != 0) std::rotate(fastest, fastest + 1, axes.end());
}

// Lays arrays that broadcast to the last of them out as a batch of matrices.
template <int Count>
void normalise_elementwise(const std::array<const Array*, Count>& arrays, Batch<Count>& batch) {
  using BatchAxis = Batch<Count>::Axis;
  for (int back = arrays.back()->ndim - 1; back >= 0; --back) {
    BatchAxis axis{axis_from_end(*arrays.back(), back).extent, {}};
    for (int i = 0; i < Count; ++i) axis.strides[i] = axis_from_end(*arrays[i], back).stride;
    batch.add_batch_axis(axis);
  }
  // The work goes by tiles of the matrices, which should use whole cache lines of both sides.
  if (batch.batch_rank > 2 && !has_blocks(arrays[0]->type)) {
    for (const int array : {0, Count - 1}) move_fastest_axis_last(batch, array);
  }
  // Merging first leaves the longest possible runs as the matrix axes.
  const auto take_inner_axis = [&] {
    if (batch.batch_rank > 0) return batch.batch[--batch.batch_rank];
    BatchAxis single{1, {}};
    for (int i = 0; i < Count; ++i) single.strides[i] = size_of(arrays[i]->type);
    return single;
  };
  const BatchAxis cols = take_inner_axis();
  const BatchAxis rows = take_inner_axis();
  batch.m = rows.extent;
  batch.n = cols.extent;
  for (int i = 0; i < Count; ++i) {
    batch.matrices[i] = arrays[i]->matrix(rows.strides[i], cols.strides[i]);
  }
}

}  // namespace

bool broadcasts(const Array& from, const Array& to, int fixed) {
  if (from.ndim > to.ndim) return false;
  for (int back = 0; back < from.ndim; ++back) {
    const Index extent = from.shape[from.ndim - 1 - back];
    if (extent != to.shape[to.ndim - 1 - back] && (extent != 1 || back < fixed)) return false;
  }
  return true;
}

void reject_shape(const std::string& name, const Array& array, const char* rule,
                  const Array& result) {
  throw ValueError(name + " has shape " + array.shape_text() + " but must " + rule + " " +
                   result.shape_text());
}

Index check_product_shape(Call& call) {
  call.has_out ? check_out(call) : find_product_shape(call, call.out);
  return operand_axes(call.a, !call.trans_a).summed.extent;
}

void check_epilogue(const Call& call) {
  const Epilogue& epilogue = call.epilogue;
  if (call.given == 0 && epilogue.activation == Activation::None) return;
  for (const Role role : kEpilogueInputs) {
    if (!call.has(role)) continue;
    const Array& input = call.array(role);
    const std::string name = argument_name(role, false);
    if (role == kBias && (input.ndim != 1 || !broadcasts(input, call.out, 1))) {
      reject_shape(name, input, "be 1-D and as long as the last axis of", call.out);
    }
    if (!broadcasts(input, call.out)) {
      reject_shape(name, input, "broadcast to the result's shape,", call.out);
    }
    require_element_type(input.type, name.c_str());
    require_same_kind(input.type, epilogue.accumulator, name.c_str());
  }
  if (epilogue.activation != Activation::None && kind_of(epilogue.result) != Kind::Real) {
    throw TypeError(std::string("activation needs a real floating result, not ") +
                    name_of(epilogue.result));
  }
}

void normalise(const Call& call, Problem& problem) {
  const OperandAxes a = operand_axes(call.a, !call.trans_a);
  const OperandAxes b = operand_axes(call.b, call.trans_b);
  problem.m = a.kept.extent;
  problem.n = b.kept.extent;
  problem.k = a.summed.extent;
  static_cast<Epilogue&>(problem) = machine_epilogue(call, problem.k);
  problem.conjugates_a = call.conj_a && is_complex(call.a.type);
  problem.conjugates_b = call.conj_b && is_complex(call.b.type);
  problem.allows_shortcuts = call.allows_shortcuts;

  // An axis of an array shaped like the result, counted as in the product before `trans_out`.
  const bool swaps = call.trans_out && call.out.ndim >= 2;
  const auto product_axis = [swaps](const Array& array, int back) {
    return axis_from_end(array, swaps && back < 2 ? 1 - back : back);
  };
  const int rank = matrix_rank(call);
  const auto like_result = [&](const Array& array) {
    return array.matrix(call.a.ndim > 1 ? product_axis(array, rank - 1).stride : 0,
                        call.b.ndim > 1 ? product_axis(array, 0).stride : 0);
  };
  problem.matrices[kA] = call.a.matrix(a.kept.stride, a.summed.stride);
  problem.matrices[kB] = call.b.matrix(b.summed.stride, b.kept.stride);
  problem.matrices[kOut] = like_result(call.out);
  if (problem.inputs != 0) {
    for (const Role role : kEpilogueInputs) {
      if (problem.reads(role)) problem.matrices[role] = like_result(call.array(role));
    }
  }

  for (int back = call.out.ndim - rank - 1; back >= 0; --back) {
    Problem::Axis axis{product_axis(call.out, back + rank).extent, {}};
    for (const Role role : kRoles) {
      if (role <= kB) {
        axis.strides[role] = axis_from_end(call.array(role), back + 2).stride;
      } else if (problem.uses(role)) {
        axis.strides[role] = product_axis(call.array(role), back + rank).stride;
      }
    }
    problem.add_batch_axis(axis);
  }

  problem.keeps_rows_apart = call.b.panels.is_packed &&
                             call.trans_b == call.b.panels.is_transposed &&
                             !call.a.panels.is_packed && !has_blocks(call.a.type);
  problem.a_panels = call.a.panels;
  problem.b_panels = call.b.panels;
  // A packed operand is read untransposed, so a transposed one changes sides.
  if ((problem.has_packed_a() &&
       call.trans_a != std::exchange(problem.a_panels.is_transposed, false)) ||
      (problem.has_packed_b() &&
       call.trans_b != std::exchange(problem.b_panels.is_transposed, false))) {
    problem.transpose();
    std::swap(problem.a_panels, problem.b_panels);
  }
  problem.fold_batch();
  problem.settle_unit_axes();
  problem.find_symmetry();
}

void normalise(const Array& from, const Array& to, Copy& copy) {
  if (!broadcasts(from, to)) {
    throw ValueError("cannot assign an array of shape " + from.shape_text() + " to one of shape " +
                     to.shape_text());
  }
  require_same_kind(from.type, to.type, "assignment");
  if (from.type != to.type) require_element_type(to.type, "the target");
  normalise_elementwise<2>({&from, &to}, copy);
}

void normalise_epilogue(const Call& call, Batch<kRoleCount>& batch) {
  normalise_elementwise<kRoleCount>(
      {&call.a, &kAbsent, &call.c, &call.bias, &call.alphas, &call.gate, &call.out}, batch);
}

}  // namespace tilegemm::api
