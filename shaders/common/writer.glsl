// Rounds sums to the result's type and stores them.

layout(binding = 6) buffer OutWords { uint out_words[]; };
layout(binding = 6) writeonly buffer OutPairs { uvec2 out_pairs[]; };
layout(binding = 6) writeonly buffer OutFours { uvec4 out_fours[]; };
#ifdef HAS_16_BIT_TYPES
layout(binding = 6) writeonly buffer OutHalves { uint16_t out_halves[]; };
#endif

const uint OUT_SIZE = BITS_OF(OUT_TYPE) / 8;
#ifdef HAS_16_BIT_TYPES
const bool NEEDS_MASKS = OUT_SIZE < 2;
#else
const bool NEEDS_MASKS = OUT_SIZE < 4;
#endif

#ifdef IS_INTEGER
uvec4 encode(SUM value) {
  if (OUT_TYPE == Bool) return uvec4(value != 0);
#ifdef SUM_I64
  return uvec4(unpack32(value), 0, 0);
#else
  return uvec4(value);
#endif
}
#else
uvec2 encode_scalar(SCALAR value) {
#ifdef IS_DOUBLE
  const uvec2 words = unpackDouble2x32(value);
  if (OUT_TYPE == F64 || OUT_TYPE == C128) return words;
  const float single = float64_bits_to_float(words, OUT_SIZE == 2);
#else
  const float single = value;
#endif
  if (OUT_TYPE == F16) return uvec2(to_float16(single));
  if (OUT_TYPE == BF16) return uvec2(to_bfloat16(single));
  return uvec2(floatBitsToUint(single));
}

uvec4 encode(SUM value) {
#ifdef IS_COMPLEX
  const uvec4 parts = uvec4(encode_scalar(value.x), encode_scalar(value.y));
  return OUT_TYPE == C64 ? parts.xzxz : parts;
#else
  const uvec2 real = encode_scalar(value);
  return uvec4(real.x, OUT_TYPE == C64 ? 0 : real.y, 0, 0);
#endif
}
#endif

// Other threads own the rest of the word.
void write_masked(uint word, uint bits, uint mask) {
  atomicAnd(out_words[word], ~mask);
  atomicOr(out_words[word], bits & mask);
}

// Stores a quad of narrow neighbours, which may start anywhere in a word.
void write_straddling(uint index, uvec2 joined) {
  const uint word = index * OUT_SIZE / 4;
  const uint shift = index * OUT_SIZE % 4 * 8;
  if (shift == 0) {
    out_words[word] = joined.x;
    if (OUT_SIZE == 2) out_words[word + 1] = joined.y;
    return;
  }
  const uvec2 carried = joined >> 32 - shift;
  write_masked(word, joined.x << shift, ~0u << shift);
  if (OUT_SIZE == 2) out_words[word + 1] = carried.x | joined.y << shift;
  write_masked(word + OUT_SIZE, OUT_SIZE == 2 ? carried.y : carried.x, ~(~0u << shift));
}

uvec2 packed_narrow(uvec4 words) {
  if (OUT_SIZE == 2) return (words.xz & 0xFFFFu) | words.yw << 16;
  const uvec4 bytes = (words & 0xFFu) << uvec4(0, 8, 16, 24);
  return uvec2(bytes.x | bytes.y | bytes.z | bytes.w, 0);
}

void write_bits(uint index, uvec4 bits) {
  if (OUT_SIZE == 16) {
    out_fours[index] = bits;
  } else if (OUT_SIZE == 8) {
    out_pairs[index] = bits.xy;
  } else if (OUT_SIZE == 4) {
    out_words[index] = bits.x;
#ifdef HAS_16_BIT_TYPES
  } else if (OUT_SIZE == 2) {
    out_halves[index] = uint16_t(bits.x);
#endif
  } else {
    const uint byte = index * OUT_SIZE;
    const uint mask = (OUT_SIZE == 1 ? 0xFFu : 0xFFFFu) << byte % 4 * 8;
    write_masked(byte / 4, bits.x << byte % 4 * 8, mask);
  }
}

// Stores the first `count` of a quad.
void write_quad_bits(uint index, uvec4 bits[4], uint count) {
  const uvec4 words = uvec4(bits[0].x, bits[1].x, bits[2].x, bits[3].x);
  if (OUT_ALIGNED && OUT_SIZE <= 4 && count == 4) {
    if (OUT_SIZE == 4) {
      out_fours[index / 4] = words;
    } else if (OUT_SIZE == 2) {
      out_pairs[index / 4] = packed_narrow(words);
    } else {
      out_words[index / 4] = packed_narrow(words).x;
    }
    return;
  }
  if (NEEDS_MASKS && count == 4 && QUAD_STEP * args.result.col == 1) {
    write_straddling(index, packed_narrow(words));
    return;
  }
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    if (i < count) write_bits(index + i * QUAD_STEP * args.result.col, bits[i]);
  }
}
