// Q8_0 weights. Their scales are bound so that value `index` has scale `index / 32`.

layout(binding = 7) readonly buffer BlockScales { uint scale_words[]; };

uint scale_word(uint type, uint index) { return scale_words[index / (type == Q8_F32 ? 32 : 64)]; }

// Scale `index / 32` out of the word that holds it.
float scale_in(uint word, uint type, uint index) {
  return type == Q8_F32 ? uintBitsToFloat(word) : unpackHalf2x16(word >> (index & 32) / 2).x;
}

vec4 dequantise(uint bytes, float scale) {
  vec4 values;
  [[unroll]] for (int i = 0; i < 4; ++i) values[i] = bitfieldExtract(int(bytes), 8 * i, 8);
  return values * scale;
}
