// Moves one operand's tile from memory, through registers, to shared memory. Included once for
// each, with NAME() and these defined:
//   SIDE_TILE, SIDE_EXTENT, SIDE_FITS   about the operand's axis that is not K
//   SIDE_STRIDE, DEPTH_STRIDE, ALONG_K, ALIGNED   about its layout
//
// The tile keeps the layout it has in memory: lines of chunks, running along K or across it.

const uint NAME(lines) = ALONG_K ? SIDE_TILE : TILE_K;
const uint NAME(line_chunks) = (ALONG_K ? TILE_K : SIDE_TILE) / CHUNK_LENGTH;
const uint NAME(chunks) = NAME(lines) * NAME(line_chunks);
const uint NAME(turns) = (NAME(chunks) + THREADS - 1) / THREADS;
const uint NAME(stage_size) = NAME(chunks) + NAME(lines) / PAD_EVERY * PAD_CHUNKS;

FETCHED NAME(fetched)[NAME(turns)];

uint NAME(slot)(uint line, uint chunk) {
  return line * NAME(line_chunks) + line / PAD_EVERY * PAD_CHUNKS + chunk;
}

// Finds this thread's chunk for a turn, as a position across K and one along it.
bool NAME(locate)(uint turn, out uvec2 position, out uint slot) {
  const uint id = turn * THREADS + gl_LocalInvocationIndex;
  const uvec2 line_and_start = uvec2(id / NAME(line_chunks), id % NAME(line_chunks) * CHUNK_LENGTH);
  position = ALONG_K ? line_and_start : line_and_start.yx;
  slot = NAME(slot)(line_and_start.x, id % NAME(line_chunks));
  return NAME(chunks) % THREADS == 0 || id < NAME(chunks);
}

// Positions past an edge read the last chunk again. Across K that only spoils sums that are never
// stored; along K, `stash` clears them. Nothing here waits for a load to arrive.
void NAME(fetch)(uint origin, uint side_start, uint k) {
  [[unroll]] for (uint turn = 0; turn < NAME(turns); ++turn) {
    uvec2 at;
    uint slot;
    if (!NAME(locate)(turn, at, slot)) continue;
    at += uvec2(side_start, k);
    const uint chunk_mask = ~(CHUNK_LENGTH - 1);
    if (!SIDE_FITS) at.x = min(at.x, (SIDE_EXTENT - 1) & (ALONG_K ? ~0u : chunk_mask));
    if (!K_FITS) at.y = min(at.y, (args.k - 1) & (ALONG_K ? chunk_mask : ~0u));
    const uint count = (ALONG_K ? K_FITS : SIDE_FITS) ? CHUNK_LENGTH : ALONG_K ? args.k - at.y : SIDE_EXTENT - at.x;
    const uint step = ALIGNED ? 1 : ALONG_K ? DEPTH_STRIDE : SIDE_STRIDE;
    const uint index = origin + (ALONG_K ? at.x * SIDE_STRIDE + at.y * step : at.y * DEPTH_STRIDE + at.x * step);
    NAME(fetched)[turn] = NAME(read_chunk)(index, step, count, ALIGNED);
  }
}

// What goes in `slot` of the stage, given the fetched chunk at `position` in the tile from `k`.
CHUNK NAME(staged)(uint turn, uint plane, uvec2 position, uint k) {
  const CHUNK chunk = NAME(unpack)(NAME(fetched)[turn], plane);
  if (K_FITS) return chunk;
  const int left = int(args.k - k - position.y);
  return first_of(chunk, ALONG_K || left <= 0 ? left : int(CHUNK_LENGTH));
}

#undef NAME
#undef SIDE_TILE
#undef SIDE_EXTENT
#undef SIDE_FITS
#undef SIDE_STRIDE
#undef DEPTH_STRIDE
#undef ALONG_K
#undef ALIGNED
