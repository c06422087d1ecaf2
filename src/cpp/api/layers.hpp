// The operations of tilegemm.nn. As with a product, `prepare` checks a call and lays out its
// result, the caller gives that memory on `device` unless it `has_out`, and `run` does the rest.
#pragma once

#include "api/call.hpp"
#include "core/layers.hpp"

namespace tilegemm::api {

struct LayerCall {
  std::array<Array, kLayerInputs.size()> inputs;         // By role. Set if they are given.
  std::array<const char*, kLayerInputs.size()> names{};  // Null for those that are not.
  Array out;
  bool has_out = false;

  std::optional<RowOperation> row_operation;  // Empty for attention.
  std::optional<double> scale;
  bool is_causal = false;
  double epsilon = 0;
  double base = 1;
  Index first_position = 0;

  // `prepare` sets these.
  int device = kCpu;
  Index result_bytes = 0;

  [[nodiscard]] bool has(Role role) const { return names[role] != nullptr; }
};

void prepare(LayerCall& call);
bool is_brief(const LayerCall& call);
void run(LayerCall& call);

// Types and shapes (layer_rules.cpp).

// Checks the inputs, and sets the type and shape of `result`.
void check_inputs(const LayerCall& call, Array& result);
void check_out(const Array& out, const Array& result);
void normalise(const LayerCall& call, Attention& attention);
void normalise(const LayerCall& call, RowWork& work);

}  // namespace tilegemm::api
