// The frame of the shaders that read both operands straight from memory. A part is PART_M rows by 4
// columns; K_THREADS threads divide its K and add up their sums once, at the end. A shader first
// defines THREAD_RUN, and THREADS_FOLLOW_K: whether neighbouring threads share a part.

uint k_threads() { return K_THREADS != 0 ? K_THREADS : args.flags / K_THREADS_UNIT; }
uint parts() { return THREADS / k_threads(); }
uint k_thread_step() { return THREADS_FOLLOW_K ? 1 : parts(); }
uint part_step() { return THREADS_FOLLOW_K ? k_threads() : 1; }

shared QUAD thread_sums[K_THREADS != 1 ? THREADS : 1];

QUAD sums[PART_M];
uint a_origin;
uint b_origin;
uint row;
uint col;

// The threads take turns at runs of THREAD_RUN terms. This one's start at `run`, and stop by `end`.
void add_slice(uint run, uint end);

// The total arrives in the first thread.
QUAD add_across_threads(QUAD own, uint k_thread) {
  const uint id = gl_LocalInvocationIndex;
  [[unroll]] for (uint half_count = k_threads() / 2; half_count > 0; half_count /= 2) {
    if (k_thread >= half_count && k_thread < 2 * half_count) thread_sums[id] = own;
    barrier();
    if (k_thread < half_count) own += thread_sums[id + half_count * k_thread_step()];
  }
  if (k_threads() > 1) barrier();
  return own;
}

void sum_parts() {
  const uint k_thread = gl_LocalInvocationIndex / k_thread_step() % k_threads();
  const uint part = linear_workgroup() * parts() + gl_LocalInvocationIndex / part_step() % parts();
  const uint parts_across = ceil_div(args.n, 4);
  const uint parts_down = ceil_div(args.m, PART_M);
  const uint item = part / parts_across / parts_down;
  const uint slice = gl_WorkGroupID.z;
  row = part / parts_across % parts_down * PART_M;
  col = part % parts_across * 4;
  a_origin = item_offset(args.a, item);
  b_origin = item_offset(args.b, item);

  [[unroll]] for (uint r = 0; r < PART_M; ++r) { sums[r] = ZERO_QUAD; }
  if (item < args.items) {
    add_slice(slice * args.slice_depth + THREAD_RUN * k_thread,
              min((slice + 1) * args.slice_depth, args.k));
  }
  // The rows move up one at a time: a variable index would push `sums` out of the registers.
  [[dont_unroll]] for (uint r = 0; r < PART_M; ++r) {
    const QUAD total = add_across_threads(sums[0], k_thread);
    [[unroll]] for (uint below = 1; below < PART_M; ++below) { sums[below - 1] = sums[below]; }
    if (k_thread == 0 && item < args.items) emit(slice, item, row + r, col, total);
  }
}
