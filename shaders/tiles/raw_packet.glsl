// Brings eight elements of an operand to the matrix units. Included once for each, with NAME(),
// TYPE, ALIGNED and CONTIGUOUS defined. Elements are fetched as they lie, and shifted or converted
// only once they have arrived.

FETCHED NAME(read_chunk)(uint index, uint step, uint count) {
  FETCHED fetched = FETCHED(CHUNK(0), CHUNK(0));
#if ELEMENT_BITS == 16
  if (PLANES == 2) {
    const uint skipped = ALIGNED ? 4 : min(4, count - 1);
    return FETCHED(
        floatBitsToUint(NAME(read_quad)(index, step, count, ALIGNED)),
        floatBitsToUint(NAME(read_quad)(index + skipped * step, step, count - skipped, ALIGNED)));
  }
  if (IS_Q8(TYPE)) return FETCHED(NAME(with_scale)(NAME(pairs)[index / 8], index), CHUNK(0));
  if (ALIGNED) fetched.first = NAME(fours)[index / 8];
#else
  if (ALIGNED) fetched.first = NAME(pairs)[index / 8];
#endif
  if (!ALIGNED && CONTIGUOUS) {
    // The words that hold the elements, and how far into the first they start.
    const uint first = index / PER_WORD;
    const uint last = (index + min(count, CHUNK_LENGTH) - 1) / PER_WORD;
    [[unroll]] for (uint i = 0; i < CHUNK_WORDS; ++i) {
      fetched.first[i] = NAME(words)[count == CHUNK_LENGTH ? first + i : min(first + i, last)];
    }
    fetched.second.xy = uvec2(NAME(words)[last], index % PER_WORD * ELEMENT_BITS);
  } else if (!ALIGNED) {
    [[dont_unroll]] for (uint i = 0; i < min(count, CHUNK_LENGTH); ++i) {
      const uint bits = bitfieldExtract(NAME(bits)(index + i * step).x, 0, ELEMENT_BITS);
      fetched.first[i / PER_WORD] |= bits << i % PER_WORD * ELEMENT_BITS;
    }
  }
  return fetched;
}

CHUNK NAME(unpack)(FETCHED fetched, uint plane) {
  CHUNK chunk = fetched.first;
#if ELEMENT_BITS == 16
  if (PLANES == 2) {
    return CHUNK(bfloat16_parts(chunk, plane), bfloat16_parts(fetched.second, plane));
  }
  if (IS_Q8(TYPE)) {
    const float scale = scale_in(chunk.z, TYPE, chunk.w);
    return CHUNK(to_elements(dequantise(chunk.x, scale)), to_elements(dequantise(chunk.y, scale)));
  }
  const CHUNK next = CHUNK(chunk.yzw, fetched.second.x);
#else
  const CHUNK next = CHUNK(chunk.y, fetched.second.x);
#endif
  const uint shift = fetched.second.y;
  return !ALIGNED && CONTIGUOUS ? chunk >> shift | next << 1 << 31 - shift : chunk;
}

#undef NAME
#undef TYPE
#undef ALIGNED
#undef CONTIGUOUS
