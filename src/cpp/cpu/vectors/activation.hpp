// The activations, on whole vectors, accurate to a few ulp even far out in the negative tail.
//
// GELU and SiLU are relu(x) - t * w(t), with t = |x| and a weight w that decays exponentially.
#pragma once

#include <limits>

#include "core/problem.hpp"
#include "cpu/vectors/vector.hpp"
#include "lists/gelu_tail.inc"

namespace tilegemm::cpu {

template <class Isa, class T>
class Activations {
 public:
  using Vector = VectorOf<T, Isa::kVectorBytes>;

  template <Activation A>
  TILEGEMM_INLINE static Vector apply(Vector x) {
    const Vector positive_part = x < 0 ? Vector{} : x;
    if constexpr (A == Activation::Relu) {
      return positive_part;
    } else if constexpr (A == Activation::Gelu) {
      return positive_part - normal_tail(magnitude(x, kSingle ? 16 : 40));
    } else if constexpr (A == Activation::GeluTanh) {
      const Vector t = magnitude(x, kSingle ? 12 : 23);
      return positive_part - logistic_tail(t, tanh_gelu_exponent(t));
    } else if constexpr (A == Activation::Silu) {
      const Vector t = magnitude(x, kSingle ? 128 : 800);
      return positive_part - logistic_tail(t, {t, Vector{}});
    } else if constexpr (A == Activation::Sigmoid) {
      const Vector tail = logistic_tail(all(1), {capped(x, kSingle ? 128 : 800), Vector{}});
      return x > 0 ? 1 - tail : tail;
    } else {
      // Near zero, 1 - exp(-2t) would cancel, so there the series gives it without its first term.
      const Vector t = capped(x, 20);
      const Vector rise = t < all(0.25) ? -2 * t * series_from<1>(2 * t)
                                        : 1 - lifted_decay({2 * t, Vector{}}) * (1 / kLift);
      const Words sign = bits_as<Words>(x) & ~kMagnitude;
      return bits_as<Vector>((bits_as<Words>(rise / (2 - rise)) & kMagnitude) | sign);
    }
  }

  // exp(-z) for z from zero up, or zero where that would be subnormal. NaN stays.
  TILEGEMM_INLINE static Vector decay(Vector z) {
    return z > all(kSingle ? 87 : 708) ? Vector{} : lifted_decay<0>({z, Vector{}});
  }

 private:
  static constexpr bool kSingle = sizeof(T) == 4;
  using Word = std::conditional_t<kSingle, std::uint32_t, std::uint64_t>;
  using Words = VectorOf<Word, Isa::kVectorBytes>;
  static constexpr Word kMagnitude = ~Word{0} >> 1;
  static constexpr int kMantissaBits = std::numeric_limits<T>::digits - 1;
  // Exponentials carry this factor, so that a tail underflows only in its last operation.
  static constexpr int kLiftBits = kSingle ? 100 : 400;
  static constexpr T kLift = static_cast<T>(kSingle ? 0x1p100 : 0x1p400);

  // An exponential turns its argument's absolute error into relative error, so arguments are kept
  // to twice the precision.
  struct Wide {
    Vector high;
    Vector low;
  };

  TILEGEMM_INLINE static Vector all(double value) { return splat<Vector>(static_cast<T>(value)); }

  TILEGEMM_INLINE static Wide wide_constant(double high, double low) {
    return {all(high), all(high - static_cast<T>(high) + low)};
  }

  // Past `limit` the tail is zero, as it is at zero, where it needs no slow underflow. NaN stays.
  TILEGEMM_INLINE static Vector magnitude(Vector x, double limit) {
    const auto t = bits_as<Vector>(bits_as<Words>(x) & kMagnitude);
    return t > all(limit) ? Vector{} : t;
  }

  // The magnitude, or `limit` if that is less. NaN stays.
  TILEGEMM_INLINE static Vector capped(Vector x, double limit) {
    const auto t = bits_as<Vector>(bits_as<Words>(x) & kMagnitude);
    return t > all(limit) ? all(limit) : t;
  }

