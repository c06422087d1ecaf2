#version 450
// Merges what `args.k` slices of the keys gave to attention. K_THREADS threads share each quad.
// For Vulkan 1.1: F32
#include "layers/partial_softmax.glsl"

const uint QUADS = THREADS / K_THREADS;
shared Partial shares[THREADS];

void main() {
  const uint quad = gl_WorkGroupID.x * QUADS + gl_LocalInvocationIndex % QUADS;
  const uint lane = gl_LocalInvocationIndex / QUADS;
  const uvec3 at = uvec3(gl_WorkGroupID.y, quad / RESULT_QUADS, quad % RESULT_QUADS);
  const uint query = min(at.y, args.m - 1);
  Partial whole = partials[partial_index(lane, args.k, at.x, query, at.z)];
  for (uint slice = lane + K_THREADS; slice < args.k; slice += K_THREADS) {
    whole = merged(whole, partials[partial_index(slice, args.k, at.x, query, at.z)]);
  }
  shares[gl_LocalInvocationIndex] = whole;
  barrier();
  if (lane > 0 || at.y >= args.m) return;
  [[unroll]] for (uint other = 1; other < K_THREADS; ++other) {
    whole = merged(whole, shares[other * QUADS + gl_LocalInvocationIndex]);
  }
  finish(element_index(args.result, at.x, at.y, 0), at.z, whole);
}
