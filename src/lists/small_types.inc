// The types of ml_dtypes that hold eight bits or fewer in a byte, numbered on from the element
// types. They are only read: each value is converted as it is packed or staged.
//
// Each row has: ARG, which is passed through; its number; its name here and in ml_dtypes; the type
// that it counts as; the bits of its exponent, and of its mantissa or integer; the exponent's bias;
// the magnitudes of infinity and of the first NaN, or 256 for none; and whether -0 stands for NaN.
#define SMALL_TYPES(ROW, ARG)                                                \
  ROW(ARG, 15, I4, int4, I8, 0, 4, 0, 256, 256, false)                       \
  ROW(ARG, 16, U4, uint4, U8, 0, 4, 0, 256, 256, false)                      \
  ROW(ARG, 17, E3M4, float8_e3m4, F32, 3, 4, 3, 112, 113, false)             \
  ROW(ARG, 18, E4M3, float8_e4m3, F32, 4, 3, 7, 120, 121, false)             \
  ROW(ARG, 19, E4M3FN, float8_e4m3fn, F32, 4, 3, 7, 256, 127, false)         \
  ROW(ARG, 20, E4M3FNUZ, float8_e4m3fnuz, F32, 4, 3, 8, 256, 256, true)      \
  ROW(ARG, 21, E4M3B11, float8_e4m3b11fnuz, F32, 4, 3, 11, 256, 256, true)   \
  ROW(ARG, 22, E5M2, float8_e5m2, F32, 5, 2, 15, 124, 125, false)            \
  ROW(ARG, 23, E5M2FNUZ, float8_e5m2fnuz, F32, 5, 2, 16, 256, 256, true)     \
  ROW(ARG, 24, E5M3FNU, float8_e5m3fnu, F32, 5, 3, 15, 256, 255, false)      \
  ROW(ARG, 25, E8M0, float8_e8m0fnu, F32, 8, 0, 127, 256, 255, false)
