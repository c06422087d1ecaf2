// The main loop of every tiled kernel. A tile kind supplies clear_sums, multiply_steps with its
// STEPS, and emit_sums. While one stage is multiplied, the next is on its way from memory.
// `multiply_steps` is told where along K that next tile starts, in case it fetches `b` by itself.

uvec2 origin;
uvec2 operand_origins;

void fetch(uint k, const bool whole) {
  a_fetch(operand_origins.x, origin.x, k, whole);
  b_fetch(operand_origins.y, origin.y, k, whole);
}

// Both loops start with the tile at `last`, and then fetch the whole ones from `first` up to it.

// The next tile waits in registers. Workgroups are small, so several share a unit and cover each
// other's barriers.
void sum_with_one_stage(uint first, uint last, uint last_whole) {
  [[dont_unroll]] for (uint k = first; k <= last; k += TILE_K) {
    if (K_FITS || k > first) stash(0, k, true);
    barrier();
    // With bytes, fetching the last tile again costs less than a branch.
    if ((K_FITS && PACKET_LENGTH == 16) || k < last) fetch(k, true);
    multiply_steps(0, 0, STEPS, min(k, last_whole));
    barrier();
  }
}

// The next tile goes into the other stage halfway through this one. At the end, fetching a spare
// tile costs less than a branch, so K must hold a whole one.
void sum_with_two_stages(uint first, uint last, uint last_whole) {
  uint stage = 0;
  fetch(min(first, last_whole), true);
  [[dont_unroll]] for (uint k = first; k <= last; k += TILE_K) {
    barrier();
    multiply_steps(stage, 0, (STEPS + 1) / 2, min(k, last_whole));
    stash(STAGE_SIZE - stage, k, true);
    fetch(min(k + TILE_K, last_whole), true);
    multiply_steps(stage, (STEPS + 1) / 2, STEPS, min(k, last_whole));
    stage = STAGE_SIZE - stage;
  }
}

void main() {
  const uint item = gl_WorkGroupID.z % args.items;
  const uint slice = gl_WorkGroupID.z / args.items;
  const uint first = slice * args.slice_depth;
  const uint end = min(first + args.slice_depth, args.k);
  origin = in_bands(gl_WorkGroupID.xy, gl_NumWorkGroups.xy, 16).yx * uvec2(TILE_M, TILE_N);
  if (MIRRORS && has_flag(IS_ON_DIAGONAL) && origin.x >= origin.y + TILE_N) return;
  operand_origins = uvec2(item_offset(args.a, item), item_offset(args.b, item));

  clear_sums();
  // Only the last tile can pass the end of K. Taking it first keeps those checks out of the loop.
  const uint last = first + (end - first - 1) / TILE_K * TILE_K;
  fetch(last, K_FITS);
#ifdef STAGES_ONLY_A
  start_unstaged(operand_origins.y, origin.y, last);
#endif
  // One stage is faster if its loop does even the first stash, as it can when that needs no checks.
  if (STAGES == 2 || !K_FITS) stash(0, last, K_FITS);
  const uint last_whole = max(args.k / TILE_K, 1) * TILE_K - TILE_K;
  if (STAGES == 1) {
    sum_with_one_stage(first, last, last_whole);
  } else {
    sum_with_two_stages(first, last, last_whole);
  }
  emit_sums(slice, item, origin);
}
