// Quantised weights of any format. Their scales are bound in step with their values.
#include "shader_decoders.inc"  // The build lists every *_decoder.glsl here.

layout(binding = SCALES_BINDING) readonly buffer Scales { uint scale_words[]; };

// The word that holds the scale of weight number `index`.
uint scale_word(uint type, uint index) {
  return scale_words[index / (BLOCK_LENGTH(type) * (SCALE_TYPE(type) == F32 ? 1 : 2))];
}

// Four weights from number `index` on, given their values and their `scale_word`.
vec4 dequantise(uint type, uint values, uint word, uint index, bool may_lose_sign_of_zero) {
  const bool is_short = SCALE_TYPE(type) == F16;
  const float scale = is_short ? from_float16(word >> (index / BLOCK_LENGTH(type) & 1) * 16).x
                               : uintBitsToFloat(word);
#define DECODE_IF(_, number, id, name, length, bits, scale_type) \
  if (type == id) return name##_decode(values, scale, is_short && may_lose_sign_of_zero);
  BLOCK_FORMATS(DECODE_IF, 0)
  return vec4(0);
}
