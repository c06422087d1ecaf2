#version 450
// Attention on matrix units. Each subgroup has one row of fragments, whose queries, scores and sums
// stay in its registers. Fragments here are as wide as they are deep.
//
// Which lane holds which row is the driver's secret, so a row's largest score can be found only
// through shared memory. That is rarely needed: a row keeps its reference until a score passes it
// by HEADROOM, and till then the softmax works on each element alone.
// For Vulkan 1.3: F16_F32 BF16_F32
#extension GL_KHR_shader_subgroup_vote : require
#include "tiles/matrix_types.glsl"
#include "layers/partial_softmax.glsl"

const uint FRAGMENT_QUADS = FRAGMENT_N / 4;
const uint SUMS_ACROSS = (VALUE_SIZE + FRAGMENT_N - 1) / FRAGMENT_N;
const uint HALF_ACROSS = (SUMS_ACROSS + 1) / 2;
const uint HALF_QUADS = HALF_ACROSS * FRAGMENT_QUADS;

const uint LINE_UNIT = FRAGMENT_K, VALUES_LINE = TILE_N,
           EPILOGUE_PACKETS = TILE_M * (HALF_QUADS + 1);
#include "layers/attention_tile.glsl"

#define QUERY_STAGE stage

// The lift keeps small weights from underflowing. The largest is just within float16.
const float HEADROOM = 2.75;
#ifdef ELEMENT_F16
const uint EXPONENT_BITS = 0x7C00u;
const float WEIGHT_LIFT = 4096;
#else
const uint EXPONENT_BITS = 0x7F80u;
const float WEIGHT_LIFT = 1.0 / 16;
#endif

const uint FRAGMENT_PACKETS = FRAGMENT_K / PACKET_LENGTH;
const uint HEAD_STEPS = HEAD_PACKETS / FRAGMENT_PACKETS;
const uint SCORES_ACROSS = TILE_N / FRAGMENT_N;
A_FRAGMENT queries[HEAD_STEPS];
A_FRAGMENT weights[SCORES_ACROSS];
SUM_FRAGMENT sums[SUMS_ACROSS];
SUM_FRAGMENT own_totals;  // All its columns are the same.
uint common_end;          // Of the keys that all of the subgroup's queries see.

// A lane's share of a fragment of sums. Where it is known, loops over it are sure to be unrolled.
#define PLACES(fragment) (LANE_SUMS != 0 ? LANE_SUMS : fragment.length())

// Each subgroup has room for one fragment of sums, where lanes can go by row and column.
const uint BOUNCE_PITCH = FRAGMENT_QUADS + 1;
shared vec4 bounced[TILE_M * BOUNCE_PITCH];
shared ELEMENT detours[LANE_SUMS != 0 ? 8 : TILE_M * FRAGMENT_N];

// The workgroup has enough threads for the device's largest subgroups. Any left over only help to
// load.
bool owns_rows() {
  return gl_NumSubgroups == TILE_M / FRAGMENT_M || gl_SubgroupID < TILE_M / FRAGMENT_M;
}
uint top_row() { return gl_SubgroupID * FRAGMENT_M; }

#define FOR_OWN_ROWS(row)                                                            \
  for (uint row = top_row() + gl_SubgroupInvocationID; row < top_row() + FRAGMENT_M; \
       row += gl_SubgroupSize)
// Each is a row and a quad of the bounced fragment.
#define FOR_OWN_QUADS(at)                                                     \
  for (uvec2 at = uvec2(top_row() + gl_SubgroupInvocationID / FRAGMENT_QUADS, \
                        gl_SubgroupInvocationID % FRAGMENT_QUADS);            \
       at.x < top_row() + FRAGMENT_M; at.x += gl_SubgroupSize / FRAGMENT_QUADS)

void bounce(SUM_FRAGMENT fragment) {
  wait_for_lanes();
  coopMatStore(fragment, bounced, top_row() * BOUNCE_PITCH, BOUNCE_PITCH, ROW_MAJOR);
  wait_for_lanes();
}

