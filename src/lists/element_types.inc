// The element types, for C++, Cython and GLSL alike. Each row has: ARG, which is passed through; its
// number; its name here and in NumPy; its bytes; and its kind.
#define ELEMENT_TYPES(ROW, ARG)           \
  ROW(ARG, 0, Bool, bool, 1, Bool)        \
  ROW(ARG, 1, U8, uint8, 1, Unsigned)     \
  ROW(ARG, 2, U16, uint16, 2, Unsigned)   \
  ROW(ARG, 3, U32, uint32, 4, Unsigned)   \
  ROW(ARG, 4, U64, uint64, 8, Unsigned)   \
  ROW(ARG, 5, I8, int8, 1, Signed)        \
  ROW(ARG, 6, I16, int16, 2, Signed)      \
  ROW(ARG, 7, I32, int32, 4, Signed)      \
  ROW(ARG, 8, I64, int64, 8, Signed)      \
  ROW(ARG, 9, F16, float16, 2, Real)      \
  ROW(ARG, 10, BF16, bfloat16, 2, Real)   \
  ROW(ARG, 11, F32, float32, 4, Real)     \
  ROW(ARG, 12, F64, float64, 8, Real)     \
  ROW(ARG, 13, C64, complex64, 8, Complex) \
  ROW(ARG, 14, C128, complex128, 16, Complex)
