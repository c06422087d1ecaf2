#version 450
// The register tile kind: each thread adds outer products to its own PART_M by PART_N sums.
#include "include/interface.glsl"
#include "include/accumulator.glsl"
#include "include/operands.glsl"
#include "include/epilogue.glsl"

#define CHUNK QUAD
#define FETCHED QUAD
#define a_unpack(fetched, plane) fetched
#define b_unpack(fetched, plane) fetched
#define a_read_chunk a_read_quad
#define b_read_chunk b_read_quad
const uint CHUNK_LENGTH = 4;
const uint PAD_EVERY = 4;
const uint PAD_CHUNKS = 1;
#include "include/stage.glsl"

// A thread's part is a grid of 4 by 4 blocks spread across the tile, so that neighbouring threads
// read neighbouring chunks.
const uint BLOCKS_DOWN = PART_M / 4;
const uint BLOCKS_ACROSS = PART_N / 4;
const uint THREADS_DOWN = TILE_M / PART_M;
const uint THREADS_ACROSS = TILE_N / PART_N;

QUAD sums[PART_M][BLOCKS_ACROSS];

// Threads are numbered in columns 8 wide, so that any 32 of them read few distinct chunks.
uvec2 block_of(uint down, uint across) {
  const uint id = gl_LocalInvocationIndex;
  return uvec2(id / 8 % THREADS_DOWN + down * THREADS_DOWN,
               id / (8 * THREADS_DOWN) * 8 + id % 8 + across * THREADS_ACROSS);
}

void clear_sums() {
  [[unroll]] for (uint row = 0; row < PART_M; ++row) {
    [[unroll]] for (uint across = 0; across < BLOCKS_ACROSS; ++across) sums[row][across] = ZERO_QUAD;
  }
}

// Reads a 4 by 4 block as one quad for each k. The transpose only renames registers.
void read_block(uint first, uint line_chunks, bool along_k, out QUAD quads[4]) {
  [[unroll]] for (uint line = 0; line < 4; ++line) quads[line] = stages[first + line * line_chunks];
  if (along_k) transpose_quads(quads);
}

const uint STEPS = TILE_K / 4;

void multiply_steps(uint stage, uint first_step, uint end_step) {
  [[unroll]] for (uint step = first_step; step < end_step; ++step) {
    QUAD a[BLOCKS_DOWN][4];
    QUAD b[BLOCKS_ACROSS][4];
    [[unroll]] for (uint down = 0; down < BLOCKS_DOWN; ++down) {
      const uint block = block_of(down, 0).x;
      const uint slot = A_ALONG_K ? a_slot(4 * block, step) : a_slot(4 * step, block);
      read_block(stage + slot, a_line_chunks, A_ALONG_K, a[down]);
    }
    [[unroll]] for (uint across = 0; across < BLOCKS_ACROSS; ++across) {
      const uint block = block_of(0, across).y;
      const uint slot = B_ALONG_K ? b_slot(4 * block, step) : b_slot(4 * step, block);
      read_block(stage + a_stage_size + slot, b_line_chunks, B_ALONG_K, b[across]);
    }
    [[unroll]] for (uint k = 0; k < 4; ++k) {
      [[unroll]] for (uint row = 0; row < PART_M; ++row) {
        [[unroll]] for (uint across = 0; across < BLOCKS_ACROSS; ++across) {
          multiply_add(sums[row][across], a[row / 4][k][row % 4], b[across][k]);
        }
      }
    }
  }
}

void emit_sums(uint slice, uint item, uvec2 origin) {
  [[unroll]] for (uint row = 0; row < PART_M; ++row) {
    [[unroll]] for (uint across = 0; across < BLOCKS_ACROSS; ++across) {
      const uvec2 corner = origin + 4 * block_of(row / 4, across);
      emit(slice, item, corner.x + row % 4, corner.y, sums[row][across]);
    }
  }
}

#include "include/main_loop.glsl"
