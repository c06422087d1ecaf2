// The operations as both back ends take them: strided, batched, and free of NumPy's rules.
#pragma once

#include <cstring>

#include "core/matrix.hpp"
#include "lists/activations.inc"

namespace tilegemm {

// The matrices of a product. Those from `kC` on are all m by n; broadcasting is a zero stride.
enum Role : std::uint8_t { kA, kB, kC, kBias, kAlpha, kGate, kOut };
inline constexpr std::array kRoles{kA, kB, kC, kBias, kAlpha, kGate, kOut};
inline constexpr std::array kEpilogueInputs{kC, kBias, kAlpha, kGate};
inline constexpr int kRoleCount = kRoles.size();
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

  static Scalar of(float value) {
    Scalar scalar{.is_one = false};
    std::memcpy(scalar.bytes.data(), &value, sizeof value);
    return scalar;
  }
};

// out = gate * activation(alpha * sums + beta * c + bias), rounded to `result`.
struct Epilogue {
  DType accumulator = DType::F32;  // In a Problem: I32, I64, F32, F64, C64 or C128.
  DType result = DType::F32;       // Cast once more if `out` has another type.
  std::uint8_t inputs = 0;         // A bit for each of kEpilogueInputs that is read.
  Activation activation = Activation::None;
  Scalar alpha;  // One if `kAlpha` is read in its place.
  Scalar beta;

  [[nodiscard]] bool reads(Role role) const { return (inputs >> role & 1) != 0; }
  void set_reads(Role role, bool is_read) {
    inputs = is_read ? inputs | 1U << role : inputs & ~(1U << role);
  }
  [[nodiscard]] bool leaves_sums_alone() const {
    return alpha.is_one && inputs == 0 && activation == Activation::None;
  }
};

// How one triangle of a square result follows from the other.
enum class Symmetry : std::uint8_t { None, Symmetric, Hermitian };

struct Copy;

// A batch of products, each m by n by k, and their epilogue.
struct Problem : Batch<kRoleCount>, Epilogue {
  Index k = 0;
  // Panels cut the columns of a packed operand, so its problem must not be transposed. Only one
  // operand may have them.
  Panels a_panels;
  Panels b_panels;
  bool conjugates_a = false;  // Only ever set for a complex operand.
  bool conjugates_b = false;
  Symmetry symmetry = Symmetry::None;
  bool is_transposed = false;  // From the way that the caller stated it.
  // A row of the result must have the same bits however many others there are.
  bool keeps_rows_apart = false;
  bool allows_shortcuts = false;  // precision="fast"

  [[nodiscard]] bool uses(Role role) const {
    if (role == kA || role == kB) return k > 0;
    return role == kOut || reads(role);
  }
  [[nodiscard]] bool has_packed_a() const { return a_panels.cols != 0; }
  [[nodiscard]] bool has_packed_b() const { return b_panels.cols != 0; }
  // K is cut only at multiples of this, which keeps blocks of weights whole.
  [[nodiscard]] Index depth_unit() const {
    return greater(block_length(matrices[kA].type), block_length(matrices[kB].type));
  }
  [[nodiscard]] bool has_bytes() const {
    return is_byte(matrices[kA].type) && is_byte(matrices[kB].type);
  }
  // The type in which a chunk of K can be summed. A few thousand products of bytes add up exactly
  // in int32, whatever the accumulator.
  [[nodiscard]] DType chunk_sum_type() const {
    return has_bytes() && !is_complex(accumulator) ? DType::I32 : accumulator;
  }
  [[nodiscard]] bool whole_sums_fit_int32() const {
    return has_bytes() && sums_fit_int32(matrices[kA].type, matrices[kB].type, k);
  }
  // Whether each element of `out` is also that of `c`, so that it can be written only once.
  [[nodiscard]] bool out_is_c() const {
    return reads(kC) && matrices[kC].address == matrices[kOut].address;
  }
  [[nodiscard]] Index rows_of(Role role) const { return role == kB ? k : m; }
  [[nodiscard]] Index cols_of(Role role) const { return role == kA ? k : n; }
  [[nodiscard]] Index sum_count() const { return batch_count() * m * n; }
  [[nodiscard]] double multiply_adds() const { return as_double(sum_count()) * as_double(k); }

  // Whether `test(address)` holds for any element of an `out` on the host.
  template <class Test>
  [[nodiscard]] bool any_of_result(const Test& test) const {
    for (Index index = 0; index < batch_count(); ++index) {
      const Matrix out = item(index)[kOut];
      for (Index row = 0; row < m; ++row) {
        for (Index col = 0; col < n; ++col) {
          if (test(out.at(row, col).data())) return true;
        }
      }
    }
    return false;
  }

  // Restates out = a b as out' = b' a'. No data moves.
  void transpose();

  // Turns a batch that shares one operand into a single taller or wider product.
  void fold_batch();

  // An axis of one element has no meaningful stride. Calling it contiguous opens the fast paths.
  void settle_unit_axes();

  // Sets `symmetry`, if `b` is the transpose of `a` and the epilogue treats all elements alike.
  void find_symmetry();

  // The copy that fills the triangle below the result's diagonal from the one above it.
  [[nodiscard]] Copy mirror() const;
};

// to = from, cast to the type of `to`. If the types have the same bits, every bit is kept.
struct Copy : Batch<2> {
  static constexpr int kFrom = 0;
  static constexpr int kTo = 1;
  // If set, `from` is the transpose of `to`, and only what is below the diagonal is written. A
  // Hermitian copy conjugates that, and makes the diagonal real.
  Symmetry mirrors = Symmetry::None;
};

// Gathers rows that lie in groups, as those of quantised weights do. An item is a group, and has a
// row in each of its `n` columns; so `n` is 1 for a plain matrix. Both sides are on one device.
struct Take : Copy {
  Index source_groups = 0;
  const std::uint32_t* rows = nullptr;  // For each row of `to`. One past the source is skipped.
};

}  // namespace tilegemm
