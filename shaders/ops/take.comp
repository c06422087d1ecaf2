#version 450
// Gathers rows, which lie in groups: an item is a group, and its columns are its rows. `b` has the
// number of the row of `a` for each row of the result. Only `args.k` rows of `a` are bound, from
// number `args.slice_depth` on, and the result's other rows are left alone.
// For Vulkan 1.1: I32
#include "common/interface.glsl"
#include "common/accumulator.glsl"
#include "common/operands.glsl"
#include "common/writer.glsl"

void main() {
  const uint id = linear_workgroup() * THREADS + gl_LocalInvocationIndex;
  const uvec3 at = uvec3(id / args.n / args.m, id / args.n % args.m, id % args.n);
  if (at.x >= args.items) return;
  const uint row = b_words[element_index(args.b, at.x, 0, at.z)] - args.slice_depth;
  if (row >= args.k) return;
  const uint index = args.a.offset + row / args.n * args.a.inner_batch + at.y * args.a.row +
                     row % args.n * args.a.col;
  write_bits(element_index(args.result, at.x, at.y, at.z), a_bits(index));
}
