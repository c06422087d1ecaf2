#version 450
// Copies `a` to the result, one quad to a thread. A cast goes through the accumulator's type.
// For Vulkan 1.1: I32 I64 F32 F64 C64 C128
#define ROUNDS_AGAIN (BITS_OF(OUT_TYPE) == 16)
#include "common/interface.glsl"
#include "common/accumulator.glsl"
#include "common/operands.glsl"
#include "common/writer.glsl"

bool keeps_bits() {
  return A_TYPE == OUT_TYPE ||
         (A_TYPE != Bool && A_TYPE <= I64 && OUT_TYPE <= I64 && a_width == 8 * OUT_SIZE);
}

// Each element is written only if it is below the diagonal, or on that of a Hermitian matrix.
void mirror(uvec3 at) {
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const int past_diagonal = int(at.z + i + args.k - at.y) * (has_flag(IS_TURNED) ? -1 : 1);
    if (at.z + i >= args.n || past_diagonal >= int(CONJUGATES_A)) continue;
    uvec4 bits = a_bits(element_index(args.a, at.x, at.y, at.z + i));
    if (CONJUGATES_A) {
      const uvec4 sign = OUT_TYPE == C64 ? uvec4(0, 1u << 31, 0, 0) : uvec4(0, 0, 0, 1u << 31);
      const uvec4 real = OUT_TYPE == C64 ? uvec4(~0u, 0, 0, 0) : uvec4(~0u, ~0u, 0, 0);
      bits = past_diagonal == 0 ? bits & real : bits ^ sign;
    }
    write_bits(element_index(args.result, at.x, at.y, at.z + i), bits);
  }
}

void main() {
  const uvec3 at = own_quad();
  if (at.x >= args.items) return;
  if (MIRRORS) {
    mirror(at);
    return;
  }
  const uint count = columns_from(at.z);
  uvec4 bits[4];
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const uint index = element_index(args.a, at.x, at.y, at.z + min(i, count - 1));
    bits[i] = keeps_bits() ? a_bits(index) : encode(a_read(index));
  }
  write_quad_bits(at.x, at.y, at.z, bits, count);
}
