#version 450
// Copies quantised weights to the result. A thread takes four rows, and a quad of each; or only one
// weight of each, unless B_CONTIGUOUS promises that the result's quads are those of the weights.
// For Vulkan 1.1: F32
#include "common/interface.glsl"
#include "common/accumulator.glsl"
#include "common/operands.glsl"
#include "common/writer.glsl"
#include "formats/weights.glsl"

// A driver may take a subnormal scale for zero. Its bits count steps of 2^-149, as do the
// product's.
void keep_subnormals(inout mat4 weights, mat4 values, vec4 scale) {
  const uvec4 steps = floatBitsToUint(scale) & 0x7FFFFFFFu;
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const vec4 count = abs(values[i]) * vec4(steps);
    const uvec4 magnitude =
        mix(floatBitsToUint(count) - (149u << 23), uvec4(count), lessThan(count, vec4(1 << 23)));
    const uvec4 sign = (floatBitsToUint(values[i]) ^ floatBitsToUint(scale)) & 0x80000000u;
    weights[i] =
        mix(weights[i], uintBitsToFloat(magnitude | sign), lessThan(steps, uvec4(1 << 23)));
  }
}

void main() {
  prepare_table();
  // Each 32 threads take a step of sixteen rows, so that they read and write whole cache lines.
  const uint id = linear_workgroup() * THREADS + gl_LocalInvocationIndex;
  const uint width = B_CONTIGUOUS ? 4 : 1;
  const uint across = ceil_div(args.n, 8 * width);
  const uint down = ceil_div(args.m, 16);
  const uint item = id / 32 / across / down;
  const uint row = id / 32 / across % down * 16 + id / 8 % 4 * 4;
  const uint col = (id / 32 % across * 8 + id % 8) * width;
  if (item >= args.items || row >= args.m || col >= args.n) return;

  const uvec4 rows = min(row + uvec4(0, 1, 2, 3), args.m - 1);
  const uvec4 index = element_index(args.b, item, 0, col) + rows * args.b.row;
  const Step step = step_at(index);
  const uint quad = index.x % 32 / 4;
  const Header header = header_of(step);
  const Codes codes = codes_of(step, quad);
  mat4 weights = weights_of(codes, header, quad / RUN_QUADS);
  if (SCALE_BITS != 16) keep_subnormals(weights, values_of(codes), scale_of(header, 0));
  weights = transpose(weights);
  [[unroll]] for (uint r = 0; r < 4; ++r) {
    uvec4 bits[4];
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      bits[i] = encode(weights[r][B_CONTIGUOUS ? i : index.x % 4]);
    }
    if (row + r < args.m)
      write_quad_bits(element_index(args.result, item, row + r, col), bits,
                      min(width, args.n - col));
  }
}
