// Reads quantised weights of any format as `b`, four rows at a time: each is a component of the
// vectors here. src/cpp/core/block_formats.hpp describes the layout.

const uint CODE_BITS = LOW_BITS + HIGH_BITS;
const uint STEP_RUNS = 32 / SCALE_RUN;
const uint RUN_QUADS = SCALE_RUN / 4;
const uint FACTORS_OF_RUN = HAS_OFFSETS ? 2 : 1;
const uint HEADER_WORDS = 1 + BLOCK_STEPS * STEP_RUNS * FACTORS_OF_RUN * FACTOR_BITS / 32;
const uint BLOCK_WORDS = HEADER_WORDS + BLOCK_STEPS * CODE_BITS;
const bool HAS_TABLE = TABLE_3 != 0;

shared float table[16];

// Every thread of the workgroup must call this first.
void prepare_table() {
  if (!HAS_TABLE) return;
  const uint i = gl_LocalInvocationIndex;
  const uint word = uvec4(TABLE_0, TABLE_1, TABLE_2, TABLE_3)[i / 4 % 4];
  if (i < 16) table[i] = bitfieldExtract(int(word), int(i % 4 * 8), 8);
  barrier();
}

// One step of four rows. If B_ALIGNED, they are neighbours and the first is a multiple of four.
struct Step {
  uvec4 header;  // Where each row's block starts, in words.
  uint number;   // In the block.
};

// For the weight at `index` of each row.
Step step_at(uvec4 index) {
  const uvec4 row = index / WEIGHT_ROW_PITCH;
  const uvec4 step = index % WEIGHT_ROW_PITCH / 32;
  const uint row_words = args.flags / ROW_WORDS_UNIT;
  const uvec4 line =
      args.flags / SKIPPED_LINES_UNIT % 4 + row / 16 * row_words + step / BLOCK_STEPS * BLOCK_WORDS;
  return Step(16 * line + row % 16, step.x % BLOCK_STEPS);
}

uvec4 words_of(Step step, uint word) {
  if (B_ALIGNED) return b_fours[step.header.x / 4 + 4 * word];
  const uvec4 at = step.header + 16 * word;
  return uvec4(b_words[at.x], b_words[at.y], b_words[at.z], b_words[at.w]);
}

// All that a step's scales and offsets are made from.
struct Header {
  uvec4 scales;
  uvec4 factors;
  uint step;  // In the block.
};

uint factor_bit(uint step, uint run, uint is_offset) {
  return ((step * STEP_RUNS + run) * FACTORS_OF_RUN + is_offset) * FACTOR_BITS;
}

Header header_of(Step step) {
  const uint factor_word = FACTOR_BITS != 0 ? 1 + factor_bit(step.number, 0, 0) / 32 : 0;
  return Header(words_of(step, 0), words_of(step, factor_word), step.number);
}

vec4 header_float(Header header, uint bit) {
  const uvec4 bits = header.scales >> bit;
  if (SCALE_BITS == 32) return uintBitsToFloat(bits);
  if (SCALE_BITS == 16) {
    return vec4(from_float16(bits.x).x, from_float16(bits.y).x, from_float16(bits.z).x,
                from_float16(bits.w).x);
  }
  // 2^(exponent - 128), of which the first two are subnormal.
  const ivec4 exponent = ivec4(bits & 0xFFu);
  return intBitsToFloat(max(exponent - 1 << 23, exponent + 1 << 21));
}

// Hides a constant from the compiler. NVIDIA's instruction for `x & mask | bits` has room for only
// one constant, and with two it becomes two instructions.
uint in_register(uint constant) { return constant + (args.inner_items >> 31); }

// The numbers under `mask`, which is below bit 23, less `zero`. Their lowest bit is `first`. They
// become the fraction of a float, because converting an integer is slow.
vec4 field_to_float(uvec4 words, uint mask, uint first, uint zero) {
  precise const vec4 values =
      uintBitsToFloat(words & mask << first | in_register(150 - first << 23)) -
      float((1u << 23 - first) + zero);
  return values;
}

vec4 factor(Header header, uint run, uint is_offset) {
  return field_to_float(header.factors >> factor_bit(header.step, run, is_offset) % 32,
                        (1u << FACTOR_BITS) - 1, 0, FACTOR_ZERO);
}

vec4 scale_of(Header header, uint run) {
  return FACTOR_BITS != 0 ? header_float(header, 0) * factor(header, run, 0)
                          : header_float(header, header.step * SCALE_BITS);
}

vec4 offset_of(Header header, uint run) {
  if (!HAS_OFFSETS) return vec4(0);
  return header_float(header, 16) * (FACTOR_BITS != 0 ? factor(header, run, 1) : vec4(1));
}

// The words of the two planes that hold a quad.
const uint HIGH_WIDTH = HIGH_BITS != 0 ? HIGH_BITS : 1;
uvec4 low_words(Step step, uint quad) {
  return words_of(step, HEADER_WORDS + step.number * CODE_BITS + quad % LOW_BITS);
}
uvec4 high_words(Step step, uint quad) {
  if (HIGH_BITS == 0) return uvec4(0);
  return words_of(step, HEADER_WORDS + step.number * CODE_BITS + LOW_BITS + quad % HIGH_WIDTH);
}

// A quad's codes lie in the four bytes of these words, from bit `first`, among other bits.
struct Codes {
  uvec4 words;
  uint first;
};

Codes codes_of(uvec4 low, uvec4 high, uint quad) {
  const uint first = quad / LOW_BITS * LOW_BITS;
  if (HIGH_BITS == 0) return Codes(low, first);
  const uint mask = ((1u << LOW_BITS) - 1) * 0x01010101u;
  return Codes(low >> first & mask | high >> quad / HIGH_WIDTH * HIGH_WIDTH << LOW_BITS & ~mask, 0);
}
Codes codes_of(Step step, uint quad) {
  return codes_of(low_words(step, quad), high_words(step, quad), quad);
}

// The values of a quad, not yet scaled. Column i of the matrix has weight i of each row.
mat4 values_of(Codes codes) {
  mat4 values;
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    if (HAS_TABLE) {
      const uvec4 at = codes.words >> codes.first + 8 * i & 15u;
      values[i] = vec4(table[at.x], table[at.y], table[at.z], table[at.w]);
    } else {
      values[i] = field_to_float(codes.words >> i / 2 * 16, (1u << CODE_BITS) - 1,
                                 codes.first + i % 2 * 8, CODE_ZERO);
    }
  }
  return values;
}

// A value times a scale is exact, so fusing changes nothing.
mat4 weights_of(Codes codes, Header header, uint run) {
  const vec4 scale = scale_of(header, run);
  const vec4 offset = offset_of(header, run);
  mat4 weights = values_of(codes);
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    weights[i] = HAS_OFFSETS ? fma(weights[i], scale, offset) : weights[i] * scale;
  }
  return weights;
}
