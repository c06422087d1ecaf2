// Q8_0 weights. Their scales are bound so that value `index` has scale `index / 32`.

layout(binding = 7) readonly buffer BlockScales { uint scale_words[]; };

uint scale_word(uint type, uint index) { return scale_words[index / (type == Q8_F32 ? 32 : 64)]; }

// Scale `index / 32` out of the word that holds it.
float scale_in(uint word, uint type, uint index) {
  return type == Q8_F32 ? uintBitsToFloat(word) : from_float16(word >> (index & 32) / 2).x;
}

vec4 dequantise(uint bytes, float scale) {
  vec4 values;
  [[unroll]] for (int i = 0; i < 4; ++i) { values[i] = bitfieldExtract(int(bytes), 8 * i, 8); }
  return values * scale;
}

// The same without integer conversions, which are slow. Each byte becomes the float16 1152 + byte,
// and with a float16 scale every product is exact, fused or not.
vec4 dequantise_by_float16(uint bytes, float scale) {
  const vec4 lifted = vec4(unpackHalf2x16(bytes & 0x00FF00FFu ^ 0x64806480u),
                           unpackHalf2x16(bytes >> 8 & 0x00FF00FFu ^ 0x64806480u))
                          .xzyw;
  return fma(lifted, vec4(scale), vec4(-1152 * scale));
}
