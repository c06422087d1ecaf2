// Which types a product sums in and returns.
#pragma once

#include <optional>

#include "core/array.hpp"
#include "core/dtype.hpp"

namespace tilegemm {

struct ProductTypes {
  DType accumulator;  // As the user sees it: `alpha`, `c` and `bias` must fit this type.
  DType result;
};

// NumPy's "safe" rule, which lets 64-bit integers become float64.
bool holds(DType to, DType from);

// Whether some value of type `from` is past the range of `accumulator`.
inline bool can_overflow(DType from, DType accumulator) {
  return is_floating(from) == is_floating(accumulator) && !holds(accumulator, from);
}

// NumPy's promotion for matmul, in which bfloat16 counts as float32.
DType promote(DType x, DType y);

// Throws TypeError, naming `what`, unless NumPy's "same_kind" rule allows the cast.
void require_same_kind(DType from, DType to, const char* what);

ProductTypes product_types(const Array& left, const Array& right, Index k,
                           std::optional<DType> dtype, std::optional<DType> out);

// The type that kernels sum in. Wrapping sums have the same bits signed or unsigned, the low half
// of one needs only the low halves of its terms, and a logical sum is a count that is not zero.
DType machine_accumulator(const ProductTypes& types, Index k);

}  // namespace tilegemm
