// Brings 16 bytes of an operand to the matrix units. They are fetched as
// they lie, and shifted or converted only once they have arrived.

FETCHED NAME(read_packet)(uint index, uint step, uint count) {
  FETCHED fetched = FETCHED(PACKET(0), PACKET(0));
#if ELEMENT_BITS == 16
  if (LIMBS > 1) {
    const uint skipped = ALIGNED ? 4 : min(4, count - 1);
    return FETCHED(
        floatBitsToUint(NAME(read_quad)(index, step, count, ALIGNED)),
        floatBitsToUint(NAME(read_quad)(index + skipped * step, step, count - skipped, ALIGNED)));
  }
#endif
  if (ALIGNED) fetched.first = NAME(fours)[index / PACKET_LENGTH];
  if (!ALIGNED && CONTIGUOUS) {
    // The words that hold the elements, and how far into the first they start.
    const uint first = index / PER_WORD;
    const uint last = (index + min(count, PACKET_LENGTH) - 1) / PER_WORD;
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      fetched.first[i] = NAME(words)[count == PACKET_LENGTH ? first + i : min(first + i, last)];
    }
    fetched.second.xy = uvec2(NAME(words)[last], index % PER_WORD * ELEMENT_BITS);
  } else if (!ALIGNED) {
    [[dont_unroll]] for (uint i = 0; i < min(count, PACKET_LENGTH); ++i) {
      const uint bits = bitfieldExtract(NAME(bits)(index + i * step).x, 0, ELEMENT_BITS);
      fetched.first[i / PER_WORD] |= bits << i % PER_WORD * ELEMENT_BITS;
    }
  }
  return fetched;
}

PACKET NAME(unpack)(FETCHED fetched, uint limb) {
  PACKET packet = fetched.first;
#if ELEMENT_BITS == 16
  if (LIMBS > 1) {
    return PACKET(bfloat16_limbs(packet, limb, LIMBS), bfloat16_limbs(fetched.second, limb, LIMBS));
  }
#endif
  const PACKET next = PACKET(packet.yzw, fetched.second.x);
  const uint shift = fetched.second.y;
  return !ALIGNED && CONTIGUOUS ? packet >> shift | next << 1 << 31 - shift : packet;
}
