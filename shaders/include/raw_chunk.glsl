// Brings eight elements of an operand to the matrix units. Included once for each, with NAME() and
// TYPE defined. They are fetched as they lie, and converted only once they have arrived.

CHUNK NAME(read_raw)(uint index, uint step, uint count, bool aligned) {
#if ELEMENT_BITS == 16
  if (aligned) return NAME(fours)[index / 8];
#else
  if (aligned) return NAME(pairs)[index / 8];
#endif
  CHUNK chunk = CHUNK(0);
  if (step == 1) {
    // Contiguous but unaligned: read the words that hold the elements, and shift them into place.
    const uint first = index / PER_WORD;
    const uint last = (index + min(count, CHUNK_LENGTH) - 1) / PER_WORD;
    const uint shift = index % PER_WORD * ELEMENT_BITS;
    uint words[CHUNK_WORDS + 1];
    [[unroll]] for (uint i = 0; i <= CHUNK_WORDS; ++i) words[i] = NAME(words)[min(first + i, last)];
    [[unroll]] for (uint i = 0; i < CHUNK_WORDS; ++i) chunk[i] = words[i] >> shift | words[i + 1] << 1 << (31 - shift);
  } else {
    [[unroll]] for (uint i = 0; i < CHUNK_LENGTH; ++i) {
      const uint bits = NAME(bits)(index + min(i, count - 1) * step).x;
      chunk[i / PER_WORD] = bitfieldInsert(chunk[i / PER_WORD], bits, int(i % PER_WORD * ELEMENT_BITS), ELEMENT_BITS);
    }
  }
  return chunk;
}

FETCHED NAME(read_chunk)(uint index, uint step, uint count, bool aligned) {
#if ELEMENT_BITS == 16
  if (PLANES == 2) {
    const uint skipped = min(4, count - 1);
    return FETCHED(floatBitsToUint(NAME(read_quad)(index, step, count, aligned)),
                   floatBitsToUint(NAME(read_quad)(index + (aligned ? 4 : skipped * step), step, count - skipped, aligned)));
  }
  if (IS_Q8(TYPE)) return FETCHED(CHUNK(NAME(pairs)[index / 8], scale_word(TYPE, index), index), CHUNK(0));
#endif
  return FETCHED(NAME(read_raw)(index, step, count, aligned), CHUNK(0));
}

CHUNK NAME(unpack)(FETCHED fetched, uint plane) {
  const CHUNK first = fetched.first;
#if ELEMENT_BITS == 16
  if (PLANES == 2) return CHUNK(bfloat16_parts(first, plane), bfloat16_parts(fetched.second, plane));
  if (IS_Q8(TYPE)) {
    const float scale = scale_in(first.z, TYPE, first.w);
    return CHUNK(to_elements(dequantise(first.x, scale)), to_elements(dequantise(first.y, scale)));
  }
#endif
  return first;
}

#undef NAME
#undef TYPE
