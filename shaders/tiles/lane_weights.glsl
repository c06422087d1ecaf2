// For fragments.comp: brings a lane's own elements of `b` from memory, plain or quantised, and the
// scales of quantised ones to the stage.

// A plane that is narrower than a step's quads holds several of a lane's in each word.
#define PLANE_WORDS(width) (width * 4 > FRAGMENT_K ? width * 4 / FRAGMENT_K : 1) * LANE_QUADS
const uint LOW_WORDS = PLANE_WORDS(LOW_BITS);
const uint HIGH_WORDS = HIGH_BITS != 0 ? PLANE_WORDS(HIGH_BITS) : 0;

// For a step of a band: a word of each of the four columns, or eight elements of one of them.
const uint STEP_LOADS = IS_QUANTISED ? LOW_WORDS + HIGH_WORDS : 2 * STEP_QUADS;
uvec4 loaded[STEPS][BANDS][STEP_LOADS];
uvec4 lines[BANDS];  // Where the lane's columns start.

// Four columns from `first` on. Those past the edge are read again, and their sums never stored.
uvec4 lines_from(uint origin, uint first, uint step) {
  if (IS_QUANTISED && B_ALIGNED) return uvec4(origin + min(first, args.n - 1 & ~3u) * args.b.col);
  return origin + min(first + step * uvec4(0, 1, 2, 3), args.n - 1) * args.b.col;
}

// Eight elements from `k` on, with zeros past the end.
uvec4 plain_packet(uint line, uint k, const bool whole) {
  uvec4 packet = uvec4(0);
  if (B_ALIGNED) {
    packet = b_fours[line / 8 + (whole ? k : min(k, args.k - 1)) / 8];
  } else {
    [[dont_unroll]] for (uint i = 0; i < 8; ++i) {
      packet[i / 2] |= (b_bits(line + min(k + i, args.k - 1) * args.b.row).x & 0xFFFFu)
                       << i % 2 * 16;
    }
  }
  return whole ? packet : first_of_packet(packet, int(args.k - k));
}

// Quantised weights are finite, so past the end of K the zeros of `a` are enough.
Step step_of_lines(uvec4 lines, uint k, const bool whole) {
  return step_at(lines + (whole ? k : min(k, args.k - 1)));
}

void fetch_step(uint step, uint tile_k, const bool whole) {
  const uint k = tile_k + 32 * step_in_tile(step);
  [[unroll]] for (uint band = 0; band < BANDS; ++band) {
    [[unroll]] for (uint i = 0; i < STEP_LOADS; ++i) {
      if (IS_QUANTISED) {
        const Step at = step_of_lines(lines[band], k, whole);
        loaded[step][band][i] = i < LOW_WORDS ? low_words(at, quad_in_step(i))
                                              : high_words(at, quad_in_step(i - LOW_WORDS));
      } else {
        loaded[step][band][i] =
            plain_packet(lines[band][i % 4], k + 4 * quad_in_step(i / 4 * 2), whole);
      }
    }
  }
}

void start_unstaged(uint origin, uint first_col, uint k) {
  [[unroll]] for (uint band = 0; band < BANDS; ++band) {
    const uint first = first_col + fragment_origin(0, 0).y + band * BAND_WIDTH;
    lines[band] = IS_QUANTISED ? lines_from(origin, first + 4 * column_class(), 1)
                               : lines_from(origin, first + column_class(), COLUMN_CLASSES);
  }
  [[unroll]] for (uint step = 0; step < STEPS; ++step) { fetch_step(step, k, K_FITS); }
  prepare_table();
}

// Two elements of one of the lane's quads, in the form that the matrix unit takes. The scales of
// their run are staged at `headers`.
uint pair_of(uint headers, uint step, uint band, uint col, uint quad, uint pair) {
  if (!IS_QUANTISED) return loaded[step][band][quad / 2 * 4 + col][quad % 2 * 2 + pair];
  const uint high = HIGH_BITS != 0 ? LOW_WORDS + quad % max(HIGH_WORDS, 1) : 0;
  const Codes codes =
      codes_of(loaded[step][band][quad % LOW_WORDS], loaded[step][band][high], quad_in_step(quad));
  if (ROUNDS_WEIGHTS) {
    const uint own = headers + (fragment_origin(0, 0).y + band * BAND_WIDTH) / 4 + column_class();
    const mat4 values = values_of(codes);
    const vec2 scaled =
        vec2(values[pair][col], values[pair + 2][col]) * uintBitsToFloat(stages[own])[col];
    return round_elements(HAS_OFFSETS ? scaled + uintBitsToFloat(stages[own + TILE_N / 4])[col]
                                      : scaled);
  }
#ifdef ELEMENT_F16
  if (!HAS_TABLE) {
    // Both codes at once become the fractions of float16s that count from 1024 or less.
    const uint first = codes.first + CODE_BITS <= 10 ? codes.first : 0;
    const uint mask = ((1u << CODE_BITS) - 1 << first) * 0x10001u;
    const uint base = (25 - first << 10) * 0x10001u;
    const uint lifted =
        codes.words[col] >> codes.first - first + 8 * pair & mask | in_register(base);
    precise const f16vec2 values =
        unpackFloat2x16(lifted) - unpackFloat2x16(base + (CODE_ZERO << first) * 0x10001u);
    return packFloat2x16(values);
  }
#endif
  const mat4 values = values_of(codes);
  return pack_elements(vec2(values[pair][col], values[pair + 2][col]));
}

// Each thread takes the header of a step of four columns, for the whole workgroup.
const uint HEADERS = IS_QUANTISED ? TILE_STEPS * TILE_N / 4 : 0;
const uint HEADER_TURNS = (HEADERS + THREADS - 1) / THREADS;
Header headers[HEADER_TURNS + 1];

uint header_slot(uint step, uint run) {
  return (step * HEADER_PACKETS + run * FACTORS_OF_RUN) * (TILE_N / 4);
}

void b_fetch(uint origin, uint first_col, uint k, const bool whole) {
  [[unroll]] for (uint turn = 0; turn < HEADER_TURNS; ++turn) {
    const uint id = min(turn * THREADS + gl_LocalInvocationIndex, HEADERS - 1);
    const uvec4 lines = lines_from(origin, first_col + id % (TILE_N / 4) * 4, 1);
    headers[turn] = header_of(step_of_lines(lines, k + id / (TILE_N / 4) * 32, whole));
  }
}

void b_stash(uint first) {
  [[unroll]] for (uint turn = 0; turn < HEADER_TURNS; ++turn) {
    const uint id = turn * THREADS + gl_LocalInvocationIndex;
    if (HEADERS % THREADS != 0 && id >= HEADERS) continue;
    [[unroll]] for (uint run = 0; run < STEP_RUNS; ++run) {
      const uint line = first + header_slot(id / (TILE_N / 4), run);
      const uvec4 scales = floatBitsToUint(scale_of(headers[turn], run));
      const uvec4 offsets = floatBitsToUint(offset_of(headers[turn], run));
      [[unroll]] for (uint i = 0; i < 4; ++i) {
        const uint col = id % (TILE_N / 4) * 4 + i;
        const uint place = ROUNDS_WEIGHTS ? col : bounced_column(col);
        stages[line + place / 4][place % 4] = scales[i];
        if (HAS_OFFSETS) stages[line + TILE_N / 4 + place / 4][place % 4] = offsets[i];
      }
    }
  }
}
