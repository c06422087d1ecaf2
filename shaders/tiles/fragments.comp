#version 450
// The tile kind for matrix units that does not stage `b`: each lane loads the elements that it
// holds, decodes them if they are quantised, and puts them in its fragments.
//
// A sum does not depend on which k or which column sits where in a fragment. So a lane takes what
// lies together in memory, and `a` is staged in the matching order. The constants that say which
// lane holds what are explained in src/cpp/vulkan/plan/lane_layout.hpp.
//
// For Vulkan 1.3: F16_F32 BF16_F32
#include "tiles/matrix_types.glsl"
#include "common/interface.glsl"
#include "common/accumulator.glsl"
#include "common/operands.glsl"

const bool IS_QUANTISED = B_TYPE == ABSENT;
const bool SCALES_SUMS = IS_QUANTISED ? !ROUNDS_WEIGHTS : false;
const bool OFFSETS_SUMS = SCALES_SUMS ? HAS_OFFSETS : false;
// A run's sum cannot overflow with float16 activations.
#define REDOES_SUMS (A_TYPE == F16 ? OFFSETS_SUMS : SCALES_SUMS)
#include "common/epilogue.glsl"
#include "formats/weights.glsl"
#include "formats/careful_sums.glsl"

const uint TILE_STEPS = TILE_K / 32;
const uint STEPS = TILE_STEPS / K_THREADS;  // Of one layer.
const uint STEP_FRAGMENTS = 32 / FRAGMENT_K;
const uint COLUMN_CLASSES = FRAGMENT_N / LANE_COLUMNS;
const uint DEPTH_CLASSES = FRAGMENT_K / LANE_DEPTH;
// A lane's quads of one column: in a fragment, and in a step.
const uint LANE_QUADS = LANE_DEPTH / 4;
const uint STEP_QUADS = STEP_FRAGMENTS * LANE_QUADS;
// Fragments go in bands, in which a lane has four columns.
const uint BAND_FRAGMENTS = 4 / LANE_COLUMNS;
const uint BAND_WIDTH = 4 * COLUMN_CLASSES;
const uint BANDS = PART_N / BAND_WIDTH;

// The stage holds the scales, and any offsets, of each run and each four columns.
const uint HEADER_PACKETS = STEP_RUNS * FACTORS_OF_RUN;
const uint B_PACKETS = IS_QUANTISED ? TILE_STEPS * HEADER_PACKETS * TILE_N / 4 : 0;
#define STAGES_ONLY_A
const bool PERMUTES_COLUMNS = IS_QUANTISED;
#include "tiles/matrix_units.glsl"

uint step_in_tile(uint step) { return own_layer() * STEPS + step; }

uint column_class() {
  const uint lane = gl_SubgroupInvocationID;
  return (LANES_RUN_ALONG_K ? lane / DEPTH_CLASSES : lane) % COLUMN_CLASSES;
}

uint depth_class() {
  const uint lane = gl_SubgroupInvocationID;
  return (LANES_RUN_ALONG_K ? lane : lane / COLUMN_CLASSES) % DEPTH_CLASSES;
}

// Which pair along a fragment's K is a lane's number `own` of a column.
uint pair_place(uint depth_class, uint own) {
  return PAIRS_TAKE_TURNS ? own * DEPTH_CLASSES + depth_class : depth_class * LANE_DEPTH / 2 + own;
}

// Quantised rows are loaded four neighbours at a time, so those are a lane's four columns.
uint bounced_column(uint col) {
  return col / BAND_WIDTH * BAND_WIDTH + col % 4 * COLUMN_CLASSES + col % BAND_WIDTH / 4;
}

// Which quad of a step is a lane's number `own`. Plain weights are loaded in long runs. Quantised
// ones must keep each fragment within a run that shares a scale.
uint quad_in_step(uint own) {
  if (!IS_QUANTISED) return depth_class() * STEP_QUADS + own;
  return own / LANE_QUADS * (FRAGMENT_K / 4) + depth_class() * LANE_QUADS + own % LANE_QUADS;
}

