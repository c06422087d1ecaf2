// Q8_0: each value is a signed byte.

// The four values at the bottom of `bits`, scaled. `is_short` promises a scale that float16 holds.
vec4 Q8_0_decode(uint bits, float scale, bool is_short) {
  if (is_short) {
    // Integer conversions are slow, so each byte becomes the float16 1152 + byte. With such a scale
    // every product is exact, fused or not.
    const vec4 lifted = vec4(unpackHalf2x16(bits & 0x00FF00FFu ^ 0x64806480u),
                             unpackHalf2x16(bits >> 8 & 0x00FF00FFu ^ 0x64806480u))
                            .xzyw;
    return fma(lifted, vec4(scale), vec4(-1152 * scale));
  }
  vec4 values;
  [[unroll]] for (int i = 0; i < 4; ++i) { values[i] = bitfieldExtract(int(bits), 8 * i, 8); }
  return values * scale;
}
