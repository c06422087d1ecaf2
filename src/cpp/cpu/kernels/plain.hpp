// The kernels with one element to a lane. Between them they accept every problem.
#pragma once

#include "cpu/kernels/across_batch.hpp"
#include "cpu/kernels/dot_product.hpp"
#include "cpu/kernels/exact_weights.hpp"
#include "cpu/kernels/outer_product.hpp"
#include "cpu/kernels/strided_product.hpp"
#include "cpu/pack/packers.hpp"

namespace tilegemm::cpu {

template <class Isa, class Lane, DType Type, TypeSet SameBits = set_of(Type)>
struct Plain {
  using K = std::conditional_t<is_complex(Type), ComplexLanes<Isa, Lane, real_type(Type), 2>,
                               PlainLanes<Isa, Lane, Type>>;
  static constexpr Input kAsLines{&kLines, SameBits};
  static constexpr Loop kOuter[]{{&outer_product<K>, kAsLines, {&kPanels, SameBits}}};
  static constexpr Loop kDot[]{{&dot_product<K>, kAsLines, kAsLines}};
  static constexpr Loop kStrided{&strided_product<K>, {nullptr, SameBits}, {nullptr, SameBits}};

  static constexpr Kernel kernel(const char* name, std::span<const Loop> outer = kOuter,
                                 std::span<const Loop> dot = kDot) {
    Kernel kernel = vector_kernel<K>(name, Type, {}, outer, dot);
    kernel.strided = &kStrided;
    kernel.across = &across_batch<K>;
    return kernel;
  }
};

// A real `a` needs half the multiplications that it would as a complex one.
template <class Isa, class Lane, DType Type>
struct RealByComplex {
  using K = ComplexLanes<Isa, Lane, real_type(Type), 1>;
  static constexpr Loop kOuter[]{
      {&outer_product<K>, {&kLines, set_of(real_type(Type))}, {&kPanels, set_of(Type)}}};

  static constexpr Kernel kernel(const char* name) {
    return vector_kernel<K>(name, Type, {.a = ~kComplexTypes}, kOuter, {});
  }
};

// float32 also has loops that read 16-bit floats where they lie.
template <class Isa>
struct Float32 : Plain<Isa, float, DType::F32> {
  using Base = Plain<Isa, float, DType::F32>;
  using K = Base::K;
  using Base::kAsLines;
  using FromBfloat16 = HalfReader<K, DType::BF16>;
  // Without an instruction for float16, that loop is the one for bfloat16 again.
  static constexpr DType kHalf = Isa::kConvertsFloat16 ? DType::F16 : DType::BF16;
  using FromHalf = HalfReader<K, kHalf>;

  static constexpr Loop kOuter[]{
      Base::kOuter[0],
      {&outer_product<K, FromHalf>, kAsLines, {nullptr, set_of(kHalf)}},
      {&outer_product<K, FromBfloat16>, kAsLines, {nullptr, set_of(DType::BF16)}}};
  static constexpr Loop kDot[]{
      Base::kDot[0],
      {&dot_product<K, FromHalf>, {nullptr, set_of(kHalf)}, kAsLines},
      {&dot_product<K, FromBfloat16>, {nullptr, set_of(DType::BF16)}, kAsLines}};
};

// The given kernels, and then those that any problem can fall back on.
template <class Isa, class... Kernels>
constexpr auto with_plain_kernels(Kernels... first) {
  using enum DType;
  using Single = Float32<Isa>;
  return std::array{first...,
                    kFusedWeightsKernel<Isa>,
                    kDecodedWeightsKernel<Isa>,
                    Single::kernel("f32", Single::kOuter, Single::kDot),
                    Plain<Isa, double, F64>::kernel("f64"),
                    RealByComplex<Isa, float, C64>::kernel("f32_by_c64"),
                    RealByComplex<Isa, double, C128>::kernel("f64_by_c128"),
                    Plain<Isa, float, C64>::kernel("c64"),
                    Plain<Isa, double, C128>::kernel("c128"),
                    Plain<Isa, std::uint32_t, I32, set_of(I32, U32)>::kernel("i32"),
                    Plain<Isa, std::uint64_t, I64, set_of(I64, U64)>::kernel("i64")};
}

}  // namespace tilegemm::cpu
