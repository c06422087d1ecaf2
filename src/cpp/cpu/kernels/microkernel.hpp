// The traits that the product templates are written over: one format on one instruction set.
#pragma once

#include <tuple>

#include "cpu/kernels/kernel.hpp"
#include "cpu/vectors/vector.hpp"

namespace tilegemm::cpu {

// Integer lanes are unsigned, so that they wrap.
template <Format F>
using SumOf = std::tuple_element_t<static_cast<int>(F),
                                   std::tuple<float, double, std::uint32_t, std::uint64_t,
                                              std::uint32_t, std::uint32_t, float, float, float>>;

template <class InstructionSet, Format F>
struct Microkernel {
  using Isa = InstructionSet;
  using Lane = SumOf<F>;
  using Vector = VectorOf<Lane, Isa::kVectorBytes>;

  static constexpr Format kFormat = F;
  static constexpr Index kLaneSize = sizeof(Lane);
  static constexpr Index kVectorSize = sizeof(Vector);
  static constexpr int kLanes = kLanesOf<Vector>;
  static constexpr int kRows = Isa::kTileRows;
  static constexpr int kVectors = Isa::kTileVectors;
  static constexpr bool kHasCorrections = F == Format::I8x4;
  static_assert(kRows * kVectors + kVectors + 1 <= Isa::kRegisters,
                "the tile must fit in registers");

  TILEGEMM_INLINE static Vector broadcast(const std::byte* from) {
    using Bits = std::conditional_t<kLaneSize == 4, std::uint32_t, std::uint64_t>;
    using Source = std::conditional_t<F == Format::BF16x2, Bits, Lane>;
    return bits_as<Vector>(splat<VectorOf<Source, kVectorSize>>(load<Source>(from)));
  }

  template <bool Masked>
  TILEGEMM_INLINE static Vector read(const std::byte* from, int lanes) {
    if constexpr (Masked) {
      return Isa::template load_first<Vector>(from, lanes);
    } else {
      return load<Vector>(from);
    }
  }

  template <bool Masked>
  TILEGEMM_INLINE static void write(std::byte* to, Vector vector, int lanes) {
    if constexpr (Masked) {
      Isa::store_first(to, vector, lanes);
    } else {
      store(to, vector);
    }
  }

  TILEGEMM_INLINE static Vector multiply_add(Vector a, Vector b, Vector sum) {
    if constexpr (F == Format::I16x2) {
      return Isa::dot_int16_pairs(a, b, sum);
    } else if constexpr (F == Format::I8x4) {
      return Isa::dot_byte_quads(a, b, sum);
    } else if constexpr (F == Format::BF16x2) {
      return Isa::dot_bfloat16_pairs(a, b, sum);
    } else if constexpr (std::is_integral_v<Lane>) {
      return a * b + sum;
    } else {
      return Isa::multiply_add(a, b, sum);
    }
  }
};

}  // namespace tilegemm::cpu
