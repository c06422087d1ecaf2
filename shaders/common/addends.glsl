// The readers of `c` and `bias`.
#define NAME(name) c_##name
#define BINDING 2
#define TYPE C_TYPE
#include "common/reader.glsl"

#define NAME(name) bias_##name
#define BINDING 3
#define TYPE BIAS_TYPE
#include "common/reader.glsl"
