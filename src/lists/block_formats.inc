// The formats of quantised weights, numbered on from the small types. A block is a run of weights
// that share a scale. Their values lie in one plane and the scales in another, in the same order.
//
// Each row has: ARG, which is passed through; its number; its name here; its name in GGUF, which
// is also that of its decoders in cpu/formats and shaders/formats; the weights in a block; the bits
// of a value; and the type of a scale.
#define BLOCK_FORMATS(ROW, ARG)            \
  ROW(ARG, 26, Q8_0_F16, Q8_0, 32, 8, F16) \
  ROW(ARG, 27, Q8_0_F32, Q8_0, 32, 8, F32)
