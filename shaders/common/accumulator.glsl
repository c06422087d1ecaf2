// The type that sums are held in, fixed when the shader is compiled: SUM is one value, QUAD four
// neighbours, and SCALAR a real or integer scalar of the same precision.
#include "common/narrow_floats.glsl"
#include "common/small_types.glsl"

#if defined(SUM_I32)
#define SCALAR uint
#define QUAD uvec4
#elif defined(SUM_I64)
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#define SCALAR uint64_t
#define QUAD u64vec4
#elif defined(SUM_F32)
#define SCALAR float
#define QUAD vec4
#elif defined(SUM_F64)
#define SCALAR double
#define QUAD dvec4
#elif defined(SUM_C64)
#define SCALAR float
#define SUM vec2
#define QUAD mat4x2
#elif defined(SUM_C128)
#define SCALAR double
#define SUM dvec2
#define QUAD dmat4x2
#endif

#if defined(SUM_I32) || defined(SUM_I64)
#define IS_INTEGER
#elif defined(SUM_C64) || defined(SUM_C128)
#define IS_COMPLEX
#endif
#if defined(SUM_F64) || defined(SUM_C128)
#define IS_DOUBLE
#endif

#ifdef IS_COMPLEX
SUM from_scalar(SCALAR real) { return SUM(real, 0); }

// A real factor must not turn an infinite part into NaN.
SUM scaled(SUM x, SUM factor) {
  return factor.y == 0 ? x * factor.x : x * factor.x + SUM(-x.y, x.x) * factor.y;
}

void multiply_add(inout QUAD sums, SUM x, QUAD y) {
  if (CONJUGATES_A) x.y = -x.y;
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    if (CONJUGATES_B) y[i].y = -y[i].y;
    sums[i] = fma(x.yy, SUM(-y[i].y, y[i].x), fma(x.xx, y[i], sums[i]));
  }
}
#else
#define SUM SCALAR
SUM from_scalar(SCALAR real) { return real; }

SUM scaled(SUM x, SUM factor) { return x * factor; }

void multiply_add(inout QUAD sums, SUM x, QUAD y) {
#ifdef IS_INTEGER
  sums += x * y;
#else
  sums = fma(QUAD(x), y, sums);
#endif
}
#endif

const QUAD ZERO_QUAD = QUAD(0);

QUAD first_of(QUAD quad, int count) {
  [[unroll]] for (int i = 0; i < 4; ++i) { quad[i] = i < count ? quad[i] : SUM(0); }
  return quad;
}

void transpose_quads(inout QUAD quads[4]) {
  const QUAD q[4] = quads;
  [[unroll]] for (uint i = 0; i < 4; ++i) { quads[i] = QUAD(q[0][i], q[1][i], q[2][i], q[3][i]); }
}

SCALAR from_signed(int value) {
#ifdef SUM_I64
  return SCALAR(int64_t(value));
#else
  return SCALAR(value);
#endif
}

SCALAR from_integer64(uvec2 words, bool is_signed) {
#if defined(SUM_I32)
  return words.x;
#elif defined(SUM_I64)
  return pack64(words);
#else
  // Converting the magnitude keeps the two halves from cancelling.
  const bool negative = is_signed && int(words.y) < 0;
  if (negative) words = uvec2(-words.x, ~words.y + uint(words.x == 0));
#ifdef IS_DOUBLE
  const SCALAR magnitude = SCALAR(words.y) * 4294967296.0lf + SCALAR(words.x);
#else
  // The top 32 bits, with the lowest standing for all the rest, round as the whole would.
  const int shift = findMSB(words.y) + 1;
  const uint dropped = shift == 32 ? words.x : words.x & (1u << shift) - 1;
  const uint top = shift == 32 ? words.y : words.y << 1 << 31 - shift | words.x >> shift;
  const SCALAR magnitude = ldexp(SCALAR(top | uint(dropped != 0)), shift);
#endif
  return negative ? -magnitude : magnitude;
#endif
}

// Whether what is read goes straight on to a 16-bit float.
#ifndef ROUNDS_AGAIN
#define ROUNDS_AGAIN false
#endif

SCALAR from_float64(uvec2 words) {
#ifdef IS_DOUBLE
  return packDouble2x32(words);
#else
  return SCALAR(float64_bits_to_float(words, ROUNDS_AGAIN));
#endif
}
