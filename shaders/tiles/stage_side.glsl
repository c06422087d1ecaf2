// Moves one operand's tile from memory, through registers, to shared memory. Included once for
// each, with NAME() and PICK() defined.
//
// The tile is fetched in the layout that it has in memory: lines of packets, running along K or
// across it. It is staged that way too, unless the tile kind wants STAGES_ACROSS_K.

// SIDE is the operand's axis that is not K.
#define SIDE_TILE PICK(TILE_M, TILE_N)
#define SIDE_EXTENT PICK(args.m, args.n)
#define SIDE_FITS PICK(M_FITS, N_FITS)
#define SIDE_STRIDE PICK(args.a.row, args.b.col)
#define DEPTH_STRIDE PICK(args.a.col, args.b.row)
#define TYPE PICK(A_TYPE, B_TYPE)
#define ALONG_K PICK(A_ALONG_K, B_ALONG_K)
#define ALIGNED PICK(A_ALIGNED, B_ALIGNED)
#define CONTIGUOUS PICK(A_CONTIGUOUS, B_CONTIGUOUS)

#include "tiles/packet.glsl"

const uint NAME(fetched_line_packets) = (ALONG_K ? TILE_K : SIDE_TILE) / PACKET_LENGTH;
const uint NAME(packets) = SIDE_TILE * TILE_K / PACKET_LENGTH;
const uint NAME(turns) = (NAME(packets) + THREADS - 1) / THREADS;

FETCHED NAME(fetched)[NAME(turns)];

uint NAME(slot)(uint line, uint packet) {
  return line * NAME(line_packets) + line / PAD_EVERY * PAD_PACKETS + packet;
}

// Finds this thread's packet for a turn, as a position across K and one along it.
bool NAME(locate)(uint turn, out uvec2 position) {
  const uint id = turn * THREADS + gl_LocalInvocationIndex;
  const uint packets = NAME(fetched_line_packets);
  // Compilers do not see by themselves that each turn takes the same packet of a line.
  const uint packet = (THREADS % packets == 0 ? gl_LocalInvocationIndex : id) % packets;
  const uvec2 line_and_start = uvec2(line_order(id / packets, packets), packet * PACKET_LENGTH);
  position = ALONG_K ? line_and_start : line_and_start.yx;
  return NAME(packets) % THREADS == 0 || id < NAME(packets);
}

// Positions past an edge read the last packet again. Across K that only spoils sums that are never
// stored; along K, `stash` clears them, unless the tile is known to be `whole`. Nothing here waits
// for a load to arrive.
void NAME(fetch)(uint origin, uint side_start, uint k, const bool whole) {
  [[unroll]] for (uint turn = 0; turn < NAME(turns); ++turn) {
    uvec2 at;
    if (!NAME(locate)(turn, at)) continue;
    at += uvec2(side_start, k);
    const uint packet_mask = ~(PACKET_LENGTH - 1);
    if (!SIDE_FITS) at.x = min(at.x, (SIDE_EXTENT - 1) & (ALONG_K ? ~0u : packet_mask));
    if (!whole) at.y = min(at.y, (args.k - 1) & (ALONG_K ? packet_mask : ~0u));
    const uint count = (ALONG_K ? whole : SIDE_FITS) ? PACKET_LENGTH
                       : ALONG_K                     ? args.k - at.y
                                                     : SIDE_EXTENT - at.x;
    const uint step = CONTIGUOUS ? 1 : ALONG_K ? DEPTH_STRIDE : SIDE_STRIDE;
    // Counting in whole packets, where they are aligned, leaves the loop almost nothing to compute.
    const uint unit = ALIGNED ? PACKET_LENGTH : 1;
    const uint line = ALONG_K ? at.x * (SIDE_STRIDE / unit) : at.y * (DEPTH_STRIDE / unit);
    const uint index = (origin / unit + line + (ALONG_K ? at.y : at.x) / unit * step) * unit;
    NAME(fetched)[turn] = NAME(read_packet)(index, step, count);
  }
}

// Writes one limb of the tile that was fetched from `k` to shared memory, from slot `first` on.
void NAME(stash)(uint first, uint limb, uint k, const bool whole) {
  [[unroll]] for (uint turn = 0; turn < NAME(turns); ++turn) {
    uvec2 at;
    if (!NAME(locate)(turn, at)) continue;
    PACKET packet = NAME(unpack)(NAME(fetched)[turn], limb);
    const int left = int(args.k - k - at.y);
    if (!whole) packet = first_of_packet(packet, ALONG_K || left <= 0 ? left : int(PACKET_LENGTH));
#ifdef STAGES_ACROSS_K
    if (ALONG_K) {
      [[unroll]] for (uint i = 0; i < PACKET_LENGTH; ++i) {
        STAGED_SUM(first + NAME(slot)(at.y, at.x / 4) + i * NAME(line_packets), at.x % 4) =
            packet[i];
      }
      continue;
    }
#endif
#ifdef STAGES_ONLY_A
    stash_reordered(first + NAME(slot)(at.x, 0), at.y / PACKET_LENGTH, packet);
#else
    const uvec2 line_and_start = ALONG_K ? at : at.yx;
    stash_packet(first + NAME(slot)(line_and_start.x, line_and_start.y / PACKET_LENGTH), packet);
#endif
  }
}

#undef NAME
#undef PICK
