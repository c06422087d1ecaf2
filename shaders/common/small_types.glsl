// Widens the types of lists/small_types.inc.

// Gives the bits of a float32 or of a 32-bit integer.
uint widen_small(uint byte, uint wide, uint exponent_bits, uint mantissa_bits, uint bias,
                 uint infinity, uint first_nan, bool negative_zero_is_nan) {
  const uint mask = (1u << exponent_bits + mantissa_bits) - 1;
  const uint magnitude = byte & mask;
  if (wide != F32)
    return wide == I8 ? bitfieldExtract(int(byte), 0, int(mantissa_bits)) : magnitude;
  if (magnitude >= first_nan || (negative_zero_is_nan && byte == 0x80)) return 0x7FC00000u;
  uint bits = (magnitude << 23 - mantissa_bits) + (127 - bias << 23);
  if (magnitude >> mantissa_bits == 0) {
    // Powers of two have no zero, and the least of them is subnormal in float32.
    bits = mantissa_bits == 0
               ? 1u << 22
               : floatBitsToUint(magnitude * uintBitsToFloat(128 - bias - mantissa_bits << 23));
  }
  return (magnitude == infinity ? 0x7F800000u : bits) | (byte & ~mask) << 24;
}

uint widen_small(uint type, uint byte) {
#define WIDEN_IF(_, number, id, name, wide, exponent, mantissa, bias, infinity, nan, zero_is_nan) \
  if (type == id)                                                                                 \
    return widen_small(byte, wide, exponent, mantissa, bias, infinity, nan, zero_is_nan);
  SMALL_TYPES(WIDEN_IF, 0)
  return 0;
}