// Adding one to an exponent carries into the sign only if all its bits are set.
uvec4 stray_signs(uvec4 values) {
  return (values & EXPONENT_BITS * 0x10001u) + (EXPONENT_BITS & -EXPONENT_BITS) * 0x10001u &
         0x80008000u;
}

uvec4 without_strays(uvec4 values) { return values & ~((stray_signs(values) >> 15) * 0xFFFFu); }

void start_sums() {
  if (!owns_rows()) return;
  [[unroll]] for (uint step = 0; step < HEAD_STEPS; ++step) {
    coopMatLoad(queries[step], stage, top_row() * PITCH + step * FRAGMENT_PACKETS, PITCH,
                ROW_MAJOR);
  }
  [[unroll]] for (uint across = 0; across < SUMS_ACROSS; ++across) {
    sums[across] = SUM_FRAGMENT(0);
  }
  own_totals = SUM_FRAGMENT(0);
  common_end = end_of_keys(place_of(top_row()).y);
  FOR_OWN_ROWS(row) references[row] = LOWEST_SCORE;
}

void apply_mask(inout SUM_FRAGMENT scores, uint first_key) {
  wait_for_lanes();
  FOR_OWN_QUADS(at) {
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      bounced[at.x * BOUNCE_PITCH + at.y][i] = mask_term(place_of(at.x), first_key + 4 * at.y + i);
    }
  }
  wait_for_lanes();
  SUM_FRAGMENT terms;
  coopMatLoad(terms, bounced, top_row() * BOUNCE_PITCH, BOUNCE_PITCH, ROW_MAJOR);
  [[unroll]] for (int i = 0; i < PLACES(scores); ++i) { scores[i] = masked(scores[i], terms[i]); }
}

// Only the rows that need it change, so that no row's bits depend on its neighbours.
void raise_references(SUM_FRAGMENT peaks) {
  bounce(peaks);
  FOR_OWN_ROWS(row) {
    vec4 largest = bounced[row * BOUNCE_PITCH];
    [[unroll]] for (uint quad = 1; quad < FRAGMENT_QUADS; ++quad) {
      largest = max(largest, bounced[row * BOUNCE_PITCH + quad]);
    }
    const float peak = max(max(largest.x, largest.y), max(largest.z, largest.w));
    if (peak - references[row] > HEADROOM) references[row] = peak;
  }
  wait_for_lanes();
}

SUM_FRAGMENT load_references() {
  SUM_FRAGMENT fragment;
  coopMatLoad(fragment, references, top_row(), 0, COLUMN_MAJOR);
  return fragment;
}

// The factors are mostly 1, but a branch around this costs more than it saves.
void shrink_sums(SUM_FRAGMENT before, SUM_FRAGMENT after) {
  SUM_FRAGMENT shrinkages;
  [[unroll]] for (int i = 0; i < PLACES(before); ++i) {
    shrinkages[i] = weight_of(before[i], after[i]);
  }
  own_totals = own_totals * shrinkages;
  [[unroll]] for (uint across = 0; across < SUMS_ACROSS; ++across) {
    sums[across] = sums[across] * shrinkages;
  }
}

A_FRAGMENT as_operand(SUM_FRAGMENT fragment) {
  A_FRAGMENT operand;
  if (LANE_SUMS != 0) {
    [[unroll]] for (int i = 0; i < LANE_SUMS; ++i) { operand[i] = ELEMENT(fragment[i]); }
    return operand;
  }
  bounce(fragment);
  FOR_OWN_QUADS(at) {
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      detours[at.x * FRAGMENT_N + 4 * at.y + i] = ELEMENT(bounced[at.x * BOUNCE_PITCH + at.y][i]);
    }
  }
  wait_for_lanes();
  coopMatLoad(operand, detours, top_row() * FRAGMENT_N, FRAGMENT_N, ROW_MAJOR);
  return operand;
}

