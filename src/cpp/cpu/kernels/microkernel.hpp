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
  // The lanes in an element of `a`, and in one of `b` and the sums: two if it is complex.
  static constexpr int kRealsInA = 1;
  static constexpr int kRealsInSum = 1;
  static constexpr int kRows = Isa::kTileRows;
  static constexpr int kVectors = Isa::kTileVectors;
  static_assert(kRows * kVectors + kVectors + 1 <= Isa::kRegisters,
                "the tile must fit in registers");

  static constexpr bool kLooksAhead = std::is_floating_point_v<Lane> && kGroup == 1;
  // Whether it also has `multiply_add_lane<Lane>`, which takes that one lane of `a` for all of
  // them.
  static constexpr bool kMultipliesByLane = Isa::kMultipliesByLane;
  // Whether each line of `a` and `b` ends in one more lane, which is added to its sums.
  static constexpr bool kHasCorrections = false;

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
  static constexpr bool kMultipliesByLane = Isa::kMultipliesByLane && !std::is_integral_v<Lane>;

  template <int Number, class V>
  TILEGEMM_INLINE static V multiply_add_lane(V a, V b, V sum) {
    return Isa::template multiply_add_lane<Number>(a, b, sum);
  }

  template <class V>
  TILEGEMM_INLINE static V multiply_add(V a, V b, V sum) {
    if constexpr (std::is_integral_v<Lane>) {
      return a * b + sum;
    } else {
      return Isa::multiply_add(a, b, sum);
    }
  }
};

// A complex sum is kept as two real ones, which are joined at the end. So the loop along K is that
// of a real product, and reads both operands as they lie.
template <class Isa, class Lane, DType Element, int RealsInA>
struct ComplexLanes : PlainLanes<Isa, Lane, Element> {
  using Vector = VectorOf<Lane, Isa::kVectorBytes>;
  static constexpr int kRealsInA = RealsInA;
  static constexpr int kRealsInSum = 2;
  static constexpr int kRows = Isa::kTileRows / RealsInA;
  static constexpr bool kLooksAhead = false;

  // Lane i of the result is lane (i & Keep) ^ Flip.
  template <int Keep, int Flip>
  TILEGEMM_INLINE static Vector pick(Vector x) {
    return [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
      return shuffle<Isa, ((I & Keep) ^ Flip)...>(x, x);
    }(std::make_integer_sequence<int, kLanesOf<Vector>>{});
  }
  TILEGEMM_INLINE static Vector swap_parts(Vector x) { return pick<~0, 1>(x); }
  TILEGEMM_INLINE static Vector real_parts(Vector x) { return pick<~1, 0>(x); }
  TILEGEMM_INLINE static Vector imaginary_parts(Vector x) { return pick<~1, 1>(x); }

  TILEGEMM_INLINE static Vector signs(bool negates_real, bool negates_imaginary) {
    return zip<Isa, 0>(splat<Vector>(negates_real ? -1 : 1),
                       splat<Vector>(negates_imaginary ? -1 : 1));
  }

  // Joins the sums of `b` times the real parts of `a`, and times its imaginary parts.
  struct Joiner {
    Vector real_signs;
    Vector imaginary_signs;

    TILEGEMM_INLINE Joiner(bool conjugates_a, bool conjugates_b)
        : real_signs(signs(false, conjugates_b)),
          imaginary_signs(signs(conjugates_a == conjugates_b, conjugates_a)) {}

    TILEGEMM_INLINE Vector operator()(Vector by_real, Vector by_imaginary) const {
      return Isa::multiply_add(swap_parts(by_imaginary), imaginary_signs, by_real * real_signs);
    }
  };
};

// The record of a kernel whose tile is that of its traits.
template <class K>
constexpr Kernel vector_kernel(const char* name, DType sum, Accepts accepts,
                               std::span<const Loop> outer, std::span<const Loop> dot,
                               bool flushes_subnormals = false) {
  return {.name = name,
          .accepts = accepts,
          .element = is_complex(sum) ? sum : K::kElement,
          .has_real_a = K::kRealsInA < K::kRealsInSum,
          .sum = sum,
          .group = K::kGroup,
          .vector_lanes = K::kLanes,
          .tile_rows = K::kRows,
          .tile_cols = K::kVectors * K::kLanes,
          .depth_step = 1,
          .lanes_per_cycle = K::kLanes * K::kVectorsInTwoCycles / 2,
          .looks_ahead = K::kLooksAhead,
          .flushes_subnormals = flushes_subnormals,
          .outer = outer,
          .dot = dot};
}

}  // namespace tilegemm::cpu
