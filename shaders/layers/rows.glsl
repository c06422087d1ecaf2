// The loop over rows that norms and RoPE share. K_THREADS neighbouring threads take turns at the
// quads of one row.
#include "layers/frame.glsl"

uint row;
uvec2 row_starts;  // In `a` and in the result.
uint lane;
bool has_row;  // Threads past the last row repeat it, since they have to reach the barriers.

void find_row() {
  const uint id = gl_WorkGroupID.x * THREADS + gl_LocalInvocationIndex;
  row = min(id / K_THREADS, args.m - 1);
  row_starts = uvec2(element_index(args.a, gl_WorkGroupID.y, row, 0),
                     element_index(args.result, gl_WorkGroupID.y, row, 0));
  lane = id % K_THREADS;
  has_row = id / K_THREADS < args.m;
}

// `count` elements are left of the row.
void write_row(uint col, vec4 values, uint count) {
  write_quad(row_starts.y, col, values, WHOLE_QUADS ? 4 : count);
}

// Only the first `count` elements are the row's.
vec4 read_row(uint col, uint count) {
  return a_read_quad(row_starts.x + col * args.a.col, args.a.col, count, A_ALIGNED);
}