void score_keys(uint first_key) {
  if (!owns_rows()) return;
  SUM_FRAGMENT scores[SCORES_ACROSS];
  [[unroll]] for (uint i = 0; i < HEAD_STEPS * SCORES_ACROSS; ++i) {
    const uint step = i / SCORES_ACROSS, across = i % SCORES_ACROSS;
    B_FRAGMENT keys;
    coopMatLoad(keys, stage, across * FRAGMENT_N * PITCH + step * FRAGMENT_PACKETS, PITCH,
                COLUMN_MAJOR);
    scores[across] =
        coopMatMulAdd(queries[step], keys, step == 0 ? SUM_FRAGMENT(0) : scores[across]);
  }
  [[unroll]] for (uint across = 0; across < SCORES_ACROSS; ++across) {
    [[unroll]] for (int i = 0; i < PLACES(own_totals); ++i) {
      precise const float scaled = scores[across][i] * args.scale;
      scores[across][i] = scaled;
    }
  }
  if (BIAS_TYPE != ABSENT || first_key + TILE_N > common_end) {
    // The fragments move up one at a time: a variable index would push them out of the registers.
    [[dont_unroll]] for (uint across = 0; across < SCORES_ACROSS; ++across) {
      SUM_FRAGMENT first = scores[0];
      apply_mask(first, first_key + across * FRAGMENT_N);
      [[unroll]] for (uint next = 1; next < SCORES_ACROSS; ++next) {
        scores[next - 1] = scores[next];
      }
      scores[SCORES_ACROSS - 1] = first;
    }
  }
  const SUM_FRAGMENT before = load_references();
  SUM_FRAGMENT peaks = scores[0];
  bool is_outgrown = false;
  [[unroll]] for (int i = 0; i < PLACES(peaks); ++i) {
    [[unroll]] for (uint across = 1; across < SCORES_ACROSS; ++across) {
      peaks[i] = max(peaks[i], scores[across][i]);
    }
    if (peaks[i] - before[i] > HEADROOM) is_outgrown = true;
  }
  if (subgroupAny(is_outgrown)) raise_references(peaks);
  const SUM_FRAGMENT own_references = load_references();
  shrink_sums(before, own_references);
  [[unroll]] for (uint across = 0; across < SCORES_ACROSS; ++across) {
    [[unroll]] for (int i = 0; i < PLACES(peaks); ++i) {
      scores[across][i] = weight_of(scores[across][i], own_references[i]) * WEIGHT_LIFT;
    }
    weights[across] = as_operand(scores[across]);
  }
}

void add_weighted_values() {
  if (!owns_rows()) return;
  [[unroll]] for (uint step = 0; step < SCORES_ACROSS; ++step) {
    own_totals = coopMatMulAdd(weights[step], B_FRAGMENT(1), own_totals);
    const uint first = (VALUES_LINE + step * FRAGMENT_K) * PITCH;
    [[unroll]] for (uint across = 0; across < SUMS_ACROSS; ++across) {
      B_FRAGMENT values;
      coopMatLoad(values, stage, first + across * FRAGMENT_PACKETS, PITCH, ROW_MAJOR);
      sums[across] = coopMatMulAdd(weights[step], values, sums[across]);
    }
  }
}

// The sums leave through the stage, half of each row at a time.
void emit_sums() {
  if (owns_rows()) {
    bounce(own_totals);
    FOR_OWN_ROWS(row) totals[row] = bounced[row * BOUNCE_PITCH].x;
  }
  [[dont_unroll]] for (uint first = 0; first < RESULT_QUADS; first += HALF_QUADS) {
    barrier();
    [[unroll]] for (uint across = 0; across < HALF_ACROSS; ++across) {
      if (owns_rows())
        coopMatStore(sums[across], stage, top_row() * (HALF_QUADS + 1) + across * FRAGMENT_QUADS,
                     HALF_QUADS + 1, ROW_MAJOR);
    }
    [[unroll]] for (uint later = HALF_ACROSS; later < SUMS_ACROSS; ++later) {
      sums[later - HALF_ACROSS] = sums[later];
    }
    barrier();
    [[dont_unroll]] for (uint id = gl_LocalInvocationIndex; id < TILE_M * HALF_QUADS;
                         id += THREADS) {
      const uvec2 at = uvec2(id / HALF_QUADS, id % HALF_QUADS);
      emit(at.x, first + at.y, uintBitsToFloat(stage[at.x * (HALF_QUADS + 1) + at.y]));
    }
  }
}

#include "layers/attention_loop.glsl"