// The reverse of that, as the place of a pair of elements among the words of a staged step.
uint place_in_step(uint quad, uint pair) {
  const uint fragment = IS_QUANTISED ? quad / (FRAGMENT_K / 4) : quad % STEP_QUADS / LANE_QUADS;
  const uint depth_class = IS_QUANTISED ? quad / LANE_QUADS % DEPTH_CLASSES : quad / STEP_QUADS;
  return fragment * (FRAGMENT_K / 2) + pair_place(depth_class, quad % LANE_QUADS * 2 + pair);
}

void stash_reordered(uint line_slot, uint packet, PACKET values) {
  // The first and third codes of a quad are decoded together, and then the others.
  if (IS_QUANTISED) {
    values = uvec4(values.xz & 0xFFFFu | values.yw << 16, values.xz >> 16 | values.yw & 0xFFFF0000u)
                 .xzyw;
  }
  // Kept apart like this, the four stores share one address and differ by constants.
  const uint first = place_in_step(packet % 4 * 2, 0);
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const uint more = place_in_step(i / 2, i % 2);
    stages[line_slot + packet / 4 * 4 + first / 4 + more / 4][first % 4 + more % 4] = values[i];
  }
}

#include "tiles/lane_weights.glsl"

// bfloat16 units take float16 weights as a high and a low limb.
#ifdef ELEMENT_BF16
const bool SPLITS_B = B_TYPE == F16;
#else
const bool SPLITS_B = false;
#endif
// Short sums that start from zero can be scaled, and lose less to the unit's truncation.
const bool SUMS_RUNS_APART = SCALES_SUMS ? true : LIMBS > 1;
const uint RUN_FRAGMENTS = SCALE_RUN / FRAGMENT_K;

// Where a lane's places in a fragment are not known, its elements get there through shared memory.
const uint FRAGMENT_WORDS = FRAGMENT_K * FRAGMENT_N / 2;
shared uvec4 detours[KNOWS_LANES ? 1 : OWNERS * FRAGMENT_WORDS / 4];

// `limb` 1 is the low one, and 2 the same without infinities, for limbs of `a` that may be zero.
B_FRAGMENT fragment_of(uint headers, uint step, uint fragment, uint across, uint limb) {
  B_FRAGMENT b;
  const uint detour = gl_SubgroupID * FRAGMENT_WORDS;
  [[unroll]] for (uint i = 0; i < LANE_COLUMNS * LANE_DEPTH; i += 2) {
    const uint col = across % BAND_FRAGMENTS * LANE_COLUMNS + i / LANE_DEPTH;
    const uint quad = fragment * LANE_QUADS + i % LANE_DEPTH / 4;
    uint pair = pair_of(headers, step, across / BAND_FRAGMENTS, col, quad, i / 2 % 2);
    if (SPLITS_B) {
      const uvec4 bits = floatBitsToUint(from_float16(pair)).xyxy;
      pair = bfloat16_limbs(bits, min(limb, 1), 3).x;
      if (limb == 1) pair |= bfloat16_limbs(bits, 2, 3).x;  // The last is zero, or not finite.
    }
    if (KNOWS_LANES) {
      b[i] = unpack_elements(pair).x;
      b[i + 1] = unpack_elements(pair).y;
    } else if (gl_SubgroupInvocationID < COLUMN_CLASSES * DEPTH_CLASSES) {
      const uint line = column_class() + i / LANE_DEPTH * COLUMN_CLASSES;
      const uint word =
          detour + line * (FRAGMENT_K / 2) + pair_place(depth_class(), i % LANE_DEPTH / 2);
      detours[word / 4][word % 4] = pair;
    }
  }
  if (!KNOWS_LANES) {
    wait_for_lanes();
    coopMatLoad(b, detours, detour / 4, FRAGMENT_K / 8, COLUMN_MAJOR);
    wait_for_lanes();
  }
  return b;
}

// The scales, or the offsets, of one run for each of a fragment's sums. Every row is the same.
SUM_FRAGMENT header_of_sums(uint first, uint across) {
  SUM_FRAGMENT factors;
  coopMatLoad(factors, stages, first + fragment_origin(0, across).y / 4, 0, ROW_MAJOR);
  return factors;
}