  TILEGEMM_INLINE static Wide exact_product(Vector x, Vector y) {
    const Vector high = x * y;
    if constexpr (Isa::kFusesMultiplyAdd) {
      return {high, Isa::multiply_add(x, y, -high)};
    } else {
      constexpr Word kUpperHalf = ~Word{0} << (kMantissaBits / 2 + 1);
      const auto x1 = bits_as<Vector>(bits_as<Words>(x) & kUpperHalf);
      const auto y1 = bits_as<Vector>(bits_as<Words>(y) & kUpperHalf);
      return {high, (x1 * y1 - high) + x1 * (y - y1) + (x - x1) * y1 + (x - x1) * (y - y1)};
    }
  }

  TILEGEMM_INLINE static Wide times(Wide x, Vector y) {
    const Wide product = exact_product(x.high, y);
    return {product.high, Isa::multiply_add(x.low, y, product.low)};
  }

  // 2^LiftBits * exp(-z), for z from zero up to where the tails are cut off.
  template <int LiftBits = kLiftBits>
  TILEGEMM_INLINE static Vector lifted_decay(Wide z) {
    // ln 2, with a first part short enough that its multiples are exact.
    constexpr double kLn2High = kSingle ? 0x1.62e4p-1 : 0x1.62e42feep-1;
    constexpr double kLn2Low = kSingle ? 1.4286068203094173e-06 : 1.9082149292705877e-10;
    // Adding this rounds to an integer, and leaves that integer's biased exponent in the low bits.
    constexpr double kRounder = 1.5 * static_cast<double>(Word{1} << kMantissaBits) +
                                (std::numeric_limits<T>::max_exponent - 1 + LiftBits);
    const Vector shifted = Isa::multiply_add(z.high, all(-1.4426950408889634), all(kRounder));
    const Vector power = shifted - all(kRounder);
    const Vector rest = Isa::multiply_add(power, all(kLn2High), z.high) +
                        Isa::multiply_add(power, all(kLn2Low), z.low);
    return series_from<0>(rest) * bits_as<Vector>(bits_as<Words>(shifted) << kMantissaBits);
  }

  // The series of exp(-r) from its term in r^First on, divided by that power of r.
  template <int First>
  TILEGEMM_INLINE static Vector series_from(Vector r) {
    constexpr int kDegree = kSingle ? 7 : 13;
    Vector series = all(kDecayTerm<First + kDegree>);
    unroll<kDegree>(TILEGEMM_UNROLLED(i) {
      series = Isa::multiply_add(series, r, all(kDecayTerm<First + kDegree - 1 - i>));
    });
    return series;
  }

  // The Taylor coefficients of exp(-r).
  template <int Power>
  static constexpr double kDecayTerm = [] {
    double term = 1;
    for (int i = 1; i <= Power; ++i) term /= -i;
    return term;
  }();

  // t * Phi(-t)
  TILEGEMM_INLINE static Vector normal_tail(Vector t) {
    // This is (1 + q) / 2 for the fit's q, which saves a second division.
    const Vector ratio = t / (t + 4);
    const Vector q = Isa::multiply_add(ratio, all(2), all(-1));
    Vector fit{};
#define TILEGEMM_HORNER_STEP(coefficient, in_glsl) \
  fit = Isa::multiply_add(fit, q, all(coefficient));
    if constexpr (kSingle) {
      GELU_TAIL_FLOAT32(TILEGEMM_HORNER_STEP)
    } else {
      GELU_TAIL_FLOAT64(TILEGEMM_HORNER_STEP)
    }
#undef TILEGEMM_HORNER_STEP
    return lifted_decay(exact_product(t, t * all(0.5))) * (ratio * fit) * (1 / kLift);
  }

  // t / (1 + exp(z))
  TILEGEMM_INLINE static Vector logistic_tail(Vector t, Wide z) {
    const Vector decay = lifted_decay(z);
    return t * decay / (decay + kLift);
  }

  // sqrt(8 / pi) * (t + 0.044715 t^3), since (1 + tanh(u)) / 2 is the logistic function of 2u.
  TILEGEMM_INLINE static Wide tanh_gelu_exponent(Vector t) {
    const Wide linear = wide_constant(1.5957691216057308, -9.96930880911092e-17);
    const Wide square =
        times(times(wide_constant(0.07135481627260025, -6.175149918155315e-19), t), t);
    const Vector sum = square.high + linear.high;
    // The larger term goes first, for the rounding error to come out exactly.
    const Vector larger = square.high > linear.high ? square.high : linear.high;
    const Vector smaller = square.high < linear.high ? square.high : linear.high;
    return times({sum, (larger - sum) + smaller + (square.low + linear.low)}, t);
  }
};

}  // namespace tilegemm::cpu
