// Reads eight elements without converting them, for the matrix units. Included once for each
// operand, with NAME() defined.

CHUNK NAME(read_chunk)(uint index, uint step, uint count, bool aligned) {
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

#undef NAME
