// The activations, by the method of src/cpp/cpu/vectors/activation.hpp. GLSL's own exp() is too
// loose in the tails, and has no float64 form.
#include "lists/activations.inc"
#include "lists/gelu_tail.inc"

#define ACTIVATION_NUMBER(number, id, name) const uint id = number;
ACTIVATIONS(ACTIVATION_NUMBER)

#ifdef IS_DOUBLE
#define WIDE dvec2
#define BY_PRECISION(single, twice) twice
#define GELU_TAIL GELU_TAIL_FLOAT64
SCALAR upper_half(SCALAR x) {
  return packDouble2x32(unpackDouble2x32(x) & uvec2(0xF8000000u, ~0u));
}
SCALAR power_of_two(int exponent) { return packDouble2x32(uvec2(0, exponent + 1023 << 20)); }
#else
#define WIDE vec2
#define BY_PRECISION(single, twice) single
#define GELU_TAIL GELU_TAIL_FLOAT32
SCALAR upper_half(SCALAR x) { return uintBitsToFloat(floatBitsToUint(x) & 0xFFFFF000u); }
SCALAR power_of_two(int exponent) { return intBitsToFloat(exponent + 127 << 23); }
#endif

// A WIDE is a value and its rounding error. Vulkan does not promise that fma() is fused.
WIDE times(WIDE x, SCALAR y) {
  const SCALAR x1 = upper_half(x.x);
  const SCALAR y1 = upper_half(y);
  precise SCALAR high = x.x * y;
  precise SCALAR low = (x1 * y1 - high) + x1 * (y - y1) + (x.x - x1) * y1 + (x.x - x1) * (y - y1);
  return WIDE(high, fma(x.y, y, low));
}

// (1 - exp(-r)) / r, by its series.
SCALAR rise_over(SCALAR r) {
#define TERM(factorial) SCALAR(1 / factorial)
  const SCALAR terms[] = {TERM(1.0LF),          TERM(-2.0LF),          TERM(6.0LF),
                          TERM(-24.0LF),        TERM(120.0LF),         TERM(-720.0LF),
                          TERM(5040.0LF),       TERM(-40320.0LF),      TERM(362880.0LF),
                          TERM(-3628800.0LF),   TERM(39916800.0LF),    TERM(-479001600.0LF),
                          TERM(6227020800.0LF), TERM(-87178291200.0LF)};
  const int last = BY_PRECISION(7, 13);
  SCALAR series = terms[last];
  [[unroll]] for (int i = last - 1; i >= 0; --i) { series = fma(series, r, terms[i]); }
  return series;
}

// exp(-z), as a fraction near 1 and a power of two.
SCALAR decay(WIDE z, out int exponent) {
  const SCALAR power = roundEven(z.x * BY_PRECISION(1.44269504, 1.4426950408889634LF));
  precise SCALAR rest = (z.x - power * BY_PRECISION(0.693145751953125, 0.6931471803691238LF)) +
                        (z.y - power * BY_PRECISION(1.42860682e-06, 1.9082149292705877e-10LF));
  exponent = -int(power);
  return fma(-rest, rise_over(rest), SCALAR(1));
}

// In two steps, so that each factor is a normal number. A driver's ldexp() can be far slower.
SCALAR times_power_of_two(SCALAR x, int exponent) {
  precise SCALAR product = x * power_of_two(exponent >> 1) * power_of_two(exponent + 1 >> 1);
  return product;
}

SCALAR normal_tail(SCALAR t) {
  const SCALAR ratio = t / (t + 4);
  const SCALAR q = 2 * ratio - 1;
  SCALAR fit = 0;
#define HORNER_STEP(in_cpp, coefficient) fit = fma(fit, q, coefficient);
  GELU_TAIL(HORNER_STEP)
  int exponent;
  const SCALAR fraction = decay(times(WIDE(t, 0), t / 2), exponent);
  return times_power_of_two(fraction * ratio * fit, exponent);
}

SCALAR logistic_tail(SCALAR t, WIDE z) {
  int exponent;
  const SCALAR fraction = decay(z, exponent);
  return times_power_of_two(t * fraction / (1 + times_power_of_two(fraction, exponent)), exponent);
}

WIDE tanh_gelu_exponent(SCALAR t) {
  const WIDE linear = BY_PRECISION(WIDE(1.59576917, -4.53406804e-08),
                                   WIDE(1.5957691216057308LF, -9.96930880911092e-17LF));
  const WIDE cubic = BY_PRECISION(WIDE(0.0713548139, 2.3988324e-09),
                                  WIDE(0.07135481627260025LF, -6.175149918155315e-19LF));
  const WIDE square = times(times(cubic, t), t);
  precise SCALAR sum = square.x + linear.x;
  precise SCALAR error = (max(square.x, linear.x) - sum) + min(square.x, linear.x);
  return times(WIDE(sum, error + square.y + linear.y), t);
}

SCALAR hyperbolic_tangent(SCALAR x) {
  const SCALAR t = min(abs(x), 20);
  int exponent;
  const SCALAR fraction = decay(WIDE(2 * t, 0), exponent);
  const SCALAR rise = t < 0.25 ? 2 * t * rise_over(2 * t) : 1 - fraction * power_of_two(exponent);
  return x == 0 ? x : sign(x) * (rise / (2 - rise));
}

SCALAR activate_number(SCALAR x) {
  if (ACTIVATION == Tanh) return hyperbolic_tangent(x);
  if (ACTIVATION == Sigmoid) {
    const SCALAR tail = logistic_tail(1, WIDE(min(abs(x), BY_PRECISION(128, 800)), 0));
    return x > 0 ? 1 - tail : tail;
  }
  const SCALAR positive_part = max(x, 0);
  if (ACTIVATION == Relu) return positive_part;
  if (ACTIVATION == Gelu) return positive_part - normal_tail(min(abs(x), BY_PRECISION(16, 40)));
  const SCALAR t = min(abs(x), ACTIVATION == Silu ? BY_PRECISION(128, 800) : BY_PRECISION(12, 23));
  return positive_part - logistic_tail(t, ACTIVATION == Silu ? WIDE(t, 0) : tanh_gelu_exponent(t));
}

// A branch for NaN would keep the elements of a quad from being worked on side by side.
SCALAR activate(SCALAR x) { return ACTIVATION == 0 ? x : mix(activate_number(x), x, isnan(x)); }
