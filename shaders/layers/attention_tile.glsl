// A workgroup's share of attention: TILE_M rows, which meet one slice of the keys TILE_N at a time.
// The rows are the queries of all the heads of one group, with the head changing fastest.
//
// A tile kind first defines its PACKET; LINE_UNIT, the multiple that lines are padded to;
// VALUES_LINE, which is 0 if the values take the place of the keys in the stage; and
// EPILOGUE_PACKETS, which it needs of the stage at the end.

const uint HEAD_PACKETS = (HEAD_SIZE + LINE_UNIT - 1) / LINE_UNIT * LINE_UNIT / PACKET_LENGTH;
const uint VALUE_PACKETS = (VALUE_SIZE + LINE_UNIT - 1) / LINE_UNIT * LINE_UNIT / PACKET_LENGTH;
const uint LINE_PACKETS = HEAD_PACKETS > VALUE_PACKETS ? HEAD_PACKETS : VALUE_PACKETS;
// An odd number spreads the lines over the banks.
const uint PITCH = LINE_PACKETS | 1;

const uint STAGE_SIZE = (VALUES_LINE + TILE_N) * PITCH;
shared PACKET stage[STAGE_SIZE > EPILOGUE_PACKETS ? STAGE_SIZE : EPILOGUE_PACKETS];

// Of each row's softmax, by the time that it is emitted.
shared float references[TILE_M];
shared float totals[TILE_M];

// A weight of zero does not cancel a value that is infinite or NaN. So such strays are staged as
// zeros, and added at the end to the rows that see them. They lie among these keys.
// Every shared array is a multiple of 16 bytes, so that no order of them misaligns a fragment.
shared uint stray_bounds[4];
#define first_stray stray_bounds[0]
#define end_stray stray_bounds[1]

uint item;
uint group;
uint first_row;
uint end_key;  // Of this slice.

// A row's head and its query. Rows past the end repeat the last.
uvec2 place_of(uint row) {
  row = min(first_row + row, args.m * GROUP_HEADS - 1);
  return uvec2(group * GROUP_HEADS + row % GROUP_HEADS, row / GROUP_HEADS);
}

uint end_of_keys(uint query) { return uint(clamp(args.first_end + int(query), 0, int(end_key))); }

// `place` is a head and a query, or a group and a key.
uint index_of(Layout matrix, uvec2 place, uint col) {
  return matrix.offset + item * matrix.outer_batch + place.x * matrix.inner_batch +
         place.y * matrix.row + col * matrix.col;
}

// What the mask adds to a score. Minus infinity hides it.
float mask_term(uvec2 place, uint key) {
  float term = 0;
  if (BIAS_TYPE != ABSENT) {
    const float entry = bias_read(index_of(args.bias, place, min(key, end_key - 1)));
    term = BIAS_TYPE != Bool ? entry : entry != 0 ? 0 : MINUS_INFINITY;
  }
  return key < end_of_keys(place.y) ? term : MINUS_INFINITY;
}

float masked(float score, float term) { return term == MINUS_INFINITY ? term : score + term; }

// Takes the sums of one quad of a row.
void emit(uint row, uint quad, vec4 sums) {
  if (first_row + row >= args.m * GROUP_HEADS || quad >= RESULT_QUADS) return;
  const uvec2 place = place_of(row);
  [[dont_unroll]] for (uint key = first_stray; key < min(end_stray, end_key); ++key) {
    if (mask_term(place, key) == MINUS_INFINITY) continue;
    const vec4 values = c_read_quad(index_of(args.c, uvec2(group, key), 4 * quad), args.c.col,
                                    VALUE_SIZE - 4 * quad, C_ALIGNED);
    sums += mix(values, vec4(0), is_finite(values));
  }
  Partial partial = Partial(sums, references[row], totals[row]);
  const uint index = partial_index(gl_WorkGroupID.y, gl_NumWorkGroups.y,
                                   item * args.inner_items + place.x, place.y, quad);
  if (has_flag(ADDS_PARTIAL_SUMS)) partial = merged(partials[index], partial);
  if (has_flag(FINISHES)) {
    finish(index_of(args.result, place, 0), quad, partial);
  } else {
    partials[index] = partial;
  }
}
