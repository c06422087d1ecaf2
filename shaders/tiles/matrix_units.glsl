// What the tile kinds for matrix units share: each subgroup sums a PART_M by PART_N grid of
// fragments, takes `a` from the stage, and hands its sums on through shared memory.

const uint PAD_EVERY = 1;
const uint PAD_PACKETS = 1;
const uint PARTS_DOWN = TILE_M / PART_M;
const uint PARTS = PARTS_DOWN * (TILE_N / PART_N);
const uint BOUNCE_PITCH = (PART_N + 8) / CELL_WORDS;
// K_THREADS subgroups share a part: each is a layer, which sums its own steps of every tile.
const uint OWNERS = PARTS * K_THREADS;
const uint LAYER_CELLS = PARTS * FRAGMENT_M * BOUNCE_PITCH;
const uint EPILOGUE_PACKETS = K_THREADS * LAYER_CELLS / PACKET_CELLS;

// 128 bytes are written at a time. Of eight short, padded lines, evenly spaced ones do not collide.
uint line_order(uint line, uint line_packets) {
  const uint together = max(8 / line_packets, 1);
  return together >= 8 || 8 % together != 0
             ? line
             : line / 8 * 8 + line % together * (8 / together) + line % 8 / together;
}

#include "tiles/stage.glsl"

const uint FRAGMENTS_DOWN = PART_M / FRAGMENT_M;
const uint FRAGMENTS_ACROSS = PART_N / FRAGMENT_N;

SUM_FRAGMENT sums[FRAGMENTS_DOWN][FRAGMENTS_ACROSS];

// The workgroup has enough threads for the device's largest subgroups. If the driver picks smaller
// ones, those left over only help to load.
bool owns_a_part() { return gl_NumSubgroups == OWNERS || gl_SubgroupID < OWNERS; }

uint own_part() { return gl_SubgroupID % PARTS; }
uint own_layer() { return K_THREADS > 1 ? gl_SubgroupID / PARTS : 0; }

uvec2 fragment_origin(uint down, uint across) {
  return uvec2(own_part() % PARTS_DOWN * PART_M + down * FRAGMENT_M,
               own_part() / PARTS_DOWN * PART_N + across * FRAGMENT_N);
}

void clear_sums() {
  [[unroll]] for (uint down = 0; down < FRAGMENTS_DOWN; ++down) {
    [[unroll]] for (uint across = 0; across < FRAGMENTS_ACROSS; ++across) {
      sums[down][across] = SUM_FRAGMENT(0);
    }
  }
}

// Fills a fragment from element `start` of a staged line on. `line` is that line's slot.
#define LOAD_STAGED(fragment, line, start, line_packets, order)                \
  coopMatLoad(fragment, stages, (line) * PACKET_CELLS + (start) / CELL_LENGTH, \
              (line_packets + PAD_PACKETS) * PACKET_CELLS, order)

A_FRAGMENT load_a(uint limb, uint down, uint k) {
  const uint row = fragment_origin(down, 0).x;
  A_FRAGMENT a;
  if (A_ALONG_K) {
    LOAD_STAGED(a, limb + a_slot(row, 0), k, a_line_packets, ROW_MAJOR);
  } else {
    LOAD_STAGED(a, limb + a_slot(k, 0), row, a_line_packets, COLUMN_MAJOR);
  }
  return a;
}

// If a tile kind PERMUTES_COLUMNS, this gives the place where a column of a part was summed.
uint bounced_column(uint col);

QUAD bounced_quad(uint line, uint quad) {
#if ELEMENT_BITS == 16
  if (!PERMUTES_COLUMNS) return uintBitsToFloat(stages[line + quad]);
  QUAD sums;
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const uint place = bounced_column(4 * quad + i);
    sums[i] = uintBitsToFloat(stages[line + place / 4][place % 4]);
  }
  return sums;
#else
  // One slice of K is too short to pass int32, so a wider accumulator gets exact terms.
  const ivec4 exact = ivec4(stages[line + 2 * quad], stages[line + 2 * quad + 1]);
  return QUAD(from_signed(exact.x), from_signed(exact.y), from_signed(exact.z),
              from_signed(exact.w));
#endif
}

void wait_for_layers() {
  if (K_THREADS > 1) {
    barrier();
  } else {
    wait_for_lanes();
  }
}

// Where the epilogue is only a store, a thread has all its quads of a row of fragments in flight.
const uint PART_QUADS = PART_N / 4;
const uint ROW_OF_QUADS = FRAGMENT_M * PART_QUADS;
const uint PART_THREADS = THREADS / PARTS;
const uint QUADS_AT_ONCE = !ONLY_STORES                       ? 1
                           : ROW_OF_QUADS % PART_THREADS == 0 ? ROW_OF_QUADS / PART_THREADS
                                                              : 1;

// Which thread holds which element of a fragment is the driver's secret, so each row of fragments
// is bounced through shared memory to meet the edges and the epilogue.
void emit_sums(uint slice, uint item, uvec2 origin) {
  barrier();
  const uint first = own_part() * FRAGMENT_M * BOUNCE_PITCH;
  // Only the choice of row is unrolled, so that the epilogue is compiled once.
  [[dont_unroll]] for (uint down = 0; down < FRAGMENTS_DOWN; ++down) {
    [[unroll]] for (uint candidate = 0; candidate < FRAGMENTS_DOWN; ++candidate) {
      if (candidate != down || !owns_a_part()) continue;
      [[unroll]] for (uint across = 0; across < FRAGMENTS_ACROSS; ++across) {
        coopMatStore(sums[candidate][across], stages,
                     own_layer() * LAYER_CELLS + first + across * FRAGMENT_N / CELL_WORDS,
                     BOUNCE_PITCH, ROW_MAJOR);
      }
    }
    wait_for_layers();
    const uvec2 corner = origin + fragment_origin(down, 0);
    const uint step = K_THREADS * gl_SubgroupSize;
    for (uint start = own_layer() * gl_SubgroupSize + gl_SubgroupInvocationID;
         owns_a_part() && start < ROW_OF_QUADS; start += QUADS_AT_ONCE * step) {
      [[unroll]] for (uint turn = 0; turn < QUADS_AT_ONCE; ++turn) {
        const uint quad = start + turn * step;
        const uvec2 at = uvec2(quad / PART_QUADS, quad % PART_QUADS);
        QUAD total = bounced_quad(first + at.x * BOUNCE_PITCH, at.y);
        [[unroll]] for (uint layer = 1; layer < K_THREADS; ++layer) {
          total += bounced_quad(layer * LAYER_CELLS + first + at.x * BOUNCE_PITCH, at.y);
        }
        emit(slice, item, corner.x + at.x, corner.y + 4 * at.y, total);
      }
    }
    wait_for_layers();
  }
}
