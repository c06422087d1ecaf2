// Reads one matrix of any element type as sums. Included once for each, with NAME(), BINDING and
// TYPE defined. Memory is read as 32-bit words, so no device feature is needed for narrow types.

layout(binding = BINDING) readonly buffer NAME(Words) { uint NAME(words)[]; };
layout(binding = BINDING) readonly buffer NAME(Pairs) { uvec2 NAME(pairs)[]; };
layout(binding = BINDING) readonly buffer NAME(Fours) { uvec4 NAME(fours)[]; };

const uint NAME(width) = BITS_OF(TYPE);
const uint NAME(small_row) = SMALL_ROW(TYPE);

// An element's bits start at the bottom; whatever is above them is ignored.
uvec4 NAME(bits)(uint index) {
  if (NAME(width) == 128) return NAME(fours)[index];
  if (NAME(width) == 64) return uvec4(NAME(pairs)[index], 0, 0);
  const uint per_word = max(32 / NAME(width), 1);
  return uvec4(NAME(words)[index / per_word] >> index % per_word * NAME(width), 0, 0, 0);
}

SUM NAME(decode)(uvec4 bits) {
#if BINDING <= 1  // Only operands may have the small types.
  if (TYPE == I4) return from_scalar(from_signed(bitfieldExtract(int(bits.x), 0, 4)));
  if (TYPE == U4) return from_scalar(SCALAR(bits.x & 15u));
#ifndef IS_INTEGER
  if (TYPE > U4) return from_scalar(widen_float8(bits.x & 0xFFu, NAME(small_row)));
#endif
#endif
  if (TYPE == Bool) return from_scalar(SCALAR((bits.x & 0xFFu) != 0));
  if (TYPE == U8 || TYPE == U16) {
    return from_scalar(SCALAR(bitfieldExtract(bits.x, 0, int(NAME(width)))));
  }
  if (TYPE == I8 || TYPE == I16) {
    return from_scalar(from_signed(bitfieldExtract(int(bits.x), 0, int(NAME(width)))));
  }
  if (TYPE == U32) return from_scalar(SCALAR(bits.x));
  if (TYPE == I32) return from_scalar(from_signed(int(bits.x)));
#ifndef IS_INTEGER
  if (TYPE == F16) return from_scalar(from_float16(bits.x).x);
  if (TYPE == BF16) return from_scalar(uintBitsToFloat(bits.x << 16));
  if (TYPE == F32) return from_scalar(uintBitsToFloat(bits.x));
  if (TYPE == F64) return from_scalar(from_float64(bits.xy));
#endif
#ifdef IS_COMPLEX
  if (TYPE == C64) return SUM(uintBitsToFloat(bits.xy));
  if (TYPE == C128) return SUM(from_float64(bits.xy), from_float64(bits.zw));
#endif
  return from_scalar(from_integer64(bits.xy, TYPE == I64));
}

SUM NAME(read)(uint index) { return NAME(decode)(NAME(bits)(index)); }

// Four aligned neighbours of at most 32 bits, for `decode_quad`.
uvec4 NAME(quad_words)(uint index) {
  if (NAME(width) == 32) return NAME(fours)[index / 4];
  return NAME(width) == 16 ? NAME(pairs)[index / 4].xyxy : uvec4(NAME(words)[index / 4]);
}

QUAD NAME(decode_quad)(uvec4 words) {
  QUAD quad;
#ifndef IS_INTEGER
  if (TYPE == F16) {
    const vec4 floats = vec4(from_float16(words.x), from_float16(words.y));
    [[unroll]] for (uint i = 0; i < 4; ++i) { quad[i] = from_scalar(floats[i]); }
    return quad;
  }
#endif
  if (NAME(width) == 16) words = words.xxyy >> uvec4(0, 16, 0, 16);
  if (NAME(width) == 8) words = words.xxxx >> uvec4(0, 8, 16, 24);
  [[unroll]] for (uint i = 0; i < 4; ++i) { quad[i] = NAME(decode)(uvec4(words[i])); }
  return quad;
}

// Four elements `step` apart, of which only the first `count` exist; the last of those repeats.
// If `aligned`, they are contiguous, `index` is a multiple of 4, and all four may be loaded.
QUAD NAME(read_quad)(uint index, uint step, uint count, bool aligned) {
  QUAD quad;
  if (!aligned || NAME(width) == 128) {
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      quad[i] = NAME(read)(index + min(i, count - 1) * step);
    }
  } else if (NAME(width) == 64) {
    [[unroll]] for (uint i = 0; i < 2; ++i) {
      const uvec4 two = NAME(fours)[index / 2 + i];
      quad[2 * i] = NAME(decode)(two);
      quad[2 * i + 1] = NAME(decode)(two.zwzw);
    }
  } else {
    quad = NAME(decode_quad)(NAME(quad_words)(index));
  }
  return quad;
}

// Quad number `quad` of an aligned run of RUN_LENGTH elements. Quads that share 16 bytes ask for
// the same load, which the driver does once.
QUAD NAME(read_quad_of_run)(uint run, uint quad) {
  if (NAME(width) > 16 || NAME(width) * RUN_LENGTH < 128) {
    return NAME(read_quad)(run + 4 * quad, 1, 4, true);
  }
  const uint bit = 4 * quad * NAME(width);
  const uvec4 words = NAME(fours)[run / (128 / NAME(width)) + bit / 128];
  const uvec2 pair = uvec2(words[bit / 32 % 4] >> bit % 32, words[bit / 32 % 4 | 1]);
  return NAME(decode_quad)(pair.xyxy);
}

#undef NAME
#undef BINDING
#undef TYPE
