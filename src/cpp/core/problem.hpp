// The one description of a product that both back ends take: strided, batched, free of NumPy.
#pragma once

#include <array>
#include <cstdint>

#include "core/dtype.hpp"
#include "core/index.hpp"
#include "core/weights.hpp"

namespace tilegemm {

inline constexpr int kMaxDims = 64;

// A strided matrix. Strides count bytes and may be negative, zero or unaligned.
struct Matrix {
  Index address = 0;  // On the host, or from the start of `memory`.
  Index row_stride = 0;
  Index col_stride = 0;
  DType type = DType::F32;
  bool swapped = false;  // Held in the other byte order.
  DeviceMemory* memory = nullptr;
  const Scales* scales = nullptr;  // Set if the matrix is Q8_0, and then `type` is I8.

  static Matrix rows_at(const std::byte* data, Index row_stride, DType type) {
    return {reinterpret_cast<Index>(data), row_stride, size_of(type), type};
  }

  // NOLINTNEXTLINE(performance-no-int-to-ptr): one field serves host and device addresses.
  [[nodiscard]] std::byte* data() const { return reinterpret_cast<std::byte*>(address); }

  [[nodiscard]] Matrix at(Index row, Index col) const {
    Matrix corner = *this;
    corner.address += row * row_stride + col * col_stride;
    return corner;
  }

  [[nodiscard]] Matrix transposed() const {
    return {address, col_stride, row_stride, type, swapped, memory, scales};
  }

  [[nodiscard]] bool rows_contiguous() const { return col_stride == size_of(type); }
  [[nodiscard]] bool cols_contiguous() const { return row_stride == size_of(type); }

  // Whether each row is a plain C array of `element`.
  [[nodiscard]] bool holds_rows_of(DType element) const {
    return same_bits(type, element) && !swapped && rows_contiguous();
  }
};

// The matrices of a product. `kC`, `kBias` and `kOut` are all m by n; broadcasting is a zero
// stride.
enum Role : std::uint8_t { kA, kB, kC, kBias, kOut };
inline constexpr int kRoleCount = 5;
inline constexpr std::array<Role, kRoleCount> kRoles{kA, kB, kC, kBias, kOut};
using Matrices = std::array<Matrix, kRoleCount>;

struct BatchAxis {
  Index extent;
  std::array<Index, kRoleCount> strides;
};

// shaders/include/activation.glsl repeats these numbers.
enum class Activation : std::uint8_t { None, Relu, Gelu, GeluTanh, Silu };

// A value of the accumulator's type.
struct Scalar {
  alignas(8) std::array<std::byte, 16> bytes{};
  bool is_one = true;  // Then `bytes` is not read: a complex infinity does not survive times 1.
  bool is_real = true;
};

// out = activation(alpha * sums + beta * c + bias), rounded to `result`.
struct Epilogue {
  Scalar alpha;
  Scalar beta;
  bool has_c = false;
  bool has_bias = false;
  Activation activation = Activation::None;

  [[nodiscard]] bool is_identity() const {
    return alpha.is_one && !has_c && !has_bias && activation == Activation::None;
  }
};

struct Problem {
  Index m = 0;
  Index n = 0;
  Index k = 0;
  Matrices matrices;
  Panels b_panels;                 // A problem with a packed `b` must not be transposed.
  DType accumulator = DType::F32;  // I32, I64, F32, F64, C64 or C128.
  DType result = DType::F32;       // Cast once more if `out` has another type.
  Epilogue epilogue;
  bool allows_shortcuts = false;  // precision="fast"
  bool is_copy = false;  // out = c exactly, where adding zero would lose a sign or a NaN's bits.
  int batch_rank = 0;
  std::array<BatchAxis, kMaxDims> batch;  // Outermost first; unset past `batch_rank`.

  [[nodiscard]] bool uses(Role role) const {
    if (role == kA || role == kB) return k > 0;
    return role == kOut || (role == kC ? epilogue.has_c : epilogue.has_bias);
  }
  [[nodiscard]] bool has_packed_b() const { return b_panels.cols != 0; }
  [[nodiscard]] bool is_quantised() const {
    return matrices[kA].scales != nullptr || matrices[kB].scales != nullptr ||
           matrices[kC].scales != nullptr;
  }
  // Any few thousand products of such operands add up exactly in int32, whatever the accumulator.
  [[nodiscard]] bool multiplies_bytes() const {
    return size_of(matrices[kA].type) == 1 && size_of(matrices[kB].type) == 1 && !is_quantised() &&
           !is_complex(accumulator);
  }
  // Whether each element of `out` is also that of `c`, so that it can be written only once.
  [[nodiscard]] bool out_is_c() const {
    return epilogue.has_c && matrices[kC].address == matrices[kOut].address;
  }
  [[nodiscard]] Index rows_of(Role role) const { return role == kB ? k : m; }
  [[nodiscard]] Index cols_of(Role role) const { return role == kA ? k : n; }
  [[nodiscard]] Index batch_count() const;
  [[nodiscard]] bool is_empty() const { return m == 0 || n == 0 || batch_count() == 0; }
  [[nodiscard]] double multiply_adds() const;

  // The matrices of one product of the batch, counted in C order.
  [[nodiscard]] Matrices item(Index index) const;

  // Appends an inner batch axis, merged with the last one where the strides allow.
  void add_batch_axis(const BatchAxis& axis);

  // Restates out = a b as out' = b' a'. No data moves.
  void transpose();

  // Turns a batch that shares one operand into a single taller or wider product.
  void fold_batch();

  // An axis of one element has no meaningful stride. Calling it contiguous opens the fast paths.
  void settle_unit_axes();
};

}  // namespace tilegemm
