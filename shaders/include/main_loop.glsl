// The main loop of every tiled kernel. A tile kind supplies clear_sums, multiply_stage and
// emit_sums. While one stage is multiplied, the next is on its way from memory.

// Workgroups that run together cover a squarish patch of the result, and so share what they read.
uvec2 tile_origin() {
  const uint kBandHeight = 8;
  const uint band_size = kBandHeight * gl_NumWorkGroups.x;
  const uint top = linear_workgroup() / band_size * kBandHeight;
  const uint within = linear_workgroup() % band_size;
  const uint height = min(kBandHeight, gl_NumWorkGroups.y - top);
  return uvec2(top + within % height, within / height) * uvec2(TILE_M, TILE_N);
}

void main() {
  const uvec2 origin = tile_origin();
  const uint item = gl_WorkGroupID.z % args.items;
  const uint slice = gl_WorkGroupID.z / args.items;
  const uint a_origin = item_offset(args.a, item);
  const uint b_origin = item_offset(args.b, item);
  const uint first = slice * args.slice_depth;
  const uint end = min(first + args.slice_depth, args.k);

  clear_sums();
  a_fetch(a_origin, origin.x, first);
  b_fetch(b_origin, origin.y, first);
  uint stage = 0;
  [[dont_unroll]] for (uint k = first; k < end; k += TILE_K) {
    stash(stage, k);
    barrier();
    if (k + TILE_K < end) {
      a_fetch(a_origin, origin.x, k + TILE_K);
      b_fetch(b_origin, origin.y, k + TILE_K);
    }
    multiply_stage(stage);
    if (STAGES == 1) {
      barrier();
    } else {
      stage = STAGE_SIZE - stage;
    }
  }
  emit_sums(slice, item, origin);
}
