// The loop over rows that norms and RoPE share. K_THREADS neighbouring threads take turns at the
// quads of one row.
#include "layers/frame.glsl"

uint item;
uint row;
uint lane;
bool has_row;  // Threads past the last row still have to reach the barriers.

void find_row() {
  const uint id = gl_WorkGroupID.x * THREADS + gl_LocalInvocationIndex;
  item = gl_WorkGroupID.y;
  row = id / K_THREADS;
  lane = id % K_THREADS;
  has_row = row < args.m;
}

#define FOR_OWN_QUADS(col, end) \
  for (uint col = 4 * lane; has_row && col < (end); col += 4 * K_THREADS)

// Only the first `count` elements are the row's.
vec4 read_row(uint col, uint count) {
  return a_read_quad(element_index(args.a, item, row, col), args.a.col, count, A_ALIGNED);
}
