#version 450
// Attention with the register tile kind. Each thread has PART_M rows: first their scores for PART_N
// keys, and then their sums for some quads of the values.
// For Vulkan 1.1: F32
#include "layers/partial_softmax.glsl"

#define STAGED vec4
const uint HEAD_UNIT = 4, VALUE_UNIT = 4, PAD_QUADS = 1;
#include "layers/attention_tile.glsl"

#define READ_STAGED(name, index, step, count, aligned) name##_read_quad(index, step, count, aligned)
#define QUERY_STAGE queries
const float WEIGHT_LIFT = 1;

shared vec4 queries[TILE_M * PITCH];
shared float shrinkages[TILE_M];

const uint THREADS_ACROSS = TILE_N / PART_N;
const uint PART_QUADS = (VALUE_QUADS + THREADS_ACROSS - 1) / THREADS_ACROSS;
vec4 sums[PART_M][PART_QUADS];

uint part_row(uint row) { return gl_LocalInvocationIndex / THREADS_ACROSS * PART_M + row; }
uint part_col(uint col) { return gl_LocalInvocationIndex % THREADS_ACROSS + col * THREADS_ACROSS; }

bool clear_strays(inout vec4 values) {
  const bvec4 finite = is_finite(values);
  values = mix(vec4(0), values, finite);
  return !all(finite);
}

void start_sums() {
  [[unroll]] for (uint i = 0; i < PART_M * PART_QUADS; ++i) {
    sums[i / PART_QUADS][i % PART_QUADS] = vec4(0);
  }
}

void score_keys() {
  // Each score is four sums along the head, which are added last.
  vec4 dots[PART_M][PART_N];
  [[unroll]] for (uint i = 0; i < PART_M * PART_N; ++i) { dots[i / PART_N][i % PART_N] = vec4(0); }
  for (uint quad = 0; quad < HEAD_QUADS; ++quad) {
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
}

void keep_weights(uint row, uint quad, vec4 weights) { scores[row * SCORE_PITCH + quad] = weights; }

void keep_shrinkage(uint row, uint lane, float shrinkage) {
  if (lane == 0) shrinkages[row] = shrinkage;
}

void add_weighted_values() {
  [[unroll]] for (uint i = 0; i < PART_M * PART_QUADS; ++i) {
    sums[i / PART_QUADS][i % PART_QUADS] *= shrinkages[part_row(i / PART_QUADS)];
  }
  for (uint keys = 0; keys < KEY_QUADS; ++keys) {
    vec4 weights[PART_M];
    [[unroll]] for (uint row = 0; row < PART_M; ++row) {
      weights[row] = scores[part_row(row) * SCORE_PITCH + keys];
    }
    [[unroll]] for (uint i = 0; i < 4 * PART_QUADS; ++i) {
      const uint quad = min(part_col(i / 4), VALUE_QUADS - 1);
      const vec4 values = stage[(4 * keys + i % 4) * PITCH + quad];
      [[unroll]] for (uint row = 0; row < PART_M; ++row) {
        multiply_add(sums[row][i / 4], weights[row][i % 4], values);
      }
    }
  }
}

void emit_sums() {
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
