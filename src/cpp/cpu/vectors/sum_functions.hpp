// The arithmetic of the epilogue, on runs of sums.
#pragma once

#include "cpu/vectors/activation.hpp"
#include "cpu/vectors/functions.hpp"
#include "cpu/vectors/vector.hpp"

namespace tilegemm::cpu {

// T is a real type, or the type of each half of a complex one.
template <class Isa, class T, bool IsComplex>
class SumArithmetic {
  using Vector = VectorOf<T, Isa::kVectorBytes>;
  static constexpr Index kLanes = kLanesOf<Vector>;

  // sums = update(sums, terms)
  template <class Update>
  TILEGEMM_INLINE static void for_vectors(std::byte* sums, const std::byte* terms, Index count,
                                          const Update& update) {
    const Index lanes = count * (IsComplex ? 2 : 1);
    const Index whole = lanes / kLanes * sizeof(Vector);
    for (Index at = 0; at < whole; at += sizeof(Vector)) {
      store(sums + at, update(load<Vector>(sums + at), load<Vector>(terms + at)));
    }
    if (const int tail = static_cast<int>(lanes % kLanes); tail != 0) {
      const Vector last = update(Isa::template load_first<Vector>(sums + whole, tail),
                                 Isa::template load_first<Vector>(terms + whole, tail));
      Isa::store_first(sums + whole, last, tail);
    }
  }

  // `real` and `imag` have their value in both lanes of each complex number.
  TILEGEMM_INLINE static Vector times(Vector x, Vector real, Vector imag) {
    if constexpr (IsComplex) {
      Vector times_i;
      unroll<kLanes>(TILEGEMM_UNROLLED(i) { times_i[i()] = i % 2 == 0 ? -x[i ^ 1] : x[i ^ 1]; });
      // A real factor must not turn an infinite part into NaN.
      return imag == 0 ? x * real : x * real + times_i * imag;
    } else {
      return x * real;
    }
  }

  TILEGEMM_INLINE static auto multiplier(const Scalar& factor) {
    const auto* bytes = reinterpret_cast<const std::byte*>(&factor.bytes);
    const auto real = splat<Vector>(load<T>(bytes));
    const auto imag = splat<Vector>(IsComplex ? load<T>(bytes + sizeof(T)) : 0);
    return [real, imag](Vector x) __attribute__((always_inline)) { return times(x, real, imag); };
  }

  static void multiply(std::byte* sums, Index count, const std::byte* factors) {
    for_vectors(sums, factors, count, [](Vector sum, Vector factor) {
      Vector real = factor;
      Vector imag{};
      unroll<IsComplex ? kLanes : 0>(TILEGEMM_UNROLLED(i) {
        real[i()] = factor[i & ~1];
        imag[i()] = factor[i | 1];
      });
      return times(sum, real, imag);
    });
  }

  static void scale(std::byte* sums, Index count, const Scalar& factor) {
    const auto scaled = multiplier(factor);
    for_vectors(sums, sums, count, [scaled](Vector sum, Vector) { return scaled(sum); });
  }

  static void add(std::byte* sums, Index count, const std::byte* terms, const Scalar& factor) {
    if (factor.is_one) {
      for_vectors(sums, terms, count, [](Vector sum, Vector term) { return sum + term; });
    } else {
      const auto scaled = multiplier(factor);
      for_vectors(sums, terms, count,
                  [scaled](Vector sum, Vector term) { return sum + scaled(term); });
    }
  }

  static void activate(std::byte* sums, Index count, Activation activation) {
    if constexpr (std::is_floating_point_v<T> && !IsComplex) {
      unroll<kActivationCount - 1>(TILEGEMM_UNROLLED(i) {
        constexpr auto kCandidate = static_cast<Activation>(i + 1);
        if (activation != kCandidate) return;
        for_vectors(sums, sums, count, [](Vector sum, Vector) __attribute__((always_inline)) {
          return Activations<Isa, T>::template apply<kCandidate>(sum);
        });
      });
    }
  }

 public:
  static constexpr SumFunctions kFunctions{&scale, &add, &multiply, &activate};
};

template <class Isa>
const SumFunctions& sum_functions(DType accumulator) {
  switch (accumulator) {
    case DType::I32: return SumArithmetic<Isa, std::uint32_t, false>::kFunctions;
    case DType::I64: return SumArithmetic<Isa, std::uint64_t, false>::kFunctions;
    case DType::F32: return SumArithmetic<Isa, float, false>::kFunctions;
    case DType::F64: return SumArithmetic<Isa, double, false>::kFunctions;
    case DType::C64: return SumArithmetic<Isa, float, true>::kFunctions;
    default: return SumArithmetic<Isa, double, true>::kFunctions;
  }
}

}  // namespace tilegemm::cpu
