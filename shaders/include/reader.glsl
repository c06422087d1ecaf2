// Reads one matrix of any element type as sums. Included once for each, with NAME(), BINDING and
// TYPE defined. Memory is read as 32-bit words, so no device feature is needed for narrow types.

layout(binding = BINDING) readonly buffer NAME(Words) { uint NAME(words)[]; };
layout(binding = BINDING) readonly buffer NAME(Pairs) { uvec2 NAME(pairs)[]; };
layout(binding = BINDING) readonly buffer NAME(Fours) { uvec4 NAME(fours)[]; };

const uint NAME(size) = SIZE_OF(TYPE);

// An element's bits start at the bottom; whatever is above them is ignored.
uvec4 NAME(bits)(uint index) {
  if (NAME(size) == 16) return NAME(fours)[index];
  if (NAME(size) == 8) return uvec4(NAME(pairs)[index], 0, 0);
  const uint byte = index * NAME(size);
  return uvec4(NAME(words)[byte / 4] >> byte % 4 * 8, 0, 0, 0);
}

SUM NAME(decode)(uvec4 bits) {
  if (TYPE == BOOL) return from_part(PART((bits.x & 0xFFu) != 0));
  if (TYPE == U8 || TYPE == U16) return from_part(PART(bitfieldExtract(bits.x, 0, int(8 * NAME(size)))));
  if (TYPE == I8 || TYPE == I16) return from_part(from_signed(bitfieldExtract(int(bits.x), 0, int(8 * NAME(size)))));
  if (TYPE == U32) return from_part(PART(bits.x));
  if (TYPE == I32) return from_part(from_signed(int(bits.x)));
#ifndef IS_INTEGER
  if (TYPE == F16) return from_part(unpackHalf2x16(bits.x).x);
  if (TYPE == BF16) return from_part(uintBitsToFloat(bits.x << 16));
  if (TYPE == F32) return from_part(uintBitsToFloat(bits.x));
  if (TYPE == F64) return from_part(from_float64(bits.xy));
#endif
#ifdef IS_COMPLEX
  if (TYPE == C64) return SUM(uintBitsToFloat(bits.xy));
  if (TYPE == C128) return SUM(from_float64(bits.xy), from_float64(bits.zw));
#endif
  return from_part(from_integer64(bits.xy, TYPE == I64));
}

SUM NAME(read)(uint index) { return NAME(decode)(NAME(bits)(index)); }

// Four elements `step` apart, of which only the first `count` exist; the last of those repeats.
// If `aligned`, they are contiguous, `index` is a multiple of 4, and all four may be loaded.
QUAD NAME(read_quad)(uint index, uint step, uint count, bool aligned) {
  uvec4 bits[4];
  if (!aligned || NAME(size) == 16) {
    [[unroll]] for (uint i = 0; i < 4; ++i) bits[i] = NAME(bits)(index + min(i, count - 1) * step);
  } else if (NAME(size) == 8) {
    [[unroll]] for (uint i = 0; i < 2; ++i) {
      bits[2 * i] = NAME(fours)[index / 2 + i];
      bits[2 * i + 1] = bits[2 * i].zwzw;
    }
  } else {
    uvec4 words;
    if (NAME(size) == 4) {
      words = NAME(fours)[index / 4];
    } else if (NAME(size) == 2) {
      const uvec2 pair = NAME(pairs)[index / 4];
#ifdef SUM_F32
      if (TYPE == F16) return QUAD(unpackHalf2x16(pair.x), unpackHalf2x16(pair.y));
#endif
      words = pair.xxyy >> uvec4(0, 16, 0, 16);
    } else {
      words = uvec4(NAME(words)[index / 4]) >> uvec4(0, 8, 16, 24);
    }
    [[unroll]] for (uint i = 0; i < 4; ++i) bits[i] = uvec4(words[i]);
  }
  QUAD quad;
  [[unroll]] for (uint i = 0; i < 4; ++i) quad[i] = NAME(decode)(bits[i]);
  return quad;
}

#undef NAME
#undef BINDING
#undef TYPE
