// Arrays and calls, as a caller holds them.
#pragma once

#include <optional>
#include <string>

#include "core/problem.hpp"

namespace tilegemm::api {

// A GPU is named by its place in the list, from zero.
inline constexpr int kCpu = -1;
inline constexpr int kFastestDevice = -2;
inline constexpr int kWithTheArrays = -3;

// It holds its own copy of the shape and strides, which another thread may change in the original.
struct Array {
  Index address = 0;  // This and the next four are as in a Matrix.
  DType type = DType::F32;
  bool swapped = false;
  DeviceMemory* memory = nullptr;
  const WeightRows* weights = nullptr;
  Panels panels;
  int ndim = 0;
  Index shape[kMaxDims];  // Unset past `ndim`.
  Index strides[kMaxDims];

  [[nodiscard]] int device() const { return memory != nullptr ? memory->device : kCpu; }

  [[nodiscard]] Index size() const {
    Index count = 1;
    for (int axis = 0; axis < ndim; ++axis) count *= shape[axis];
    return count;
  }

  [[nodiscard]] Matrix matrix(Index row_stride, Index col_stride) const {
    return {address, row_stride, col_stride, type, swapped, memory, weights};
  }
  // That of the last two axes.
  [[nodiscard]] Matrix matrix() const { return matrix(strides[ndim - 2], strides[ndim - 1]); }

  // Sets strides in C order, and returns the array's bytes.
  Index make_dense();

  // As Python prints a tuple.
  [[nodiscard]] std::string text_of(const Index* values) const {
    std::string text = "(";
    for (int axis = 0; axis < ndim; ++axis) {
      text += (axis > 0 ? ", " : "") + std::to_string(values[axis]);
    }
    return text + (ndim == 1 ? ",)" : ")");
  }
  [[nodiscard]] std::string shape_text() const { return text_of(shape); }
};

struct Call {
  Array a;
  Array b;
  Array c;  // This and the next three are set if they are among the `given`.
  Array bias;
  Array alphas;
  Array gate;
  Array out;               // Set if `has_out`.
  std::uint8_t given = 0;  // A bit for each role. The epilogue says which of them are also read.
  bool has_out = false;
  bool trans_a = false;
  bool trans_b = false;
  bool trans_out = false;
  bool conj_a = false;
  bool conj_b = false;
  bool allows_shortcuts = false;
  std::optional<DType> dtype;
  int device = kWithTheArrays;

  // `prepare` sets these, and the epilogue's types. Its accumulator is the type that the user
  // sees, which the epilogue's inputs must fit; the kernels may sum in another.
  Epilogue epilogue;
  int result_device = kCpu;
  Index result_bytes = 0;

  [[nodiscard]] bool has(Role role) const { return (given >> role & 1) != 0; }
  // Call this once the array has been set.
  void give(Role role) {
    given |= 1U << role;
    epilogue.set_reads(role, true);
  }
  [[nodiscard]] const Array& array(Role role) const {
    static constexpr std::array kMembers{&Call::a,      &Call::b,    &Call::c,  &Call::bias,
                                         &Call::alphas, &Call::gate, &Call::out};
    return this->*kMembers[role];
  }
};

// Products on the host as a ufunc's loop gets them: of one type, along one batch axis, and with an
// `out` that overlaps no input.
struct Stack {
  Index items;
  Index m;
  Index n;
  Index k;
  std::array<Matrix, 3> matrices;  // a, b and out.
  std::array<Index, 3> steps;      // From one item to the next.
};

}  // namespace tilegemm::api
