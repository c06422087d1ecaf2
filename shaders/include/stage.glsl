// The tiles of `a` and `b` in shared memory. A tile kind first defines the unit they move in:
//   CHUNK, CHUNK_LENGTH and first_of
//   FETCHED, which a_read_chunk and b_read_chunk give, and a_unpack and b_unpack make a CHUNK of
//   PAD_CHUNKS after every PAD_EVERY lines, to spread its reads over the banks

#define NAME(name) a_##name
#define SIDE_TILE TILE_M
#define SIDE_EXTENT args.m
#define SIDE_FITS M_FITS
#define SIDE_STRIDE args.a.row
#define DEPTH_STRIDE args.a.col
#define ALONG_K A_ALONG_K
#define ALIGNED A_ALIGNED
#include "stage_side.glsl"

#define NAME(name) b_##name
#define SIDE_TILE TILE_N
#define SIDE_EXTENT args.n
#define SIDE_FITS N_FITS
#define SIDE_STRIDE args.b.col
#define DEPTH_STRIDE args.b.row
#define ALONG_K B_ALONG_K
#define ALIGNED B_ALIGNED
#include "stage_side.glsl"

// Each plane of a stage is the tile of `a`, then the tile of `b`.
const uint PLANE_SIZE = a_stage_size + b_stage_size;
const uint STAGE_SIZE = PLANES * PLANE_SIZE;
shared CHUNK stages[STAGES * STAGE_SIZE];

void stash(uint stage, uint k) {
  uvec2 position;
  uint slot;
  [[unroll]] for (uint plane = 0; plane < PLANES; ++plane) {
    const uint first = stage + plane * PLANE_SIZE;
    [[unroll]] for (uint turn = 0; turn < a_turns; ++turn) {
      if (a_locate(turn, position, slot)) stages[first + slot] = a_staged(turn, plane, position, k);
    }
    [[unroll]] for (uint turn = 0; turn < b_turns; ++turn) {
      if (b_locate(turn, position, slot)) stages[first + a_stage_size + slot] = b_staged(turn, plane, position, k);
    }
  }
}
