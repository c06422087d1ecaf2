// Q8_0 weights. Their scales are bound so that value `index` has scale `index / 32`.

layout(binding = 7) readonly buffer BlockScales { uint scale_words[]; };

uint scale_word(uint type, uint index) { return scale_words[index / (type == Q8_F32 ? 32 : 64)]; }

// Scale `index / 32` out of the word that holds it.
float scale_in(uint word, uint type, uint index) {
  return type == Q8_F32 ? uintBitsToFloat(word) : unpackHalf2x16(word >> (index & 32) / 2).x;
}

float scale_of(uint type, uint index) { return scale_in(scale_word(type, index), type, index); }

// Converting integers is slow on most GPUs, so each byte is set into the bits of 2^15 instead.
vec4 dequantise(uint bytes, float scale) {
  const float kOffset = 32768 + 128;
  const uint biased = bytes ^ 0x80808080u;
  const vec4 offset_values = uintBitsToFloat(uvec4(biased << 8, biased, biased >> 8, biased >> 16) & 0xFF00u | 0x47000000u);
  precise const vec4 weights = (offset_values - kOffset) * scale;
  return weights;
}
