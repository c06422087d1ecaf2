// Widens the types of lists/small_types.inc.

// A type's row of that list, as one constant. Drivers inline every call before they drop the dead
// branches, so a branch for each type would slow every compilation.
#define SMALL_ROW_IF(type, number, id, name, wide, exponent, mantissa, bias, infinity, nan, zero) \
  type == id ? exponent | mantissa << 4 | bias << 7 | (infinity & 127) << 14 | nan << 21 |        \
                   (zero ? 1 << 30 : 0)                                                           \
             :
#define SMALL_ROW(type) (SMALL_TYPES(SMALL_ROW_IF, type) 0)

float widen_float8(uint byte, uint row) {
  const uint exponent_bits = row & 15;
  const uint mantissa_bits = row >> 4 & 7;
  const uint bias = row >> 7 & 127;
  const uint infinity = row >> 14 & 127;  // Zero if there is none.
  const uint first_nan = row >> 21 & 511;
  const bool negative_zero_is_nan = row >> 30 != 0;

  const uint mask = (1u << exponent_bits + mantissa_bits) - 1;
  const uint magnitude = byte & mask;
  const uint normal = (magnitude << 23 - mantissa_bits) + (127 - bias << 23);
  // Powers of two have no zero, and the least of them is subnormal in float32.
  const uint subnormal =
      mix(floatBitsToUint(magnitude * uintBitsToFloat(128 - bias - mantissa_bits << 23)), 1u << 22,
          mantissa_bits == 0);
  uint bits = mix(normal, 0x7F800000u, magnitude == infinity);
  bits = mix(bits, subnormal, magnitude >> mantissa_bits == 0);
  bits = mix(bits, 0x7FC00000u,
             any(bvec2(magnitude >= first_nan, negative_zero_is_nan && byte == 0x80)));
  return uintBitsToFloat(bits | (byte & ~mask) << 24);
}