// Element by element. NVIDIA's compiler does not fuse the operators of whole fragments.
SUM_FRAGMENT multiply_add(SUM_FRAGMENT x, SUM_FRAGMENT y, SUM_FRAGMENT addend) {
  if (LANE_SUMS == 0) return x * y + addend;
  [[unroll]] for (uint i = 0; i < LANE_SUMS; ++i) { addend[i] = fma(x[i], y[i], addend[i]); }
  return addend;
}

void multiply_run(uint stage, uint step, uint run) {
  const uint first = stage + LIMBS * LIMB_SIZE + header_slot(step_in_tile(step), run);
  B_FRAGMENT b[SPLITS_B ? 3 : 1][RUN_FRAGMENTS][FRAGMENTS_ACROSS];
  SUM_FRAGMENT scales[FRAGMENTS_ACROSS];
  SUM_FRAGMENT offsets[FRAGMENTS_ACROSS];
  [[unroll]] for (uint across = 0; across < FRAGMENTS_ACROSS; ++across) {
    [[unroll]] for (uint i = 0; i < (SPLITS_B ? 3 : 1) * RUN_FRAGMENTS; ++i) {
      b[i / RUN_FRAGMENTS][i % RUN_FRAGMENTS][across] = fragment_of(
          first, step, run * RUN_FRAGMENTS + i % RUN_FRAGMENTS, across, i / RUN_FRAGMENTS);
    }
    if (SCALES_SUMS) scales[across] = header_of_sums(first, across);
    if (OFFSETS_SUMS) offsets[across] = header_of_sums(first + TILE_N / 4, across);
  }
  [[unroll]] for (uint down = 0; down < FRAGMENTS_DOWN; ++down) {
    SUM_FRAGMENT terms[FRAGMENTS_ACROSS];
    SUM_FRAGMENT activations = SUM_FRAGMENT(0);
    [[unroll]] for (uint across = 0; across < FRAGMENTS_ACROSS; ++across) {
      terms[across] = SUMS_RUNS_APART ? SUM_FRAGMENT(0) : sums[down][across];
    }
    // The smallest limbs come first. That of `a` by the low one of `b` is too small to matter.
    [[unroll]] for (uint i = 0; i < LIMBS * RUN_FRAGMENTS; ++i) {
      const uint limb = LIMBS - 1 - i / RUN_FRAGMENTS;
      const uint f = i % RUN_FRAGMENTS;
      const A_FRAGMENT a = load_a(stage + limb * LIMB_SIZE, down,
                                  32 * step_in_tile(step) + (run * RUN_FRAGMENTS + f) * FRAGMENT_K);
      if (OFFSETS_SUMS) activations = coopMatMulAdd(a, B_FRAGMENT(1), activations);
      [[unroll]] for (uint across = 0; across < FRAGMENTS_ACROSS; ++across) {
        if (SPLITS_B && limb < 2) {
          terms[across] = coopMatMulAdd(a, b[SPLITS_B ? 1 + limb : 0][f][across], terms[across]);
        }
        terms[across] = coopMatMulAdd(a, b[0][f][across], terms[across]);
      }
    }
    [[unroll]] for (uint across = 0; across < FRAGMENTS_ACROSS; ++across) {
      SUM_FRAGMENT total = terms[across];
      if (SCALES_SUMS) {
        total = multiply_add(total, scales[across], sums[down][across]);
      } else if (SUMS_RUNS_APART) {
        total = total + sums[down][across];
      }
      sums[down][across] = OFFSETS_SUMS ? multiply_add(activations, offsets[across], total) : total;
    }
  }
}

// As soon as a step's weights are used up, those of the next tile are fetched in their place.
void multiply_steps(uint stage, uint first_step, uint end_step, uint next_k) {
  if (!owns_a_part()) return;
  [[unroll]] for (uint step = first_step; step < end_step; ++step) {
    [[unroll]] for (uint run = 0; run < STEP_RUNS; ++run) { multiply_run(stage, step, run); }
    if (K_FITS || args.k >= TILE_K) fetch_step(step, next_k, true);
  }
}

#include "tiles/main_loop.glsl"
