#version 450
// Adds up `args.k` slices of partial sums and runs the epilogue, one quad to a thread.
// For Vulkan 1.1: I32 I64 F32 F64 C64 C128 I32_F32
#include "common/interface.glsl"
#include "common/accumulator.glsl"
#include "common/epilogue.glsl"

// Sums of bytes stay exact integers up to the epilogue.
#ifdef ELEMENT_I32
#define TOTAL ivec4
#else
#define TOTAL QUAD
#endif
layout(binding = PARTIAL_SUMS_BINDING) readonly buffer Slices { TOTAL slices[]; };

void main() {
  const uvec3 at = own_quad();
  if (at.x >= args.items) return;
  TOTAL sums = TOTAL(0);
  const uint kLoadsInFlight = 8;
  uint slice = 0;
  for (; slice + kLoadsInFlight <= args.k; slice += kLoadsInFlight) {
    [[unroll]] for (uint i = 0; i < kLoadsInFlight; ++i) {
      sums += slices[partial_index(slice + i, at.x, at.y, at.z)];
    }
  }
  for (; slice < args.k; ++slice) sums += slices[partial_index(slice, at.x, at.y, at.z)];
  finish(at.x, at.y, at.z, QUAD(sums));
}
