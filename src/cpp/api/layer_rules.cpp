// The types and shapes that the operations of tilegemm.nn take, and how they become problems.
#include <limits>
#include <span>

#include "api/layers.hpp"
#include "api/rules.hpp"
#include "core/errors.hpp"

namespace tilegemm::api {
namespace {

constexpr Index kLargestHeadOnCpu = 4096;
constexpr Index kLargestHeadOnGpu = 256;
constexpr Index kLongestRowOnGpu = Index{1} << 22;

bool is_layer_type(DType type) {
  return type == DType::F32 || type == DType::F16 || type == DType::BF16;
}

void require_type(const Array& array, const char* name, bool is_allowed, const char* allowed) {
  if (is_allowed) return;
  throw TypeError(std::string(name) + " has the type " + name_of(array.type) + " but must be " +
                  allowed);
}

void require_layer_type(const Array& array, const char* name) {
  require_type(array, name, is_layer_type(array.type), "float32, float16 or bfloat16");
}

// NumPy makes float64 wherever it is not told otherwise, and a parameter sets no result's type.
bool is_parameter_type(DType type) { return is_layer_type(type) || type == DType::F64; }

void require_float32_holds(double value, const char* name) {
  if (std::abs(value) <= std::numeric_limits<float>::max()) return;
  throw ValueError(std::string(name) + " must be a finite float32, not " + std::to_string(value));
}

Index length(const Array& array, int back) { return axis_from_end(array, back).extent; }

[[noreturn]] void reject_shapes(const LayerCall& call, const std::string& fault) {
  throw ValueError(fault + ": q has shape " + call.inputs[kQueries].shape_text() + ", k " +
                   call.inputs[kKeys].shape_text() + " and v " + call.inputs[kValues].shape_text());
}

void check_heads(const LayerCall& call) {
  const Array& q = call.inputs[kQueries];
  const Array& k = call.inputs[kKeys];
  const Array& v = call.inputs[kValues];
  if (std::min({q.ndim, k.ndim, v.ndim}) < 2) reject_shapes(call, "each needs at least two axes");
  if (length(q, 0) != length(k, 0)) reject_shapes(call, "the last axes of q and k differ");
  if (length(k, 1) != length(v, 1)) reject_shapes(call, "the numbers of keys and values differ");
  const Index groups = length(k, 2);
  if (groups != length(v, 2)) reject_shapes(call, "k and v differ in their numbers of heads");
  if (length(q, 2) != 0 && (groups == 0 || length(q, 2) % groups != 0)) {
    reject_shapes(call,
                  "the heads of k and v must divide those of q, on the third axis from the end");
  }
  const Index largest = call.device == kCpu ? kLargestHeadOnCpu : kLargestHeadOnGpu;
  if (length(q, 0) == 0 || greater(length(q, 0), length(v, 0)) > largest) {
    reject_shapes(call, "a head's size must be from 1 to " + std::to_string(largest) +
                            (call.device == kCpu ? "" : " on a GPU"));
  }
}

void check_attention(const LayerCall& call, Array& result) {
  const std::span operands = std::span(call.inputs).first(3);
  for (const Role role : {kKeys, kValues}) require_layer_type(call.inputs[role], call.names[role]);
  check_heads(call);
  if (call.scale) require_float32_holds(*call.scale, "scale");
  result.ndim = 0;
  for (const Array& operand : operands) result.ndim = std::max(result.ndim, operand.ndim);
  for (int back = 0; back < result.ndim; ++back) {
    Index& extent = result.shape[result.ndim - 1 - back] = length(call.inputs[kQueries], back);
    for (const Array& operand : operands) {
      if (back < 3 || length(operand, back) == 1) continue;
      if (extent != 1 && extent != length(operand, back)) {
        reject_shapes(call, "the batch axes do not broadcast");
      }
      extent = length(operand, back);
    }
  }
  Index& last = result.shape[result.ndim - 1];
  if (call.has(kMask)) {
    const Array& mask = call.inputs[kMask];
    require_type(mask, "mask", mask.type == DType::Bool || is_parameter_type(mask.type),
                 "bool, to keep where it is true, or floating, to be added");
    last = length(call.inputs[kKeys], 1);
    if (!broadcasts(mask, result))
      reject_shape("mask", mask, "broadcast to the scores' shape,", result);
  }
  last = length(call.inputs[kValues], 0);
}

void require_one_for_each(const LayerCall& call, Role role, int back, const char* rule) {
  const Array& list = call.inputs[role];
  if (list.ndim == 1 && list.shape[0] == length(call.inputs[kRows], back)) return;
  reject_shape(call.names[role], list, rule, call.inputs[kRows]);
}

void check_norm(const LayerCall& call) {
  if (call.inputs[kRows].ndim == 0) throw ValueError("x has shape (), but needs an axis");
  require_float32_holds(call.epsilon, "eps");
  if (call.epsilon < 0) throw ValueError("eps must not be negative");
  for (const Role role : {kWeight, kShift}) {
    if (!call.has(role)) continue;
    const Array& parameter = call.inputs[role];
    require_type(parameter, call.names[role], is_parameter_type(parameter.type),
                 "float32, float16, bfloat16 or float64");
    require_one_for_each(call, role, 0, "be 1-D and as long as the last axis of");
  }
}

void check_rope(const LayerCall& call) {
  const Array& x = call.inputs[kRows];
  if (x.ndim < 2 || length(x, 0) % 2 != 0) {
    throw ValueError("x has shape " + x.shape_text() +
                     " but must end in an axis of positions and one of even length");
  }
  if (!(call.base >= 1) || std::isinf(call.base)) {
    throw ValueError("base must be finite and at least 1, not " + std::to_string(call.base));
  }
  if (!call.has(kPositions)) return;
  const Array& positions = call.inputs[kPositions];
  const bool has_integers = is_integer(positions.type) && !is_small(positions.type);
  require_type(positions, "positions", has_integers || positions.size() == 0, "integers");
  require_one_for_each(call, kPositions, 1, "be 1-D and as long as the second last axis of");
}

const Array& array_of(const LayerCall& call, Role role) {
  return role == kOut ? call.out : call.inputs[role];
}

// Lays out the matrices, and makes a batch of the axes before the last `rank`.
void lay_out(const LayerCall& call, int rank, Layer& layer) {
  layer.m = length(call.out, 1);
  layer.n = length(call.out, 0);
  for (const Role role : kLayerRoles) {
    layer.uses[role] = role == kOut || call.has(role);
    const Array& array = array_of(call, role);
    const bool is_single = length(array, 0) == 1 && role != kMask;
    layer.matrices[role] =
        array.matrix(axis_from_end(array, 1).stride,
                     is_single ? size_of(array.type) : axis_from_end(array, 0).stride);
  }
  for (int back = call.out.ndim - 1; back >= rank; --back) {
    Layer::Axis axis{length(call.out, back), {}};
    for (const Role role : kLayerRoles) {
      axis.strides[role] = axis_from_end(array_of(call, role), back).stride;
    }
    layer.add_batch_axis(axis);
  }
}

}  // namespace

void check_inputs(const LayerCall& call, Array& result) {
  const Array& first = call.inputs[kA];
  require_layer_type(first, call.names[kA]);
  result.type = first.type;
  if (!call.row_operation) {
    check_attention(call, result);
    return;
  }
  is_rope(*call.row_operation) ? check_rope(call) : check_norm(call);
  if (call.device != kCpu && length(first, 0) > kLongestRowOnGpu) {
    throw ValueError("x has shape " + first.shape_text() +
                     ", but on a GPU its last axis must be at most " +
                     std::to_string(kLongestRowOnGpu) + " long");
  }
  result.ndim = first.ndim;
  std::copy_n(first.shape, first.ndim, result.shape);
}

void check_out(const Array& out, const Array& result) {
  require_layer_type(out, "out");
  if (out.ndim != result.ndim || !broadcasts(result, out, out.ndim)) {
    reject_shape("out", out, "have the result's shape,", result);
  }
  require_distinct_elements(out);
}

void normalise(const LayerCall& call, Attention& attention) {
  lay_out(call, 3, attention);
  const Array& k = call.inputs[kKeys];
  attention.keys = length(k, 1);
  attention.head_size = length(k, 0);
  attention.groups = length(k, 2);
  attention.group_heads = length(call.out, 2) / attention.groups;
  for (const Role role : kLayerRoles) {
    attention.head_strides[role] = axis_from_end(array_of(call, role), 2).stride;
  }
  attention.scale = static_cast<float>(call.scale.value_or(1 / std::sqrt(as_double(length(k, 0)))));
  attention.is_causal = call.is_causal;
}

void normalise(const LayerCall& call, RowWork& work) {
  work.operation = call.row_operation.value_or(work.operation);
  work.epsilon = static_cast<float>(call.epsilon);
  work.base = call.base;
  work.first_position = call.first_position;
  lay_out(call, work.rotates() ? 2 : 1, work);
  work.matrices[kPositions] = work.matrices[kPositions].transposed();
  if (work.rotates() || work.batch_rank == 0) return;
  // A norm treats all the rows alike, so the axes that have merged serve as one.
  const Layer::Axis rows = work.batch[--work.batch_rank];
  work.m = rows.extent;
  for (const Role role : {kRows, kOut}) work.matrices[role].row_stride = rows.strides[role];
}

}  // namespace tilegemm::api
