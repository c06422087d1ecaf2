// The tiles of `a` and `b` in shared memory. A tile kind first defines the unit they move in:
//   PACKET and the like, in matrix_types.glsl or register_types.glsl
//   PAD_PACKETS after every PAD_EVERY lines, to spread its reads over the banks
//   EPILOGUE_PACKETS, which it needs once the tiles are done with
//   line_order, to spread the writes
//   STAGES_ACROSS_K, if it takes quads of sums in lines across K, rather than elements as they lie
//   STAGES_ONLY_A, if it brings its own b_fetch and b_stash, and B_PACKETS, the room that they take

#ifdef STAGES_ACROSS_K
const uint a_line_packets = TILE_M / PACKET_LENGTH;
const uint b_line_packets = TILE_N / PACKET_LENGTH;
#else
const uint a_line_packets = (A_ALONG_K ? TILE_K : TILE_M) / PACKET_LENGTH;
const uint b_line_packets = (B_ALONG_K ? TILE_K : TILE_N) / PACKET_LENGTH;
#endif
const uint a_lines = TILE_M * TILE_K / PACKET_LENGTH / a_line_packets;
const uint b_lines = TILE_N * TILE_K / PACKET_LENGTH / b_line_packets;
const uint a_stage_size = a_lines * a_line_packets + a_lines / PAD_EVERY * PAD_PACKETS;

// Each limb of a stage is the tile of `a`, then the tile of `b`.
#ifdef STAGES_ONLY_A
const uint LIMB_SIZE = a_stage_size;
const uint STAGE_SIZE = LIMBS * LIMB_SIZE + B_PACKETS;
#else
const uint LIMB_SIZE = a_stage_size + b_lines * b_line_packets + b_lines / PAD_EVERY * PAD_PACKETS;
const uint STAGE_SIZE = LIMBS * LIMB_SIZE;
#endif
const uint STAGED_PACKETS =
    STAGES * STAGE_SIZE > EPILOGUE_PACKETS ? STAGES * STAGE_SIZE : EPILOGUE_PACKETS;
shared CELL stages[STAGED_PACKETS * PACKET_CELLS];

#ifdef STAGES_ACROSS_K
// Each cell of a wide quad lies in a stretch of its own, so that neighbouring quads use different
// banks.
#if PACKET_CELLS == 4
#define STAGED_SUM(slot, i) stages[(i) * STAGED_PACKETS + (slot)]
#else
#define STAGED_SUM(slot, i) \
  stages[(i) * PACKET_CELLS / 4 * STAGED_PACKETS + (slot)][(i) % (4 / PACKET_CELLS)]
#endif

QUAD staged_quad(uint slot) {
#if PACKET_CELLS == 1
  return stages[slot];
#else
  return QUAD(STAGED_SUM(slot, 0), STAGED_SUM(slot, 1), STAGED_SUM(slot, 2), STAGED_SUM(slot, 3));
#endif
}
#endif

void stash_packet(uint slot, PACKET packet) {
#if PACKET_CELLS == 1
  stages[slot] = packet;
#elif defined(STAGES_ACROSS_K)
  [[unroll]] for (uint i = 0; i < 4; ++i) { STAGED_SUM(slot, i) = packet[i]; }
#else
  stages[2 * slot] = packet.xy;
  stages[2 * slot + 1] = packet.zw;
#endif
}

#ifdef STAGES_ONLY_A
// Writes packet number `packet` of a line of `a`, in the order along K that the tile kind wants.
void stash_reordered(uint line_slot, uint packet, PACKET values);
#endif

#define NAME(name) a_##name
#define PICK(for_a, for_b) for_a
#include "tiles/stage_side.glsl"
#ifdef STAGES_ONLY_A
void b_stash(uint first);
#else
#define NAME(name) b_##name
#define PICK(for_a, for_b) for_b
#include "tiles/stage_side.glsl"
#endif

void stash(uint stage, uint k, const bool whole) {
  [[unroll]] for (uint limb = 0; limb < LIMBS; ++limb) {
    a_stash(stage + limb * LIMB_SIZE, limb, k, whole);
#ifndef STAGES_ONLY_A
    b_stash(stage + limb * LIMB_SIZE + a_stage_size, limb, k, whole);
#endif
  }
#ifdef STAGES_ONLY_A
  b_stash(stage + LIMBS * LIMB_SIZE);
#endif
}
