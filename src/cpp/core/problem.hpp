// The operations as both back ends take them: strided, batched, and free of NumPy's rules.
#pragma once

#include "core/matrix.hpp"
#include "lists/activations.inc"

namespace tilegemm {

// The matrices of a product. `kC`, `kBias` and `kOut` are all m by n; broadcasting is a zero
// stride.
enum Role : std::uint8_t { kA, kB, kC, kBias, kOut };
inline constexpr int kRoleCount = 5;
inline constexpr std::array<Role, kRoleCount> kRoles{kA, kB, kC, kBias, kOut};
using Matrices = Batch<kRoleCount>::Matrices;

#define TILEGEMM_ACTIVATION(number, id, name) id = (number),
#define TILEGEMM_ACTIVATION_NAME(number, id, name) #name,
enum class Activation : std::uint8_t { None, ACTIVATIONS(TILEGEMM_ACTIVATION) };
inline constexpr const char* kActivationNames[]{"", ACTIVATIONS(TILEGEMM_ACTIVATION_NAME)};
inline constexpr int kActivationCount = std::size(kActivationNames);

// A value of the accumulator's type.
struct Scalar {
  alignas(8) std::array<std::byte, 16> bytes{};
  bool is_one = true;  // Then `bytes` is not read: a complex infinity does not survive times 1.
  bool is_real = true;
};

// out = activation(alpha * sums + beta * c + bias), rounded to `result`.
struct Epilogue {
  DType accumulator = DType::F32;  // In a Problem: I32, I64, F32, F64, C64 or C128.
  DType result = DType::F32;       // Cast once more if `out` has another type.
  bool has_c = false;
  bool has_bias = false;
  Activation activation = Activation::None;
  Scalar alpha;
  Scalar beta;

  [[nodiscard]] bool leaves_sums_alone() const {
    return alpha.is_one && !has_c && !has_bias && activation == Activation::None;
  }
};

// A batch of products, each m by n by k, and their epilogue.
struct Problem : Batch<kRoleCount>, Epilogue {
  Index k = 0;
  Panels b_panels;                // A problem with a packed `b` must not be transposed.
  bool allows_shortcuts = false;  // precision="fast"

  [[nodiscard]] bool uses(Role role) const {
    if (role == kA || role == kB) return k > 0;
    return role == kOut || (role == kC ? has_c : has_bias);
  }
  [[nodiscard]] bool has_packed_b() const { return b_panels.cols != 0; }
  // K is cut only at multiples of this, which keeps blocks of weights whole.
  [[nodiscard]] Index depth_unit() const {
    return greater(block_length(matrices[kA].type), block_length(matrices[kB].type));
  }
  // The type in which a chunk of K can be summed. A few thousand products of bytes add up exactly
  // in int32, whatever the accumulator.
  [[nodiscard]] DType chunk_sum_type() const {
    const bool has_bytes = is_byte(matrices[kA].type) && is_byte(matrices[kB].type);
    return has_bytes && !is_complex(accumulator) ? DType::I32 : accumulator;
  }
  // Whether each element of `out` is also that of `c`, so that it can be written only once.
  [[nodiscard]] bool out_is_c() const {
    return has_c && matrices[kC].address == matrices[kOut].address;
  }
  [[nodiscard]] Index rows_of(Role role) const { return role == kB ? k : m; }
  [[nodiscard]] Index cols_of(Role role) const { return role == kA ? k : n; }
  [[nodiscard]] Index sum_count() const { return batch_count() * m * n; }
  [[nodiscard]] double multiply_adds() const { return as_double(sum_count()) * as_double(k); }

  // Restates out = a b as out' = b' a'. No data moves.
  void transpose();

  // Turns a batch that shares one operand into a single taller or wider product.
  void fold_batch();

  // An axis of one element has no meaningful stride. Calling it contiguous opens the fast paths.
  void settle_unit_axes();
};

// to = from, cast to the type of `to`. If the types have the same bits, every bit is kept.
struct Copy : Batch<2> {
  static constexpr int kFrom = 0;
  static constexpr int kTo = 1;
};

}  // namespace tilegemm
