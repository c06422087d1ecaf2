// Rounds sums to the result's type and stores them.

layout(binding = 6) buffer OutWords { uint out_words[]; };
layout(binding = 6) writeonly buffer OutPairs { uvec2 out_pairs[]; };
layout(binding = 6) writeonly buffer OutFours { uvec4 out_fours[]; };
#ifdef HAS_16_BIT_TYPES
layout(binding = 6) writeonly buffer OutHalves { uint16_t out_halves[]; };
#endif

const uint OUT_SIZE = BITS_OF(OUT_TYPE) / 8;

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
    // Other threads own the rest of the word.
    const uint byte = index * OUT_SIZE;
    const uint mask = (OUT_SIZE == 1 ? 0xFFu : 0xFFFFu) << byte % 4 * 8;
    atomicAnd(out_words[byte / 4], ~mask);
    atomicOr(out_words[byte / 4], bits.x << byte % 4 * 8 & mask);
  }
}

// Stores the first `count` of a quad.
void write_quad_bits(uint index, uvec4 bits[4], uint count) {
  const uvec4 words = uvec4(bits[0].x, bits[1].x, bits[2].x, bits[3].x);
  if (OUT_ALIGNED && OUT_SIZE <= 4 && count == 4) {
    if (OUT_SIZE == 4) {
      out_fours[index / 4] = words;
    } else if (OUT_SIZE == 2) {
      out_pairs[index / 4] = (words.xz & 0xFFFFu) | words.yw << 16;
    } else {
      const uvec4 bytes = (words & 0xFFu) << uvec4(0, 8, 16, 24);
      out_words[index / 4] = bytes.x | bytes.y | bytes.z | bytes.w;
    }
    return;
  }
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    if (i < count) write_bits(index + i * QUAD_STEP * args.result.col, bits[i]);
  }
}
