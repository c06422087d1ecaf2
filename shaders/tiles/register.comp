#version 450
// The register tile kind: each thread adds outer products to its own PART_M by PART_N sums.
// For Vulkan 1.1: I32 I64 F32 F64 C64 C128
#include "common/interface.glsl"
#include "common/accumulator.glsl"
#include "common/operands.glsl"
#include "common/epilogue.glsl"
#include "tiles/register_types.glsl"

const uint PAD_EVERY = 4;
const uint PAD_PACKETS = 32 / TILE_K;
const uint EPILOGUE_PACKETS = QUAD_STEP > 1 ? THREADS * PART_N / 4 : 0;
#define STAGES_ACROSS_K
#define line_order(line, line_packets) line
#include "tiles/stage.glsl"

// A thread's part is a grid of 4 by 4 squares spread across the tile, so that neighbouring threads
// read neighbouring packets.
const uint SQUARES_DOWN = PART_M / 4;
const uint SQUARES_ACROSS = PART_N / 4;
const uint THREADS_DOWN = TILE_M / PART_M;
const uint THREADS_ACROSS = TILE_N / PART_N;

QUAD sums[PART_M][SQUARES_ACROSS];

// Threads are numbered in narrow columns, so that any 32 of them read few distinct packets.
const uint COLUMN_WIDTH = THREADS_ACROSS < 8 ? THREADS_ACROSS : 8;

uvec2 square_of(uint down, uint across) {
  const uint id = gl_LocalInvocationIndex;
  return uvec2(id / COLUMN_WIDTH % THREADS_DOWN + down * THREADS_DOWN,
               id / (COLUMN_WIDTH * THREADS_DOWN) * COLUMN_WIDTH + id % COLUMN_WIDTH +
                   across * THREADS_ACROSS);
}

void clear_sums() {
  [[unroll]] for (uint row = 0; row < PART_M; ++row) {
    [[unroll]] for (uint across = 0; across < SQUARES_ACROSS; ++across) {
      sums[row][across] = ZERO_QUAD;
    }
  }
}

const uint STEPS = TILE_K;

void multiply_steps(uint stage, uint first_step, uint end_step, uint next_k) {
  [[unroll]] for (uint k = first_step; k < end_step; ++k) {
    QUAD b[SQUARES_ACROSS];
    [[unroll]] for (uint across = 0; across < SQUARES_ACROSS; ++across) {
      b[across] = staged_quad(stage + a_stage_size + b_slot(k, square_of(0, across).y));
    }
    [[unroll]] for (uint down = 0; down < SQUARES_DOWN; ++down) {
      const QUAD a = staged_quad(stage + a_slot(k, square_of(down, 0).x));
      [[unroll]] for (uint row = 0; row < 4; ++row) {
        [[unroll]] for (uint across = 0; across < SQUARES_ACROSS; ++across) {
          multiply_add(sums[4 * down + row][across], a[row], b[across]);
        }
      }
    }
  }
}

// One row of every thread's part at a time goes through shared memory, and comes back spread.
void emit_spread_sums(uint slice, uint item, uvec2 origin) {
  [[dont_unroll]] for (uint row = 0; row < PART_M; ++row) {
    barrier();
    [[unroll]] for (uint across = 0; across < SQUARES_ACROSS; ++across) {
      const uvec2 square = square_of(0, across);
      stash_packet(square.x * QUAD_STEP + square.y, sums[0][across]);
      // The rows move up: a variable index would push `sums` out of the registers.
      [[unroll]] for (uint below = 1; below < PART_M; ++below) {
        sums[below - 1][across] = sums[below][across];
      }
    }
    barrier();
    [[unroll]] for (uint turn = 0; turn < SQUARES_ACROSS; ++turn) {
      const uint id = turn * THREADS + gl_LocalInvocationIndex;
      const uvec2 at = uvec2(id / QUAD_STEP, id % QUAD_STEP);
      QUAD quad;
      [[unroll]] for (uint i = 0; i < 4; ++i) {
        quad[i] = STAGED_SUM(at.x * QUAD_STEP + at.y / 4 + i * QUAD_STEP / 4, at.y % 4);
      }
      const uint tile_row = 4 * (at.x + row / 4 * THREADS_DOWN) + row % 4;
      emit(slice, item, origin.x + tile_row, origin.y + at.y, quad);
    }
  }
}

void emit_sums(uint slice, uint item, uvec2 origin) {
  if (QUAD_STEP > 1) {
    emit_spread_sums(slice, item, origin);
    return;
  }
  [[unroll]] for (uint row = 0; row < PART_M; ++row) {
    [[unroll]] for (uint across = 0; across < SQUARES_ACROSS; ++across) {
      const uvec2 corner = origin + 4 * square_of(row / 4, across);
      emit(slice, item, corner.x + row % 4, corner.y, sums[row][across]);
    }
  }
}

#include "tiles/main_loop.glsl"
