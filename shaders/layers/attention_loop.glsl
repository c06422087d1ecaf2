// The main loop of attention: two products, with a softmax between them whose largest score and
// total grow as the keys pass. While one product runs, the other's operand is on its way.
//
// A tile kind supplies READ_STAGED, clear_strays, QUERY_STAGE, WEIGHT_LIFT, start_sums, score_keys,
// keep_weights, keep_shrinkage, add_weighted_values and emit_sums.

const uint TURNS_TO_FETCH = (TILE_N * LINE_QUADS + THREADS - 1) / THREADS;
STAGED fetched[TURNS_TO_FETCH];

// Keys past the end of the slice repeat its last, and are hidden later.
#define FETCH(name, matrix, aligned, size, quads, first_key)                              \
  [[unroll]] for (uint turn = 0; turn * THREADS < TILE_N * quads; ++turn) {               \
    const uint id = turn * THREADS + gl_LocalInvocationIndex;                             \
    const uint quad = min(id % quads, (size - 1) / 4);                                    \
    const uint index = key_index(matrix, min(first_key + id / quads, end_key - 1), quad); \
    fetched[turn] = READ_STAGED(name, index, matrix.col, size - 4 * quad, aligned);       \
  }

void fetch_keys(uint key) { FETCH(b, args.b, B_ALIGNED, HEAD_SIZE, HEAD_QUADS, key) }
void fetch_values(uint key) { FETCH(c, args.c, C_ALIGNED, VALUE_SIZE, VALUE_QUADS, key) }

void stash(const bool are_values, uint first_key) {
  const uint quads = are_values ? VALUE_QUADS : HEAD_QUADS;
  const uint size = are_values ? VALUE_SIZE : HEAD_SIZE;
  [[unroll]] for (uint turn = 0; turn * THREADS < TILE_N * quads; ++turn) {
    const uint id = turn * THREADS + gl_LocalInvocationIndex;
    if (TILE_N * quads % THREADS != 0 && id >= TILE_N * quads) continue;
    STAGED staged = fetched[turn];
    if (4 * quads != size) staged = first_of(staged, int(size - id % quads * 4));
    if (are_values && clear_strays(staged)) {
      atomicMin(first_stray, first_key + id / quads);
      atomicMax(last_stray, first_key + id / quads);
    }
    stage[id / quads * PITCH + id % quads] = staged;
  }
}

void stage_queries() {
  for (uint id = gl_LocalInvocationIndex; id < TILE_M * HEAD_QUADS; id += THREADS) {
    const uvec2 place = place_of(id / HEAD_QUADS);
    const uint col = 4 * min(id % HEAD_QUADS, (HEAD_SIZE - 1) / 4);
    const uint index = element_index(args.a, place.x, place.y, col);
    QUERY_STAGE[id / HEAD_QUADS * PITCH + id % HEAD_QUADS] =
        first_of(READ_STAGED(a, index, args.a.col, HEAD_SIZE - col, A_ALIGNED),
                 int(HEAD_SIZE - id % HEAD_QUADS * 4));
  }
}

// This thread's part in the softmax.
const uint OWN_QUADS = KEY_QUADS / K_THREADS;
uint own_row;
uint own_lane;
uvec2 own_place;
vec4 own_scores[OWN_QUADS];
float own_total = 0;
float row_largest;

void read_scores(uint first_key) {
  const uint end = end_of_keys(own_place.y);
  vec4 largest = vec4(MINUS_INFINITY);
  [[unroll]] for (uint i = 0; i < OWN_QUADS; ++i) {
    const uint quad = i * K_THREADS + own_lane;
    const uvec4 keys = first_key + 4 * quad + uvec4(0, 1, 2, 3);
    vec4 score = scores[own_row * SCORE_PITCH + quad] * args.scale;
    if (BIAS_TYPE != ABSENT) {
      [[unroll]] for (uint j = 0; j < 4; ++j) {
        const float term = mask_term(own_place, min(keys[j], end_key - 1));
        score[j] = term == MINUS_INFINITY ? term : score[j] + term;
      }
    }
    own_scores[i] = mix(vec4(MINUS_INFINITY), score, lessThan(keys, uvec4(end)));
    largest = max(largest, own_scores[i]);
  }
  shares[gl_LocalInvocationIndex] = max(max(largest.x, largest.y), max(largest.z, largest.w));
}

void weigh_scores() {
  const float before = row_largest;
  [[unroll]] for (uint lane = 0; lane < K_THREADS; ++lane) {
    row_largest = max(row_largest, shares[own_row * K_THREADS + lane]);
  }
  const float reference = reference_for(row_largest);
  const float shrinkage = weights_of(vec4(before), reference).x;
  vec4 total = vec4(0);
  [[unroll]] for (uint i = 0; i < OWN_QUADS; ++i) {
    const vec4 weights = weights_of(own_scores[i], reference) * WEIGHT_LIFT;
    keep_weights(own_row, i * K_THREADS + own_lane, weights);
    total += weights;
  }
  own_total = own_total * shrinkage + ((total.x + total.y) + (total.z + total.w));
  keep_shrinkage(own_row, own_lane, shrinkage);
}

// Leaves each row's total in its first share.
void add_up_totals(bool has_row) {
  if (has_row) shares[gl_LocalInvocationIndex] = own_total;
  barrier();
  if (has_row && own_lane == 0) {
    [[unroll]] for (uint lane = 1; lane < K_THREADS; ++lane) {
      own_total += shares[gl_LocalInvocationIndex + lane];
    }
    shares[gl_LocalInvocationIndex] = own_total;
    largest_scores[own_row] = row_largest;
  }
  barrier();
}

void main() {
  // Later queries see more keys, and long work is best started first.
  first_row = (gl_NumWorkGroups.x - 1 - gl_WorkGroupID.x) * TILE_M;
  const uint slice_keys = ceil_div(args.k, gl_NumWorkGroups.y * TILE_N) * TILE_N;
  const uint first_key = gl_WorkGroupID.y * slice_keys;
  end_key = min(first_key + slice_keys, args.k);
  end_key = end_of_keys(place_of(TILE_M - 1).y);
  own_row = gl_LocalInvocationIndex / K_THREADS;
  own_lane = gl_LocalInvocationIndex % K_THREADS;
  own_place = place_of(own_row);
  row_largest = MINUS_INFINITY;
  const bool has_row = own_row < TILE_M;
  if (gl_LocalInvocationIndex == 0) {
    first_stray = ~0u;
    last_stray = 0;
  }

  if (first_key < end_key) fetch_keys(first_key);
  stage_queries();
  barrier();
  start_sums();
  [[dont_unroll]] for (uint key = first_key; key < end_key; key += TILE_N) {
    barrier();
    stash(false, key);
    fetch_values(key);
    barrier();
    score_keys();
    barrier();
    stash(true, key);
    fetch_keys(key + TILE_N);
    if (has_row) read_scores(key);
    barrier();
    if (has_row) weigh_scores();
    barrier();
    add_weighted_values();
  }
  add_up_totals(has_row);
  emit_sums();
}
