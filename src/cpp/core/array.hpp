// An N-dimensional strided array, as a caller holds it.
#pragma once

#include <array>
#include <string>

#include "core/problem.hpp"

namespace tilegemm {

// It holds its own copy of the shape and strides, which another thread may change in the original.
struct Array {
  Index address = 0;  // On the host, or from the start of `memory`.
  DeviceMemory* memory = nullptr;
  DType type = DType::F32;
  bool swapped = false;
  const Scales* scales = nullptr;
  int ndim = 0;
  Index shape[kMaxDims];    // Unset past `ndim`.
  Index strides[kMaxDims];  // In bytes.
};

struct Shape {
  int ndim = 0;
  std::array<Index, kMaxDims> extents;  // Unset past `ndim`.
};

// As Python prints a tuple.
inline std::string shape_text(int ndim, const Index* extents) {
  std::string text = "(";
  for (int axis = 0; axis < ndim; ++axis) {
    text += (axis > 0 ? ", " : "") + std::to_string(extents[axis]);
  }
  return text + (ndim == 1 ? ",)" : ")");
}

inline std::string shape_text(const Array& array) { return shape_text(array.ndim, array.shape); }

}  // namespace tilegemm
