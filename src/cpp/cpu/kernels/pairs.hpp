// Kernels for instructions that multiply pairs of 16-bit neighbours along K, and add each pair up.
#pragma once

#include "cpu/kernels/dot_product.hpp"
#include "cpu/kernels/outer_product.hpp"
#include "cpu/pack/packers.hpp"

namespace tilegemm::cpu {

template <class Isa>
struct Int16Pairs : Microkernel<Isa, std::uint32_t, DType::I16> {
  static constexpr Index kVectorsInTwoCycles = 3;

  template <class V>
  TILEGEMM_INLINE static V multiply_add(V a, V b, V sum) {
    return Isa::dot_int16_pairs(a, b, sum);
  }
};

template <class Isa>
struct Bfloat16Pairs : Microkernel<Isa, float, DType::BF16> {
  static constexpr Index kVectorsInTwoCycles = 4;

  template <class V>
  TILEGEMM_INLINE static V multiply_add(V a, V b, V sum) {
    return Isa::dot_bfloat16_pairs(a, b, sum);
  }

  template <int Lane, class V>
  TILEGEMM_INLINE static V multiply_add_lane(V a, V b, V sum) {
    return Isa::template dot_bfloat16_pairs_by_lane<Lane>(a, b, sum);
  }
};

template <class K>
struct PairLoops {
  static constexpr Input kAsLines{&kLines, set_of(K::kElement)};
  static constexpr Loop kOuter[]{{&outer_product<K>, kAsLines, {&kGroupedPanels}}};
  static constexpr Loop kDot[]{{&dot_product<K>, kAsLines, kAsLines}};
};

template <class Isa, class K = Int16Pairs<Isa>>
inline constexpr Kernel kInt16Kernel = vector_kernel<K>(
    "i16x2", DType::I32, {kBytes | set_of(DType::I16), kBytes | set_of(DType::I16)},
    PairLoops<K>::kOuter, PairLoops<K>::kDot);

template <class Isa, class K = Bfloat16Pairs<Isa>>
inline constexpr Kernel kBfloat16Kernel = vector_kernel<K>(
    "bf16x2", DType::F32,
    {.a = set_of(DType::BF16), .b = set_of(DType::BF16), .needs_rows_to_repack = true},
    PairLoops<K>::kOuter, PairLoops<K>::kDot, /*flushes_subnormals=*/true);

}  // namespace tilegemm::cpu
