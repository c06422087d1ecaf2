#version 450
// rms_norm or, if it CENTRES, layer_norm. `b` has the weights and `c` the shifts.
// For Vulkan 1.1: F32
#define ARGUMENTS NORM_ARGUMENTS
#include "layers/rows.glsl"

// A thread loads PART_N quads at a time. If those are all that it has, it loads them only once.
vec4 held[PART_N];
vec4 weights[PART_N];
vec4 shifts[PART_N];

uint col_of(uint first, uint quad) { return first + 4 * quad * K_THREADS; }

// Quads past the end repeat the last.
void hold(uint first) {
  [[unroll]] for (uint quad = 0; quad < PART_N; ++quad) {
    const uint col = min(col_of(first, quad), args.n - 1 & ~3u), count = args.n - col;
    held[quad] = read_row(col, count);
    if (B_TYPE != ABSENT)
      weights[quad] = b_read_quad(args.b.offset + col * args.b.col, args.b.col, count, B_ALIGNED);
    if (C_TYPE != ABSENT)
      shifts[quad] = c_read_quad(args.c.offset + col * args.c.col, args.c.col, count, C_ALIGNED);
  }
}

bool has_held(uint first) {
  if (HOLDS_ROW) return first == 4 * lane;
  if (first < args.n) hold(first);
  return first < args.n;
}

// `count` is the number of elements from the quad's first to the end of the row.
#define FOR_HELD_QUADS(quad, count)                                                        \
  for (uint first = 4 * lane; has_held(first); first += 4 * PART_N * K_THREADS) [[unroll]] \
    for (int quad = 0, count = int(args.n - first); quad < PART_N;                         \
         ++quad, count -= int(4 * K_THREADS))

const uint ADDERS = K_THREADS < 8 ? K_THREADS : 8;
shared vec2 shares[THREADS];

// Of two sums, each of which a thread has in four parts. Every thread of the row gets the same
// bits.
vec2 means_over_row(vec4 first, vec4 second) {
  const uint id = gl_LocalInvocationIndex;
  const vec4 halves = vec4(first.xy + first.zw, second.xy + second.zw);
  vec2 own = halves.xz + halves.yw;
  barrier();
  shares[id] = own;
  barrier();
  if (lane < ADDERS) {
    [[unroll]] for (uint other = ADDERS; other < K_THREADS; other += ADDERS) {
      own += shares[id + other];
    }
    shares[id] = own;
  }
  barrier();
  vec2 total = shares[id - lane];
  [[unroll]] for (uint adder = 1; adder < ADDERS; ++adder) { total += shares[id - lane + adder]; }
  return total * (1 / float(args.n));
}

vec4 within_row(vec4 x, int count) {
  return WHOLE_QUADS ? (count > 0 ? x : vec4(0)) : first_of(x, count);
}

// A row whose squares leave float32's range is measured again, scaled by this or its inverse.
const float LIFT = 1208925819614629174706176.0;  // 2^80
float unit = 1;
shared bool needs_scaling;

// Huge values are scaled before the subtraction, and tiny ones after it, lest either overflow.
vec4 lowered(vec4 x, const bool scales) { return scales ? x * min(unit, 1) : x; }

vec4 deviation(vec4 x, float mean, const bool scales) {
  precise const vec4 apart = CENTRES ? lowered(x, scales) - mean : lowered(x, scales);
  precise const vec4 lifted = scales ? apart * max(unit, 1) : apart;
  return lifted;
}

struct Moments {
  float mean;    // Lowered.
  float square;  // The mean square of the deviations.
  float rest;    // Their mean, which shows if the spread is small beside the rounded `mean`.
};

Moments measure(const bool scales) {
  float mean = 0;
  if (CENTRES) {
    // Measured from the first element, it is exact for a constant row.
    const float start = lowered(read_row(0, 1), scales).x;
    vec4 sums = vec4(0);
    FOR_HELD_QUADS(quad, count) {
      precise const vec4 apart = lowered(held[quad], scales) - start;
      sums += within_row(apart, count);
    }
    mean = start + means_over_row(sums, vec4(0)).x;
  }
  vec4 squares = vec4(0), sums = vec4(0);
  FOR_HELD_QUADS(quad, count) {
    const vec4 apart = within_row(deviation(held[quad], mean, scales), count);
    squares = fma(apart, apart, squares);
    if (CENTRES) sums += apart;
  }
  const vec2 means = means_over_row(squares, sums);
  return Moments(mean, means.x, CENTRES ? means.y : 0);
}

void normalise(Moments moments, const bool scales) {
  precise const float variance = moments.square - moments.rest * moments.rest;
  precise const float widened = (variance < 0 ? 0 : variance) + args.epsilon * unit * unit;
  const float factor = inversesqrt(widened);
  FOR_HELD_QUADS(quad, count) {
    precise vec4 y = deviation(held[quad], moments.mean, scales);
    y = (CENTRES ? y - moments.rest : y) * factor;
    if (B_TYPE != ABSENT) y *= weights[quad];
    if (C_TYPE != ABSENT) y += shifts[quad];
    if (has_row && count > 0) write_row(args.n - count, y, count);
  }
}

void main() {
  find_row();
  if (HOLDS_ROW) hold(4 * lane);
  if (gl_LocalInvocationIndex == 0) needs_scaling = false;
  const Moments moments = measure(false);
  if (A_TYPE != F16) {
    if (moments.square + args.epsilon < 1 / LIFT) unit = LIFT;
    if (!is_finite(vec4(moments.square)).x) unit = 1 / LIFT;
    if (unit != 1) needs_scaling = true;
    barrier();
  }
  // All the rows of the workgroup go the same way, because of the barriers.
  if (A_TYPE != F16 && needs_scaling) {
    normalise(measure(true), true);
  } else {
    normalise(moments, false);
  }
}
