#version 450
// Attention on matrix units. Each subgroup has one row of fragments, whose queries and sums stay in
// its registers. The scores pass through shared memory, and the weights come back in 16 bits.
// For Vulkan 1.3: F16_F32 BF16_F32
#include "tiles/matrix_types.glsl"
#include "layers/partial_softmax.glsl"

#define STAGED uvec2
const uint HEAD_UNIT = FRAGMENT_K, VALUE_UNIT = FRAGMENT_N, PAD_QUADS = 2;
#include "layers/attention_tile.glsl"

#define READ_ELEMENT(name, index, step, count, i) \
  (name##_bits(index + min(i, (count) - 1) * (step)).x & 0xFFFFu)
#define READ_PAIR(name, index, step, count, i) \
  (READ_ELEMENT(name, index, step, count, i) | READ_ELEMENT(name, index, step, count, i + 1) << 16)
#define READ_STAGED(name, index, step, count, aligned) \
  (aligned                                             \
       ? name##_quad_words(index).xy                   \
       : uvec2(READ_PAIR(name, index, step, count, 0u), READ_PAIR(name, index, step, count, 2u)))
#define QUERY_STAGE stage

#ifdef ELEMENT_F16
const uint EXPONENT_BITS = 0x7C00u;
const float WEIGHT_LIFT = 32768;  // Keeps small weights from underflowing.
#define narrowed to_float16
#else
const uint EXPONENT_BITS = 0x7F80u;
const float WEIGHT_LIFT = 1;
#define narrowed to_bfloat16
#endif

const uint WEIGHT_PITCH = KEY_QUADS + PAD_QUADS;
shared uvec2 weight_stage[TILE_M * WEIGHT_PITCH];

const uint HEAD_STEPS = 4 * HEAD_QUADS / FRAGMENT_K;
const uint SUMS_ACROSS = 4 * VALUE_QUADS / FRAGMENT_N;
const uint SCORES_ACROSS = TILE_N / FRAGMENT_N;
A_FRAGMENT queries[HEAD_STEPS];
SUM_FRAGMENT sums[SUMS_ACROSS];

// The workgroup has enough threads for the device's largest subgroups. Any left over only help with
// the loads and the softmax.
bool owns_rows() { return gl_SubgroupID < TILE_M / FRAGMENT_M; }
uint top_row() { return gl_SubgroupID * FRAGMENT_M; }

uvec2 first_of(uvec2 elements, int count) {
  const ivec2 kept = count - ivec2(0, 2);
  return elements & mix(mix(uvec2(0), uvec2(0xFFFFu), equal(kept, ivec2(1))), uvec2(~0u),
                        greaterThan(kept, ivec2(1)));
}

bool clear_strays(inout uvec2 values) {
  // Adding one to an exponent carries into the sign only if all its bits are set.
  const uint lowest_bit = EXPONENT_BITS & -EXPONENT_BITS;
  const uvec2 strays = (values & EXPONENT_BITS * 0x10001u) + lowest_bit * 0x10001u & 0x80008000u;
  values &= ~((strays >> 15) * 0xFFFFu);
  return strays != uvec2(0);
}

void start_sums() {
  if (!owns_rows()) return;
  [[unroll]] for (uint step = 0; step < HEAD_STEPS; ++step) {
    coopMatLoad(queries[step], stage, top_row() * PITCH + step * FRAGMENT_K / 4, PITCH, ROW_MAJOR);
  }
  [[unroll]] for (uint across = 0; across < SUMS_ACROSS; ++across) {
    sums[across] = SUM_FRAGMENT(0);
  }
}

void store_in_scores(SUM_FRAGMENT fragment, uint across) {
  coopMatStore(fragment, scores, top_row() * SCORE_PITCH + across * FRAGMENT_N / 4, SCORE_PITCH,
               ROW_MAJOR);
}

void score_keys() {
  if (!owns_rows()) return;
  [[unroll]] for (uint across = 0; across < SCORES_ACROSS; ++across) {
    SUM_FRAGMENT dots = SUM_FRAGMENT(0);
    [[unroll]] for (uint step = 0; step < HEAD_STEPS; ++step) {
      B_FRAGMENT keys;
      coopMatLoad(keys, stage, across * FRAGMENT_N * PITCH + step * FRAGMENT_K / 4, PITCH,
                  COLUMN_MAJOR);
      dots = coopMatMulAdd(queries[step], keys, dots);
    }
    store_in_scores(dots, across);
  }
}

void keep_weights(uint row, uint quad, vec4 weights) {
  weight_stage[row * WEIGHT_PITCH + quad] =
      uvec2(narrowed(weights.x) & 0xFFFFu | narrowed(weights.y) << 16,
            narrowed(weights.z) & 0xFFFFu | narrowed(weights.w) << 16);
}

// Which lane holds which row is the driver's secret, so the factors go in a fragment too.
void keep_shrinkage(uint row, uint lane, float shrinkage) {
  for (uint quad = lane; quad < FRAGMENT_N / 4; quad += K_THREADS) {
    scores[row * SCORE_PITCH + quad] = vec4(shrinkage);
  }
}

void add_weighted_values() {
  if (!owns_rows()) return;
  SUM_FRAGMENT shrinkages;
  coopMatLoad(shrinkages, scores, top_row() * SCORE_PITCH, SCORE_PITCH, ROW_MAJOR);
  [[unroll]] for (uint across = 0; across < SUMS_ACROSS; ++across) {
    sums[across] = sums[across] * shrinkages;
  }
  [[unroll]] for (uint key = 0; key < TILE_N; key += FRAGMENT_K) {
    A_FRAGMENT weights;
    coopMatLoad(weights, weight_stage, top_row() * WEIGHT_PITCH + key / 4, WEIGHT_PITCH, ROW_MAJOR);
    [[unroll]] for (uint across = 0; across < SUMS_ACROSS; ++across) {
      B_FRAGMENT values;
      coopMatLoad(values, stage, key * PITCH + across * FRAGMENT_N / 4, PITCH, ROW_MAJOR);
      sums[across] = coopMatMulAdd(weights, values, sums[across]);
    }
  }
}

// The sums leave through the place of the scores, TILE_N columns at a time.
void emit_sums() {
  [[dont_unroll]] for (uint first = 0; first < SUMS_ACROSS; first += SCORES_ACROSS) {
    [[unroll]] for (uint across = 0; across < SUMS_ACROSS; ++across) {
      if (owns_rows() && across - across % SCORES_ACROSS == first) {
        store_in_scores(sums[across], across % SCORES_ACROSS);
      }
    }
    barrier();
    [[dont_unroll]] for (uint id = gl_LocalInvocationIndex; id < TILE_M * KEY_QUADS;
                         id += THREADS) {
      emit(id / KEY_QUADS, first * FRAGMENT_N / 4 + id % KEY_QUADS,
           scores[id / KEY_QUADS * SCORE_PITCH + id % KEY_QUADS]);
    }
    barrier();
  }
}

#include "layers/attention_loop.glsl"
