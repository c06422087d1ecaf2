// Roundings done on the bits, because GLSL leaves their mode open or needs a device feature.

uint shift_to_nearest_even(uint bits, uint shift) {
  return (bits + (1u << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

// Both halves of a word. Small weights, and the scales of quantised ones, are often subnormal in
// float16.
vec2 from_float16(uint pair) {
  if (KEEPS_HALF_SUBNORMALS) return unpackHalf2x16(pair);
  const uvec2 halves = uvec2(pair, pair >> 16);
  const uvec2 subnormal = floatBitsToUint(vec2(halves & 0x3FFu) * (1.0 / (1 << 24)));
  return mix(unpackHalf2x16(pair), uintBitsToFloat(subnormal | (halves & 0x8000u) << 16),
             equal(halves & 0x7C00u, uvec2(0)));
}

uint to_float16(float value) {
#ifdef HAS_16_BIT_TYPES
  if (KEEPS_HALF_SUBNORMALS) return packFloat2x16(f16vec2(value, 0));
#endif
  if (KEEPS_HALF_SUBNORMALS && PACKS_TO_NEAREST) return packHalf2x16(vec2(value, 0));
  const uint bits = floatBitsToUint(value);
  const uint magnitude = bits & 0x7FFFFFFFu;
  const uint exponent = magnitude >> 23;
  const uint normal = min(shift_to_nearest_even(magnitude - (112u << 23), 13), 0x7C00u);
  const uint subnormal =
      shift_to_nearest_even((magnitude & 0x7FFFFFu) | 0x800000u, 126 - clamp(exponent, 100u, 112u));
  const uint rounded = magnitude > 0x7F800000u ? 0x7E00u : exponent > 112 ? normal : subnormal;
  return rounded | (bits >> 16 & 0x8000u);
}

uint to_bfloat16(float value) {
  const uint bits = floatBitsToUint(value);
  return (bits & 0x7FFFFFFFu) > 0x7F800000u ? bits >> 16 | 0x40u : shift_to_nearest_even(bits, 16);
}

// Rounding to odd keeps a second rounding, to 16 bits, from seeing a false tie.
float float64_bits_to_float(uvec2 words, bool to_odd) {
  const uint sign = words.y & 0x80000000u;
  const int exponent = int(words.y >> 20 & 0x7FFu) - (1023 - 127);
  const uint fraction = (words.y & 0xFFFFFu) << 3 | words.x >> 29;
  const uint dropped = words.x & 0x1FFFFFFFu;
  uint magnitude = uint(exponent) << 23 | fraction;
  magnitude +=
      uint(to_odd ? dropped != 0 && (fraction & 1) == 0 : dropped + (fraction & 1) > 0x10000000u);
  if (exponent <= 0) magnitude = (fraction | 0x800000u) >> min(1 - exponent, 31);
  if (exponent >= 255) magnitude = 0x7F800000u;
  if (exponent == 2047 - (1023 - 127) && (fraction | dropped) != 0) magnitude = 0x7FC00000u;
  return uintBitsToFloat(sign | magnitude);
}

uvec2 upper_halves(uvec4 bits) { return bits.xz >> 16 | bits.yw & 0xFFFF0000u; }

// Four float32 values are each the sum of `count` bfloat16 limbs: to 16 bits with two, and exactly
// with three. An infinity or NaN has a first limb of 1, and is itself the last, so that no
// product of limbs is infinity times 0.
uvec2 bfloat16_limbs(uvec4 bits, uint limb, uint count) {
  const vec4 values = uintBitsToFloat(bits);
  // With two limbs the first is rounded, so it must not be one that rounds to infinity.
  const bvec4 fits =
      lessThan(abs(values), uintBitsToFloat(uvec4(count == 2 ? 0x7F7F8000u : 0x7F800000u)));
  const vec4 high = uintBitsToFloat(
      mix(bits & 0x80000000u | 0x3F800000u, bits + (count == 2 ? 0x8000u : 0) & 0xFFFF0000u, fits));
  const vec4 rest = values - high;
  const vec4 middle = mix(vec4(0), uintBitsToFloat(floatBitsToUint(rest) & 0xFFFF0000u), fits);
  return upper_halves(floatBitsToUint(limb == 0          ? high
                                      : limb + 1 < count ? middle
                                      : count == 2       ? rest
                                                         : rest - middle));
}
