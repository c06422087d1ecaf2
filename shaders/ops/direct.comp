#version 450
// Products with too little reuse to be worth staging. A part is PART_M rows by 4 columns, read
// straight from memory; K_THREADS threads divide its K and add up their sums once, at the end.
// The gemv, interleaved and batched families are this shader with different geometry.
// For Vulkan 1.1: I32 I64 F32 F64 C64 C128
#include "common/interface.glsl"
#include "common/accumulator.glsl"
#include "common/operands.glsl"
#include "common/epilogue.glsl"

const uint PARTS = THREADS / K_THREADS;
// Neighbouring threads follow the axis that `b` is contiguous in.
const uint K_THREAD_STEP = B_ALONG_K ? 1 : PARTS;
const uint PART_STEP = B_ALONG_K ? K_THREADS : 1;

shared QUAD thread_sums[K_THREADS > 1 ? THREADS : 1];

QUAD sums[PART_M];
uint a_origin;
uint b_origin;
uint row;
uint col;

// Adds the four terms from `run + 4 * quad`, of which `depth` exist. `whole_run` promises that all
// the terms of the run do.
void add_terms(uint run, uint quad, uint depth, bool whole_run) {
  const uint k = run + 4 * quad;
  const uint cols = columns_from(col);
  QUAD b[4];
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    if (B_ALONG_K) {
      const uint line = b_origin + (col + min(i, cols - 1)) * args.b.col;
      const uint step = B_CONTIGUOUS ? 1 : args.b.row;
      b[i] = B_ALIGNED && whole_run ? b_read_quad_of_run(line + run, quad)
                                    : b_read_quad(line + k * step, step, depth, B_ALIGNED);
    } else {
      b[i] = b_read_quad(b_origin + (k + min(i, depth - 1)) * args.b.row + col * args.b.col,
                         args.b.col, cols, B_ALIGNED);
    }
  }
  if (B_ALONG_K) transpose_quads(b);
  [[unroll]] for (uint r = 0; r < PART_M; ++r) {
    const bool aligned = A_ALIGNED && A_ALONG_K;
    const uint step = A_CONTIGUOUS && A_ALONG_K ? 1 : args.a.col;
    const uint line = a_origin + (M_FITS ? row + r : min(row + r, args.m - 1)) * args.a.row;
    const QUAD a = aligned && whole_run ? a_read_quad_of_run(line + run, quad)
                                        : a_read_quad(line + k * step, step, depth, aligned);
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      if (i < depth) multiply_add(sums[r], a[i], b[i]);
    }
  }
}

void add_whole_run(uint run) {
  [[unroll]] for (uint quad = 0; quad < RUN_LENGTH / 4; ++quad) { add_terms(run, quad, 4, true); }
}

// The threads take turns at runs of K, up to `end`.
void add_slice(uint run, uint end) {
  // TILE_K terms a round keep several loads in flight.
  for (; run + (TILE_K - RUN_LENGTH) * K_THREADS + RUN_LENGTH <= end; run += TILE_K * K_THREADS) {
    [[unroll]] for (uint ahead = 0; ahead < TILE_K; ahead += RUN_LENGTH) {
      add_whole_run(run + ahead * K_THREADS);
    }
  }
  for (; RUN_LENGTH > 4 && run + RUN_LENGTH <= end; run += RUN_LENGTH * K_THREADS)
    add_whole_run(run);
  for (; run < end; run += RUN_LENGTH * K_THREADS) {
    for (uint k = run; k < min(run + RUN_LENGTH, end); k += 4) {
      add_terms(k, 0, K_FITS ? 4 : min(4, end - k), false);
    }
  }
}

// The total arrives in the first thread.
QUAD add_across_threads(QUAD own, uint k_thread) {
  const uint id = gl_LocalInvocationIndex;
  [[unroll]] for (uint half_count = K_THREADS / 2; half_count > 0; half_count /= 2) {
    if (k_thread >= half_count && k_thread < 2 * half_count) thread_sums[id] = own;
    barrier();
    if (k_thread < half_count) own += thread_sums[id + half_count * K_THREAD_STEP];
  }
  if (K_THREADS > 1) barrier();
  return own;
}

void main() {
  const uint k_thread = gl_LocalInvocationIndex / K_THREAD_STEP % K_THREADS;
  const uint part = linear_workgroup() * PARTS + gl_LocalInvocationIndex / PART_STEP % PARTS;
  const uint parts_across = ceil_div(args.n, 4);
  const uint parts_down = ceil_div(args.m, PART_M);
  const uint item = part / parts_across / parts_down;
  const uint slice = gl_WorkGroupID.z;
  row = part / parts_across % parts_down * PART_M;
  col = part % parts_across * 4;
  a_origin = item_offset(args.a, item);
  b_origin = item_offset(args.b, item);

  [[unroll]] for (uint r = 0; r < PART_M; ++r) { sums[r] = ZERO_QUAD; }
  if (item < args.items) {
    add_slice(slice * args.slice_depth + RUN_LENGTH * k_thread,
              min((slice + 1) * args.slice_depth, args.k));
  }
  // The rows move up one at a time: a variable index would push `sums` out of the registers.
  [[dont_unroll]] for (uint r = 0; r < PART_M; ++r) {
    const QUAD total = add_across_threads(sums[0], k_thread);
    [[unroll]] for (uint below = 1; below < PART_M; ++below) { sums[below - 1] = sums[below]; }
    if (k_thread == 0 && item < args.items) emit(slice, item, row + r, col, total);
  }
}
