#version 450
// Writes down which element of a fragment each lane holds in each of its places, for `b`.
// src/cpp/vulkan/plan/lane_layout.hpp has the form.
// For Vulkan 1.3: F16_F32 BF16_F32
#include "tiles/matrix_types.glsl"
#include "common/interface.glsl"

layout(binding = 6) writeonly buffer Report { uint report[]; };

// Each element is its own number, which even bfloat16 holds.
shared uvec4 halves[FRAGMENT_K * FRAGMENT_N / 8];

void main() {
  const uint lane = gl_SubgroupInvocationID;
  for (uint i = lane; i < 4 * halves.length(); i += gl_SubgroupSize) {
    halves[i / 4][i % 4] = pack_elements(vec2(2 * i, 2 * i + 1));
  }
  barrier();
  B_FRAGMENT b;
  coopMatLoad(b, halves, 0, FRAGMENT_N / 8, ROW_MAJOR);
  [[unroll]] for (int i = 0; i < PROBED_PLACES; ++i) {
    report[lane * PROBED_PLACES + i] = i < b.length() ? uint(float(b[i])) : ~0u;
  }
}
