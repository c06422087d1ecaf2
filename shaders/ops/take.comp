#version 450
// Gathers rows, which lie in groups: an item is a group, and its columns are its rows. `b` has the
// number of the row of `a` for each row of the result. Those whose row of `a` is not bound are
// left alone.
// For Vulkan 1.1: I32
#define ARGUMENTS TAKE_ARGUMENTS
#include "common/interface.glsl"
#include "common/accumulator.glsl"
#include "common/operands.glsl"
#include "common/writer.glsl"

void main() {
  const uint id = linear_workgroup() * THREADS + gl_LocalInvocationIndex;
  const uvec3 at = uvec3(id / args.n / args.m, id / args.n % args.m, id % args.n);
  if (at.x >= args.items) return;
  const uint row = b_words[element_index(args.b, at.x, 0, at.z)] - args.first_bound_row;
  if (row >= args.bound_rows) return;
  const uint index = args.a.offset + row / args.n * args.a.inner_batch + at.y * args.a.row +
                     row % args.n * args.a.col;
  write_bits(element_index(args.result, at.x, at.y, at.z), a_bits(index));
}
