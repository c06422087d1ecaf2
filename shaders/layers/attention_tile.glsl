// A workgroup's share of attention: TILE_M rows, which meet one slice of the keys TILE_N at a time.
// The rows are the queries of all the heads of one group, with the head changing fastest.
//
// A tile kind first defines STAGED, the type of four staged elements; HEAD_UNIT and VALUE_UNIT, the
// multiples that lines are padded to; and PAD_QUADS, which spreads the lines over the banks.

const uint HEAD_QUADS = (HEAD_SIZE + HEAD_UNIT - 1) / HEAD_UNIT * HEAD_UNIT / 4;
const uint VALUE_QUADS = (VALUE_SIZE + VALUE_UNIT - 1) / VALUE_UNIT * VALUE_UNIT / 4;
const uint LINE_QUADS = HEAD_QUADS > VALUE_QUADS ? HEAD_QUADS : VALUE_QUADS;
const uint PITCH = (LINE_QUADS + 1) / 2 * 2 + PAD_QUADS;
const uint KEY_QUADS = TILE_N / 4;
const uint SCORE_PITCH = KEY_QUADS + 1;

shared STAGED stage[TILE_N * PITCH];  // The keys, and then their values.
shared vec4 scores[TILE_M * SCORE_PITCH];

// K_THREADS neighbouring threads share the softmax of a row.
shared float shares[TILE_M * K_THREADS];
shared float largest_scores[TILE_M];

// A weight of zero does not cancel a value that is infinite or NaN. So such strays are staged as
// zeros, and added at the end to the rows that see them. They lie among these keys.
// Every shared array is a multiple of 16 bytes, so that no order of them misaligns a fragment.
shared uint stray_bounds[4];
#define first_stray stray_bounds[0]
#define last_stray stray_bounds[1]

uint first_row;
uint end_key;  // Of this slice.

// A row's head, counted across the batch, and its query. Rows past the end repeat the last.
uvec2 place_of(uint row) {
  row = min(first_row + row, args.m * args.group_heads - 1);
  return uvec2(gl_WorkGroupID.z * args.group_heads + row % args.group_heads,
               row / args.group_heads);
}

uint end_of_keys(uint query) { return uint(clamp(args.first_end + int(query), 0, int(end_key))); }

uint key_index(Layout matrix, uint key, uint quad) {
  const uint groups = args.inner_items / args.group_heads;
  return matrix.offset + gl_WorkGroupID.z / groups * matrix.outer_batch +
         gl_WorkGroupID.z % groups * matrix.inner_batch + key * matrix.row + 4 * quad * matrix.col;
}

// What the mask adds to a score. Minus infinity hides it.
float mask_term(uvec2 place, uint key) {
  if (BIAS_TYPE == ABSENT) return 0;
  const float entry = bias_read(element_index(args.bias, place.x, place.y, key));
  return BIAS_TYPE != Bool ? entry : entry != 0 ? 0 : MINUS_INFINITY;
}

// Takes the sums of one quad of a row.
void emit(uint row, uint quad, vec4 sums) {
  if (first_row + row >= args.m * args.group_heads || quad >= RESULT_QUADS) return;
  const uvec2 place = place_of(row);
  [[dont_unroll]] for (uint key = first_stray; key < min(last_stray + 1, end_of_keys(place.y));
                       ++key) {
    if (mask_term(place, key) == MINUS_INFINITY) continue;
    const vec4 values =
        c_read_quad(key_index(args.c, key, quad), args.c.col, VALUE_SIZE - 4 * quad, C_ALIGNED);
    sums += mix(values, vec4(0), is_finite(values));
  }
  Partial partial = Partial(sums, largest_scores[row], shares[row * K_THREADS]);
  const uint index = partial_index(gl_WorkGroupID.y, gl_NumWorkGroups.y, place.x, place.y, quad);
  if (has_flag(ADDS_PARTIAL_SUMS)) partial = merged(partials[index], partial);
  if (has_flag(FINISHES)) {
    finish(place.x, place.y, quad, partial);
  } else {
    partials[index] = partial;
  }
}
