// The traits that the loops are written over: one kind of lane on one instruction set.
#pragma once

#include "cpu/kernels/kernel.hpp"
#include "cpu/vectors/vector.hpp"

namespace tilegemm::cpu {

// A kernel's traits derive from this, and add `multiply_add` and `kVectorsInTwoCycles`. `SumLane`
// is unsigned for integers, so that they wrap.
template <class InstructionSet, class SumLane, DType Element>
struct Microkernel {
  using Isa = InstructionSet;
  using Lane = SumLane;
  using Vector = VectorOf<Lane, Isa::kVectorBytes>;

  static constexpr DType kElement = Element;
  static constexpr Index kLaneSize = sizeof(Lane);
  static constexpr Index kGroup = kLaneSize / size_of(Element);
  static constexpr Index kVectorSize = sizeof(Vector);
  static constexpr int kLanes = kLanesOf<Vector>;
  static constexpr int kRows = Isa::kTileRows;
  static constexpr int kVectors = Isa::kTileVectors;
  static_assert(kRows * kVectors + kVectors + 1 <= Isa::kRegisters,
                "the tile must fit in registers");

  static constexpr bool kLooksAhead = std::is_floating_point_v<Lane> && kGroup == 1;
  // Whether each line of `a` and `b` ends in one more lane, which is added to its sums.
  static constexpr bool kHasCorrections = false;
  // Whether the traits have `add_all_terms`, to replace the loop along K of an outer product.
  static constexpr bool kHasOwnDepthLoop = false;

  TILEGEMM_INLINE static Vector broadcast(const std::byte* from) {
    using Bits = std::conditional_t<kLaneSize == 4, std::uint32_t, std::uint64_t>;
    using Source = std::conditional_t<(kGroup > 1), Bits, Lane>;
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
};

// One element to a lane.
template <class Isa, class Lane, DType Element>
struct PlainLanes : Microkernel<Isa, Lane, Element> {
  static constexpr Index kVectorsInTwoCycles = std::is_integral_v<Lane> ? 2 : 4;

  template <class V>
  TILEGEMM_INLINE static V multiply_add(V a, V b, V sum) {
    if constexpr (std::is_integral_v<Lane>) {
      return a * b + sum;
    } else {
      return Isa::multiply_add(a, b, sum);
    }
  }
};

// The record of a kernel whose tile is that of its traits.
template <class K>
constexpr Kernel vector_kernel(const char* name, DType sum, Accepts accepts,
                               std::span<const Loop> outer, std::span<const Loop> dot,
                               Hazard hazard = Hazard::None) {
  return {.name = name,
          .accepts = accepts,
          .element = is_complex(sum) ? sum : K::kElement,
          .sum = sum,
          .group = K::kGroup,
          .vector_lanes = K::kLanes,
          .tile_rows = K::kRows,
          .tile_cols = K::kVectors * K::kLanes,
          .depth_step = 1,
          .lanes_per_cycle = K::kLanes * K::kVectorsInTwoCycles / 2,
          .looks_ahead = K::kLooksAhead && !is_complex(sum),
          .hazard = hazard,
          .outer = outer,
          .dot = dot};
}

}  // namespace tilegemm::cpu
