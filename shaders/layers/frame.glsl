// What the shaders of tilegemm.nn start from. core/layers.hpp says which matrix has which role.
#include "common/interface.glsl"
#include "common/accumulator.glsl"
#include "common/operands.glsl"
#include "common/addends.glsl"
#include "common/writer.glsl"

#define MINUS_INFINITY uintBitsToFloat(0xFF800000u)

// By the bits, since a driver may assume that every number is finite.
bvec4 is_finite(vec4 x) { return notEqual(floatBitsToUint(x) & 0x7F800000u, uvec4(0x7F800000u)); }

// Stores the first `count` of a quad.
void write_quad(uint row_start, uint col, vec4 values, uint count) {
  const uvec4 bits[4] = {encode(values.x), encode(values.y), encode(values.z), encode(values.w)};
  write_quad_bits(row_start + col * args.result.col, bits, min(count, 4));
}
