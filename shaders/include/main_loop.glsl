// The main loop of every tiled kernel. A tile kind supplies clear_sums, multiply_steps with its
// STEPS, and emit_sums. While one stage is multiplied, the next is on its way from memory.

// Workgroups that run together cover a squarish patch of the result, and so share what they read.
uvec2 tile_origin() {
  const uint kBandHeight = 8;
  const uint band_size = kBandHeight * gl_NumWorkGroups.x;
  const uint top = linear_workgroup() / band_size * kBandHeight;
  const uint within = linear_workgroup() % band_size;
  const uint height = min(kBandHeight, gl_NumWorkGroups.y - top);
  return uvec2(top + within % height, within / height) * uvec2(TILE_M, TILE_N);
}

uvec2 origin;
uvec2 operand_origins;
uint end;

void fetch(uint k) {
  a_fetch(operand_origins.x, origin.x, k);
  b_fetch(operand_origins.y, origin.y, k);
}

#ifndef VARIANT
#define VARIANT 0
#endif

// The next tile goes into the other stage in the middle of this one, and the one after is fetched.
void overlap_tiles(uint stage, uint k, uint last) {
  barrier();
#if VARIANT == 3
  const uint kSplit = 0;
#else
  const uint kSplit = (STEPS + 1) / 2;
#endif
  multiply_steps(stage, 0, kSplit);
  stash(STAGE_SIZE - stage, k + TILE_K);
  fetch(min(k + 2 * TILE_K, last));
  multiply_steps(stage, kSplit, STEPS);
}

void main() {
  const uint item = gl_WorkGroupID.z % args.items;
  const uint slice = gl_WorkGroupID.z / args.items;
  const uint first = slice * args.slice_depth;
  origin = tile_origin();
  operand_origins = uvec2(item_offset(args.a, item), item_offset(args.b, item));
  end = min(first + args.slice_depth, args.k);
  const uint last = first + (end - first - 1) / TILE_K * TILE_K;

  clear_sums();
  fetch(first);
#if VARIANT == 0 || VARIANT == 4
  uint stage = 0;
  [[dont_unroll]] for (uint k = first; k < end; k += TILE_K) {
    stash(stage, k);
    barrier();
#if VARIANT == 0
    if (k + TILE_K < end) fetch(k + TILE_K);
#else
    fetch(min(k + TILE_K, last));
#endif
    multiply_steps(stage, 0, STEPS);
    if (STAGES == 1) {
      barrier();
    } else {
      stage = STAGE_SIZE - stage;
    }
  }
#elif VARIANT == 5
  [[dont_unroll]] for (uint k = first; k < end; k += 2 * TILE_K) {
    stash(0, k);
    barrier();
    if (k + TILE_K < end) fetch(k + TILE_K);
    multiply_steps(0, 0, STEPS);
    if (k == last) break;
    stash(STAGE_SIZE, k + TILE_K);
    barrier();
    if (k + 2 * TILE_K < end) fetch(k + 2 * TILE_K);
    multiply_steps(STAGE_SIZE, 0, STEPS);
  }
#else
  stash(0, first);
  fetch(min(first + TILE_K, last));
#if VARIANT == 1
  uint stage = 0;
  [[dont_unroll]] for (uint k = first; k < end; k += TILE_K) {
    overlap_tiles(stage, k, last);
    stage = STAGE_SIZE - stage;
  }
#else
  [[dont_unroll]] for (uint k = first; k < end; k += 2 * TILE_K) {
    overlap_tiles(0, k, last);
    if (k == last) break;
    overlap_tiles(STAGE_SIZE, k + TILE_K, last);
  }
#endif
#endif
  emit_sums(slice, item, origin);
}
