#version 450
// rms_norm or, if it CENTRES, layer_norm. `b` has the weights and `c` the shifts.
// For Vulkan 1.1: F32
#define ARGUMENTS NORM_ARGUMENTS
#include "layers/rows.glsl"

// Each sum is taken in several units at once, so that float32's range holds one of them.
const float LIFT = 1208925819614629174706176.0;  // 2^80
const vec3 UNITS = vec3(1, 1 / LIFT, LIFT);

shared vec4 shares[THREADS];

// Every thread of the row gets the same bits.
vec4 mean_over_row(vec4 own) {
  const uint id = gl_LocalInvocationIndex;
  barrier();
  shares[id] = own;
  [[unroll]] for (uint half_count = K_THREADS / 2; half_count > 0; half_count /= 2) {
    barrier();
    if (lane < half_count) shares[id] += shares[id + half_count];
  }
  barrier();
  return shares[id - lane] / float(args.n);
}

float total_of(vec4 x) { return (x.x + x.y) + (x.z + x.w); }

// Huge values are scaled before the subtraction, and tiny ones after it, lest either overflow.
vec4 deviation(vec4 x, float mean, float unit) {
  precise const vec4 scaled = (x * min(unit, 1) - mean * min(unit, 1)) * max(unit, 1);
  return scaled;
}

// Measured from the first element, it is exact for a constant row, however loose the division.
float find_mean() {
  const float first = has_row ? read_row(0, 1).x : 0;
  vec4 sums = vec4(0);
  FOR_OWN_QUADS(col, args.n) {
    const vec4 x = read_row(col, args.n - col);
    [[unroll]] for (uint i = 0; i < 2; ++i) {
      sums[i] += total_of(first_of(deviation(x, first, UNITS[i]), int(args.n - col)));
    }
  }
  precise const vec4 means = mean_over_row(sums) + first * vec4(UNITS.xy, 0, 0);
  return is_finite(means).x ? means.x : means.y * LIFT;
}

void main() {
  find_row();
  const float mean = CENTRES ? find_mean() : 0;
  vec4 sums = vec4(0);  // The squares in each unit, and the plain deviations.
  FOR_OWN_QUADS(col, args.n) {
    const vec4 x = read_row(col, args.n - col);
    [[unroll]] for (uint i = 0; i < 3; ++i) {
      const vec4 apart = first_of(deviation(x, mean, UNITS[i]), int(args.n - col));
      sums[i] += dot(apart, apart);
      if (i == 0) sums.w += total_of(apart);
    }
  }
  const vec4 moments = mean_over_row(sums);
  const uint choice = !is_finite(moments).x ? 1 : moments.x + args.epsilon < 1 / LIFT ? 2 : 0;
  const float unit = UNITS[choice];
  // The mean was rounded, which shows if the spread is small beside it.
  const float rest = CENTRES && is_finite(moments).w ? moments.w * unit : 0;
  precise const float variance = moments[choice] - rest * rest;
  precise const float widened = (variance < 0 ? 0 : variance) + args.epsilon * unit * unit;
  const float factor = inversesqrt(widened);
  FOR_OWN_QUADS(col, args.n) {
    const uint count = args.n - col;
    precise vec4 y = (deviation(read_row(col, count), mean, unit) - rest) * factor;
    if (B_TYPE != ABSENT)
      y *= b_read_quad(element_index(args.b, 0, 0, col), args.b.col, count, B_ALIGNED);
    if (C_TYPE != ABSENT)
      y += c_read_quad(element_index(args.c, 0, 0, col), args.c.col, count, C_ALIGNED);
    write_quad(item, row, col, y, count);
  }
}
