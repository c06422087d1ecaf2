#version 450
// Attention with the register tile kind. Each thread has PART_M rows: first their scores for PART_N
// keys, and then their sums for some quads of the values.
// For Vulkan 1.1: F32
#include "layers/partial_softmax.glsl"
#include "tiles/register_types.glsl"

const uint LINE_UNIT = 4, VALUES_LINE = 0, EPILOGUE_PACKETS = 0;
#include "layers/attention_tile.glsl"

#define QUERY_STAGE queries
const uint KEY_QUADS = TILE_N / 4;
const uint SCORE_PITCH = KEY_QUADS + 1;

shared vec4 queries[TILE_M * PITCH];
shared vec4 scores[TILE_M * SCORE_PITCH];
shared float shrinkages[TILE_M];

// K_THREADS neighbouring threads share the softmax of a row.
const uint OWN_QUADS = KEY_QUADS / K_THREADS;
shared float shares[TILE_M * K_THREADS];
uint own_row;
uint own_lane;
uvec2 own_place;
vec4 own_scores[OWN_QUADS];
float own_total = 0;
float own_reference;

const uint THREADS_ACROSS = TILE_N / PART_N;
const uint PART_QUADS = (VALUE_PACKETS + THREADS_ACROSS - 1) / THREADS_ACROSS;
vec4 sums[PART_M][PART_QUADS];

uint part_row(uint row) { return gl_LocalInvocationIndex / THREADS_ACROSS * PART_M + row; }
uint part_col(uint col) { return gl_LocalInvocationIndex % THREADS_ACROSS + col * THREADS_ACROSS; }

uvec4 stray_signs(vec4 values) { return uvec4(not(is_finite(values))); }
vec4 without_strays(vec4 values) { return mix(vec4(0), values, is_finite(values)); }

void start_sums() {
  own_row = gl_LocalInvocationIndex / K_THREADS;
  own_lane = gl_LocalInvocationIndex % K_THREADS;
  own_place = place_of(own_row);
  own_reference = LOWEST_SCORE;
  [[unroll]] for (uint i = 0; i < PART_M * PART_QUADS; ++i) {
    sums[i / PART_QUADS][i % PART_QUADS] = vec4(0);
  }
}

void read_scores(uint first_key) {
  float largest = MINUS_INFINITY;
  [[unroll]] for (uint i = 0; i < 4 * OWN_QUADS; ++i) {
    const uint quad = i / 4 * K_THREADS + own_lane;
    own_scores[i / 4][i % 4] = masked(scores[own_row * SCORE_PITCH + quad][i % 4] * args.scale,
                                      mask_term(own_place, first_key + 4 * quad + i % 4));
    largest = max(largest, own_scores[i / 4][i % 4]);
  }
  shares[gl_LocalInvocationIndex] = largest;
}

void score_keys(uint first_key) {
  // Each score is four sums along the head, which are added last.
  vec4 dots[PART_M][PART_N];
  [[unroll]] for (uint i = 0; i < PART_M * PART_N; ++i) { dots[i / PART_N][i % PART_N] = vec4(0); }
  for (uint quad = 0; quad < HEAD_PACKETS; ++quad) {
    [[unroll]] for (uint i = 0; i < PART_M * PART_N; ++i) {
      dots[i / PART_N][i % PART_N] =
          fma(queries[part_row(i / PART_N) * PITCH + quad],
              stage[part_col(i % PART_N) * PITCH + quad], dots[i / PART_N][i % PART_N]);
    }
  }
  [[unroll]] for (uint i = 0; i < PART_M * PART_N; ++i) {
    const vec4 parts = dots[i / PART_N][i % PART_N];
    const uint key = part_col(i % PART_N);
    scores[part_row(i / PART_N) * SCORE_PITCH + key / 4][key % 4] =
        (parts.x + parts.y) + (parts.z + parts.w);
  }
  barrier();
  if (own_row < TILE_M) read_scores(first_key);
}

void weigh_scores() {
  const float before = own_reference;
  [[unroll]] for (uint lane = 0; lane < K_THREADS; ++lane) {
    own_reference = max(own_reference, shares[own_row * K_THREADS + lane]);
  }
  const float shrinkage = weight_of(before, own_reference);
  vec4 total = vec4(0);
  [[unroll]] for (uint i = 0; i < OWN_QUADS; ++i) {
    vec4 weights;
    [[unroll]] for (uint j = 0; j < 4; ++j) {
      weights[j] = weight_of(own_scores[i][j], own_reference);
    }
    scores[own_row * SCORE_PITCH + i * K_THREADS + own_lane] = weights;
    total += weights;
  }
  own_total = own_total * shrinkage + ((total.x + total.y) + (total.z + total.w));
  if (own_lane == 0) shrinkages[own_row] = shrinkage;
}

void add_weighted_values() {
  if (own_row < TILE_M) weigh_scores();
  barrier();
  [[unroll]] for (uint i = 0; i < PART_M * PART_QUADS; ++i) {
    sums[i / PART_QUADS][i % PART_QUADS] *= shrinkages[part_row(i / PART_QUADS)];
  }
  for (uint keys = 0; keys < KEY_QUADS; ++keys) {
    vec4 weights[PART_M];
    [[unroll]] for (uint row = 0; row < PART_M; ++row) {
      weights[row] = scores[part_row(row) * SCORE_PITCH + keys];
    }
    [[unroll]] for (uint i = 0; i < 4 * PART_QUADS; ++i) {
      const uint quad = min(part_col(i / 4), VALUE_PACKETS - 1);
      const vec4 values = stage[(4 * keys + i % 4) * PITCH + quad];
      [[unroll]] for (uint row = 0; row < PART_M; ++row) {
        multiply_add(sums[row][i / 4], weights[row][i % 4], values);
      }
    }
  }
  barrier();
}

void emit_sums() {
  if (own_row < TILE_M) shares[gl_LocalInvocationIndex] = own_total;
  barrier();
  if (own_row < TILE_M && own_lane == 0) {
    [[unroll]] for (uint lane = 1; lane < K_THREADS; ++lane) {
      own_total += shares[gl_LocalInvocationIndex + lane];
    }
    totals[own_row] = own_total;
    references[own_row] = own_reference;
  }
  barrier();
  // Only the choice of quad is unrolled, so that `emit` is compiled once.
  [[dont_unroll]] for (uint i = 0; i < PART_M * PART_QUADS; ++i) {
    vec4 chosen = vec4(0);
    [[unroll]] for (uint candidate = 0; candidate < PART_M * PART_QUADS; ++candidate) {
      if (candidate == i) chosen = sums[candidate / PART_QUADS][candidate % PART_QUADS];
    }
    emit(part_row(i / PART_QUADS), part_col(i % PART_QUADS), chosen);
  }
}

#include "layers/attention_loop.glsl"
