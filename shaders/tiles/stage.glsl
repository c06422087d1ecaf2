// The tiles of `a` and `b` in shared memory. A tile kind first defines the unit they move in:
//   CHUNK, CHUNK_LENGTH and first_of
//   FETCHED, which a_read_chunk and b_read_chunk give, and a_unpack and b_unpack make a CHUNK of
//   PAD_CHUNKS after every PAD_EVERY lines, to spread its reads over the banks
//   EPILOGUE_CHUNKS, which it needs once the tiles are done with
//   line_order, to spread the writes
//   STAGES_ACROSS_K, if its lines must run across K whatever the operands' layout

#ifdef STAGES_ACROSS_K
const uint a_line_chunks = TILE_M / CHUNK_LENGTH;
const uint b_line_chunks = TILE_N / CHUNK_LENGTH;
#else
const uint a_line_chunks = (A_ALONG_K ? TILE_K : TILE_M) / CHUNK_LENGTH;
const uint b_line_chunks = (B_ALONG_K ? TILE_K : TILE_N) / CHUNK_LENGTH;
#endif
const uint a_lines = TILE_M * TILE_K / CHUNK_LENGTH / a_line_chunks;
const uint b_lines = TILE_N * TILE_K / CHUNK_LENGTH / b_line_chunks;
const uint a_stage_size = a_lines * a_line_chunks + a_lines / PAD_EVERY * PAD_CHUNKS;

// Each plane of a stage is the tile of `a`, then the tile of `b`.
const uint PLANE_SIZE = a_stage_size + b_lines * b_line_chunks + b_lines / PAD_EVERY * PAD_CHUNKS;
const uint STAGE_SIZE = PLANES * PLANE_SIZE;
shared CHUNK stages[STAGES * STAGE_SIZE > EPILOGUE_CHUNKS ? STAGES * STAGE_SIZE : EPILOGUE_CHUNKS];

#define NAME(name) a_##name
#define SIDE_TILE TILE_M
#define SIDE_EXTENT args.m
#define SIDE_FITS M_FITS
#define SIDE_STRIDE args.a.row
#define DEPTH_STRIDE args.a.col
#define ALONG_K A_ALONG_K
#define ALIGNED A_ALIGNED
#define CONTIGUOUS A_CONTIGUOUS
#include "tiles/stage_side.glsl"

#define NAME(name) b_##name
#define SIDE_TILE TILE_N
#define SIDE_EXTENT args.n
#define SIDE_FITS N_FITS
#define SIDE_STRIDE args.b.col
#define DEPTH_STRIDE args.b.row
#define ALONG_K B_ALONG_K
#define ALIGNED B_ALIGNED
#define CONTIGUOUS B_CONTIGUOUS
#include "tiles/stage_side.glsl"

void stash(uint stage, uint k, const bool whole) {
  [[unroll]] for (uint plane = 0; plane < PLANES; ++plane) {
    a_stash(stage + plane * PLANE_SIZE, plane, k, whole);
    b_stash(stage + plane * PLANE_SIZE + a_stage_size, plane, k, whole);
  }
}
