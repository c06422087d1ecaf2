#version 450
// Merges what `args.k` slices of the keys gave to attention, one quad to a thread.
// For Vulkan 1.1: F32
#include "layers/partial_softmax.glsl"

void main() {
  const uint id = gl_WorkGroupID.x * THREADS + gl_LocalInvocationIndex;
  const uvec3 at = uvec3(gl_WorkGroupID.y, id / RESULT_QUADS, id % RESULT_QUADS);
  if (at.y >= args.m) return;
  Partial whole = partials[partial_index(0, args.k, at.x, at.y, at.z)];
  for (uint slice = 1; slice < args.k; ++slice) {
    whole = merged(whole, partials[partial_index(slice, args.k, at.x, at.y, at.z)]);
  }
  finish(at.x, at.y, at.z, whole);
}
