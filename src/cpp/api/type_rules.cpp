#include <cstdint>
#include <limits>
#include <string>

#include "api/rules.hpp"
#include "core/errors.hpp"

namespace tilegemm::api {
namespace {

// NumPy's promotion for matmul, in which bfloat16 counts as float32.
DType promote(DType x, DType y) {
  using enum DType;
  if (x == BF16) x = F32;
  if (y == BF16) y = F32;
  if (x == y) return x;
  for (const DType wider : {U8, I8, U16, I16, U32, I32, U64, I64, F16, F32, F64, C64}) {
    if (holds(wider, x) && holds(wider, y)) return wider;
  }
  return C128;
}

bool same_family(DType x, DType y) {
  return kind_of(x) == kind_of(y) || (is_integer(x) && is_integer(y));
}

// NumPy's result type, except that small integers are widened so that their sums do not wrap.
DType default_result(DType a, DType b, Index k, DType promoted) {
  const Index widest = greater(size_of(a), size_of(b));
  if (!is_integer(promoted) || widest > 2) return promoted;
  return widest == 1 && sums_fit_int32(a, b, k) ? DType::I32 : DType::I64;
}

// A logical product is no narrower than it should be, so a numeric `out` gets its zeros and ones.
bool out_sets_dtype(DType out, DType by_default) {
  return same_family(out, by_default) || (by_default != DType::Bool && holds(out, by_default));
}

// Quantised weights take on the other operand's type, so that they never widen a result.
DType operand_type(DType operand, DType other) {
  if (!has_blocks(operand)) return counts_as(operand);
  return is_floating(other) ? counts_as(other) : DType::F32;
}

DType at_least_float32(DType type) { return type == DType::F16 ? DType::F32 : type; }

DType accumulator_for(DType promoted, DType by_default, DType result) {
  if (is_floating(result)) return at_least_float32(promote(promoted, result));
  if (result == DType::Bool) return result;
  const DType least = by_default == DType::Bool ? DType::I32 : by_default;
  if (size_of(result) >= size_of(least)) return result;
  // Signed if the result is, so that `out` can also serve as `c`.
  return kind_of(result) == Kind::Signed ? (size_of(least) == 8 ? DType::I64 : DType::I32) : least;
}

}  // namespace

bool holds(DType to, DType from) {
  if (kind_of(to) < kind_of(from)) return false;
  if (from == DType::Bool) return true;
  const Index part_size = size_of(real_type(to));
  if (is_floating(from)) return part_size >= size_of(real_type(from));
  if (kind_of(to) == kind_of(from)) return part_size >= size_of(from);
  return part_size > size_of(from) || (is_floating(to) && part_size == 8);
}

void require_same_kind(DType from, DType to, const char* what) {
  if (kind_of(from) <= kind_of(to)) return;
  throw TypeError(std::string(what) + ": cannot cast " + name_of(from) + " to " + name_of(to) +
                  " under the 'same_kind' rule");
}

void require_element_type(DType type, const char* what) {
  if (!is_small(type)) return;
  throw TypeError(std::string(what) + ": " + name_of(type) + " can only be an operand");
}

void choose_types(Call& call, Index k) {
  if (has_blocks(call.a.type) && has_blocks(call.b.type)) {
    throw TypeError("a and b are both quantised; call dequantize() on one of them");
  }
  const DType a = operand_type(call.a.type, call.b.type);
  const DType b = operand_type(call.b.type, call.a.type);
  const DType promoted = promote(a, b);
  const DType by_default = default_result(a, b, k, promoted);
  DType result = call.dtype.value_or(by_default);
  if (call.dtype) {
    require_element_type(result, "dtype");
    require_same_kind(promoted, result, "dtype");
  }
  if (call.has_out) {
    require_element_type(call.out.type, "out");
    require_same_kind(call.dtype.value_or(promoted), call.out.type, "out");
    // An activation works on real numbers, which a complex `out` then receives.
    const bool stays_real = call.epilogue.activation != Activation::None && !is_complex(promoted);
    const DType out = stays_real ? real_type(call.out.type) : call.out.type;
    if (!call.dtype && out_sets_dtype(out, by_default)) result = out;
  }
  call.epilogue.result = result;
  call.epilogue.accumulator = accumulator_for(promoted, by_default, result);
}

Epilogue machine_epilogue(const Call& call, Index k) {
  Epilogue epilogue = call.epilogue;
  if (!is_floating(epilogue.accumulator)) {
    // Wrapping sums have the same bits signed or unsigned, the low half of one needs only the low
    // halves of its terms, and a logical sum is a count that is not zero.
    const bool count_could_wrap =
        epilogue.result == DType::Bool && k >= std::numeric_limits<std::int32_t>::max();
    epilogue.accumulator =
        size_of(epilogue.result) == 8 || count_could_wrap ? DType::I64 : DType::I32;
  } else if (is_complex(epilogue.accumulator) && epilogue.alpha.is_real && epilogue.beta.is_real &&
             std::ranges::none_of(std::array{call.a.type, call.b.type, call.c.type, call.bias.type,
                                             call.alphas.type, call.gate.type},
                                  is_complex)) {
    // Real sums are a quarter of the work, and no infinity meets an imaginary zero in them.
    epilogue.accumulator = real_type(epilogue.accumulator);
  }
  return epilogue;
}

}  // namespace tilegemm::api
