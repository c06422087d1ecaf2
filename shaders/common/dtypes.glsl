// The element types, numbered as in src/cpp/core/dtype.hpp.
const uint Bool = 0, U8 = 1, U16 = 2, U32 = 3, U64 = 4, I8 = 5, I16 = 6, I32 = 7, I64 = 8;
const uint F16 = 9, BF16 = 10, F32 = 11, F64 = 12, C64 = 13, C128 = 14;
// Q8_0, with each type of scale.
const uint Q8_F16 = 15, Q8_F32 = 16;
const uint ABSENT = 255;

// Macros, so that they can initialise specialisation constants. There, glslang miscompiles an ||
// whose right side is more than one comparison.
#define IS_Q8(type) (type == Q8_F16 || type == Q8_F32)
#define SIZE_OF(type)                                                \
  (IS_Q8(type) || type == Bool || type == U8 || type == I8     ? 1u  \
   : type == U16 || type == I16 || type == F16 || type == BF16 ? 2u  \
   : type == U64 || type == I64 || type == F64 || type == C64  ? 8u  \
   : type == C128                                              ? 16u \
                                                               : 4u)
