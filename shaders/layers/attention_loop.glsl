// The main loop of attention: two products, with a softmax between them whose reference score and
// total grow as the keys pass. While one product runs, the other's operand is on its way.
//
// A tile kind supplies QUERY_STAGE, stray_signs, without_strays, start_sums, score_keys,
// add_weighted_values and emit_sums. If the keys and values share a place, both products end with a
// barrier.

#define CONTIGUOUS false
#define NAME(name) a_##name
#define ALIGNED A_ALIGNED
#include "tiles/packet.glsl"
#undef NAME
#undef ALIGNED
#define NAME(name) b_##name
#define ALIGNED B_ALIGNED
#include "tiles/packet.glsl"
#undef NAME
#undef ALIGNED
#define NAME(name) c_##name
#define ALIGNED C_ALIGNED
#include "tiles/packet.glsl"

// Packets past the end of a line repeat its last, and are staged as zeros.
uint col_of(uint packet, uint size) {
  return min(packet, (size - 1) / PACKET_LENGTH) * PACKET_LENGTH;
}

PACKET trimmed(PACKET elements, uint packet, uint size) {
  return size % LINE_UNIT == 0 ? elements
                               : first_of_packet(elements, int(size - packet * PACKET_LENGTH));
}

// The line and the packet that this thread moves in a turn.
uvec2 place_in_turn(uint turn, uint packets) {
  const uint id = gl_LocalInvocationIndex;
  if (THREADS % packets == 0) return uvec2(turn * (THREADS / packets) + id / packets, id % packets);
  return uvec2((turn * THREADS + id) / packets, (turn * THREADS + id) % packets);
}

// With room for both, each operand is fetched a whole step before it is needed, not just half.
const bool HOLDS_BOTH = VALUES_LINE != 0;
const uint TURNS_TO_FETCH = (TILE_N * LINE_PACKETS + THREADS - 1) / THREADS;
// The two parts of each FETCHED. RADV would keep one array of their joint size in memory.
PACKET firsts[HOLDS_BOTH ? 2 : 1][TURNS_TO_FETCH];
uvec4 seconds[HOLDS_BOTH ? 2 : 1][TURNS_TO_FETCH];

// Keys past the end of the slice repeat its last, and are hidden later.
void fetch(const bool are_values, uint first_key) {
  const uint packets = are_values ? VALUE_PACKETS : HEAD_PACKETS;
  const uint size = are_values ? VALUE_SIZE : HEAD_SIZE;
  [[unroll]] for (uint turn = 0; turn * THREADS < TILE_N * packets; ++turn) {
    const uvec2 at = place_in_turn(turn, packets);
    const uint key = min(first_key + at.x, end_key - 1);
    const uint col = col_of(at.y, size);
    FETCHED fetched;
    if (are_values) {
      fetched = c_read_packet(index_of(args.c, uvec2(group, key), col), args.c.col, size - col);
    } else {
      fetched = b_read_packet(index_of(args.b, uvec2(group, key), col), args.b.col, size - col);
    }
    const uint held = are_values ? uint(HOLDS_BOTH) : 0;
    firsts[held][turn] = fetched.first;
    seconds[held][turn] = fetched.second;
  }
}

void stash(const bool are_values, uint first_key) {
  const uint packets = are_values ? VALUE_PACKETS : HEAD_PACKETS;
  uvec4 strays = uvec4(0);
  [[unroll]] for (uint turn = 0; turn * THREADS < TILE_N * packets; ++turn) {
    const uvec2 at = place_in_turn(turn, packets);
    if (TILE_N * packets % THREADS != 0 && at.x >= TILE_N) continue;
    const uint held = are_values ? uint(HOLDS_BOTH) : 0;
    const FETCHED fetched = FETCHED(firsts[held][turn], seconds[held][turn]);
    PACKET packet = are_values ? c_unpack(fetched, 0) : b_unpack(fetched, 0);
    packet = trimmed(packet, at.y, are_values ? VALUE_SIZE : HEAD_SIZE);
    if (are_values) strays |= stray_signs(packet);
    stage[((are_values ? VALUES_LINE : 0) + at.x) * PITCH + at.y] = packet;
  }
  if (strays == uvec4(0)) return;
  atomicMin(first_stray, first_key);
  atomicMax(end_stray, first_key + TILE_N);
  [[dont_unroll]] for (uint id = gl_LocalInvocationIndex; id < TILE_N * packets; id += THREADS) {
    const uint slot = (VALUES_LINE + id / packets) * PITCH + id % packets;
    stage[slot] = without_strays(stage[slot]);
  }
}

void stage_queries() {
  [[unroll]] for (uint turn = 0; turn * THREADS < TILE_M * HEAD_PACKETS; ++turn) {
    const uvec2 at = place_in_turn(turn, HEAD_PACKETS);
    if (TILE_M * HEAD_PACKETS % THREADS != 0 && at.x >= TILE_M) continue;
    const uvec2 place = place_of(at.x);
    const uint col = col_of(at.y, HEAD_SIZE);
    const FETCHED loaded = a_read_packet(index_of(args.a, place, col), args.a.col, HEAD_SIZE - col);
    QUERY_STAGE[at.x * PITCH + at.y] = trimmed(a_unpack(loaded, 0), at.y, HEAD_SIZE);
  }
}

void main() {
  // Later queries see more keys, and long work is best started first.
  const uvec2 turn = in_bands(gl_WorkGroupID.xz, gl_NumWorkGroups.xz, 8);
  first_row = (gl_NumWorkGroups.x - 1 - turn.x) * TILE_M;
  const uint groups = args.inner_items / GROUP_HEADS;
  item = turn.y / groups;
  group = turn.y % groups;
  const uint slice_keys = ceil_div(args.k, gl_NumWorkGroups.y * TILE_N) * TILE_N;
  const uint first_key = gl_WorkGroupID.y * slice_keys;
  end_key = min(first_key + slice_keys, args.k);
  end_key = end_of_keys(place_of(TILE_M - 1).y);
  if (gl_LocalInvocationIndex == 0) {
    first_stray = ~0u;
    end_stray = 0;
  }

  if (first_key < end_key) fetch(false, first_key);
  if (first_key < end_key && HOLDS_BOTH) fetch(true, first_key);
  stage_queries();
  barrier();
  start_sums();
  barrier();
  [[dont_unroll]] for (uint key = first_key; key < end_key; key += TILE_N) {
    stash(false, key);
    fetch(!HOLDS_BOTH, HOLDS_BOTH ? key + TILE_N : key);
    barrier();
    score_keys(key);
    stash(true, key);
    fetch(HOLDS_BOTH, key + TILE_N);
    barrier();
    add_weighted_values();
  }
  emit_sums();
}
