// numpy.matmul's rules for shapes, which turn a call into a Problem.
#pragma once

#include "api/type_rules.hpp"
#include "core/array.hpp"
#include "core/problem.hpp"

namespace tilegemm {

struct Call {
  Array a;
  Array b;
  Array c;     // Set if `has_c`.
  Array bias;  // Set if `epilogue.has_bias`.
  Array out;   // Set if `has_out`.
  Panels b_panels;
  bool has_c = false;  // `epilogue.has_c` says whether it is also read.
  bool has_out = false;
  bool trans_a = false;
  bool trans_b = false;
  bool trans_out = false;
  bool allows_shortcuts = false;
  ProductTypes types{};
  Epilogue epilogue;
};

// Sets `call.types`, once its arrays, transposes and activation are set.
void choose_types(Call& call, std::optional<DType> dtype);

// Checks every shape and type of the call and finds the shape of its result.
void check_call(const Call& call, Shape& result);

// Describes a checked call whose `out` is set.
void normalise(const Call& call, Problem& problem);

// Describes `to[...] = from` as a Problem with an empty K, whose `c` is `from`.
void normalise_copy(const Array& from, const Array& to, Problem& problem);

// Describes the epilogue alone, for a call whose `a` holds finished sums in the shape of `out`.
void normalise_epilogue(const Call& call, Problem& problem);

}  // namespace tilegemm
