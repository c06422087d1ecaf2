// The readers of `a` and `b`.
#define NAME(name) a_##name
#define BINDING 0
#define TYPE A_TYPE
#include "common/reader.glsl"

#define NAME(name) b_##name
#define BINDING 1
#define TYPE B_TYPE
#include "common/reader.glsl"
