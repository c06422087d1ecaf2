// The two ways in which stored weights differ from a plain strided matrix.
#pragma once

#include "core/dtype.hpp"
#include "core/index.hpp"

namespace tilegemm {

// An allocation on a device. Only the back end that made it knows more.
class DeviceMemory {};

inline constexpr Index kScaleBlock = 32;

// Q8_0: each run of 32 int8 values in memory shares a scale. The scales lie in a plane of their
// own, in the same order, so a value's address finds its scale in any view or transpose.
struct Scales {
  Index values_address = 0;  // Of any value that starts a block,
  Index address = 0;         // and of its scale.
  DType type = DType::F16;
  DeviceMemory* memory = nullptr;

  [[nodiscard]] Index address_for(Index value_address) const {
    return address + ((value_address - values_address) >> 5) * size_of(type);
  }
};
static_assert(kScaleBlock == 1 << 5);

// A packed right operand: its strides hold only within each panel of `cols` columns.
struct Panels {
  Index cols = 0;  // A power of two, or zero if the matrix is not packed.
  Index stride = 0;
};

}  // namespace tilegemm
