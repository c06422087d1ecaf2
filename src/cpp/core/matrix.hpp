// A strided matrix, on the host or on a device, and a batch of sets of them.
#pragma once

#include <algorithm>
#include <array>

#include "core/dtype.hpp"

namespace tilegemm {

inline constexpr int kMaxDims = 64;

// An allocation on a device. Only the back end that made it knows more.
struct DeviceMemory {
  int device = 0;
};

// A packed matrix: its strides hold only within each panel of `cols` columns.
struct Panels {
  Index cols = 0;  // A power of two, or zero if the matrix is not packed.
  Index stride = 0;
  bool is_packed = false;      // Set even for a single panel, which is an ordinary matrix.
  bool is_transposed = false;  // Then the panels cut its rows. Never set in a Problem.
};

// Strides count bytes, and may be negative, zero or unaligned.
struct Matrix {
  Index address = 0;  // On the host, or from the start of `memory`.
  Index row_stride = 0;
  Index col_stride = 0;
  DType type = DType::F32;
  bool swapped = false;  // Held in the other byte order.
  DeviceMemory* memory = nullptr;
  const WeightRows* weights = nullptr;  // Set if `type` is a block format.

  static Matrix rows_at(const std::byte* data, Index row_stride, DType type) {
    return {reinterpret_cast<Index>(data), row_stride, size_of(type), type};
  }

  // NOLINTNEXTLINE(performance-no-int-to-ptr): one field serves host and device addresses.
  [[nodiscard]] std::byte* data() const { return reinterpret_cast<std::byte*>(address); }

  // For quantised weights on the host: the first word of the block that holds the first of them.
  [[nodiscard]] std::byte* block() const {
    return Matrix{weights->block_of(format_of(type), address)}.data();
  }

  [[nodiscard]] Matrix at(Index row, Index col) const {
    Matrix corner = *this;
    corner.address += row * row_stride + col * col_stride;
    return corner;
  }

  [[nodiscard]] Matrix transposed() const {
    return {address, col_stride, row_stride, type, swapped, memory, weights};
  }

  [[nodiscard]] bool rows_contiguous() const { return col_stride == size_of(type); }
  [[nodiscard]] bool cols_contiguous() const { return row_stride == size_of(type); }

  // Whether each row is a plain C array of `element`.
  [[nodiscard]] bool holds_rows_of(DType element) const {
    return same_bits(type, element) && !swapped && rows_contiguous();
  }
};

// `Count` matrices that step through the same batch axes. The last is the result, which is m by n.
template <int Count>
struct Batch {
  using Matrices = std::array<Matrix, Count>;
  struct Axis {
    Index extent;
    std::array<Index, Count> strides;
  };

  Index m = 0;
  Index n = 0;
  Matrices matrices;
  int batch_rank = 0;
  std::array<Axis, kMaxDims> batch;  // Outermost first; unset past `batch_rank`.

  [[nodiscard]] Index batch_count() const {
    Index count = 1;
    for (int axis = 0; axis < batch_rank; ++axis) count *= batch[axis].extent;
    return count;
  }
  [[nodiscard]] bool is_empty() const { return m == 0 || n == 0 || batch_count() == 0; }

  // The matrices of one item of the batch, counted in C order.
  [[nodiscard]] Matrices item(Index index) const {
    Matrices moved = matrices;
    for (int axis = batch_rank - 1; index != 0; index /= batch[axis--].extent) {
      const Index position = index % batch[axis].extent;
      for (int i = 0; i < Count; ++i) moved[i].address += position * batch[axis].strides[i];
    }
    return moved;
  }

  // Appends an inner batch axis, merged with the last one where the strides allow.
  void add_batch_axis(const Axis& axis) {
    if (axis.extent == 1) return;
    const auto continues = [&](Index outer, Index inner) { return outer == axis.extent * inner; };
    if (batch_rank > 0 &&
        std::ranges::equal(batch[batch_rank - 1].strides, axis.strides, continues)) {
      batch[batch_rank - 1] = {batch[batch_rank - 1].extent * axis.extent, axis.strides};
    } else {
      batch[batch_rank++] = axis;
    }
  }
};

}  // namespace tilegemm
