// Brings four elements of an operand to the register tiles. Narrow elements
// are converted only once they have arrived.

FETCHED NAME(read_packet)(uint index, uint step, uint count) {
  if (ALIGNED && NAME(width) < 32) return FETCHED(ZERO_QUAD, NAME(quad_words)(index));
  return FETCHED(NAME(read_quad)(index, step, count, ALIGNED), uvec4(0));
}

QUAD NAME(unpack)(FETCHED fetched, uint limb) {
  return ALIGNED && NAME(width) < 32 ? NAME(decode_quad)(fetched.second) : fetched.first;
}
