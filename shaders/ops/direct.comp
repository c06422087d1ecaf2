#version 450
// Products with too little reuse to be worth staging. The gemv, interleaved and batched families
// are this shader with different geometry.
//
// For Vulkan 1.1: I32 I64 F32 F64 C64 C128
#include "common/interface.glsl"
#include "common/accumulator.glsl"
#include "common/operands.glsl"
#include "common/epilogue.glsl"

// Neighbouring threads follow the axis that `b` is contiguous in.
const bool THREADS_FOLLOW_K = B_ALONG_K;
const uint THREAD_RUN = RUN_LENGTH;
#include "ops/parts.glsl"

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

void add_slice(uint run, uint end) {
  // TILE_K terms a round keep several loads in flight.
  for (; run + (TILE_K - RUN_LENGTH) * k_threads() + RUN_LENGTH <= end;
       run += TILE_K * k_threads()) {
    [[unroll]] for (uint ahead = 0; ahead < TILE_K; ahead += RUN_LENGTH) {
      add_whole_run(run + ahead * k_threads());
    }
  }
  for (; RUN_LENGTH > 4 && run + RUN_LENGTH <= end; run += RUN_LENGTH * k_threads())
    add_whole_run(run);
  for (; run < end; run += RUN_LENGTH * k_threads()) {
    for (uint k = run; k < min(run + RUN_LENGTH, end); k += 4) {
      add_terms(k, 0, K_FITS ? 4 : min(4, end - k), false);
    }
  }
}

void main() { sum_parts(); }
