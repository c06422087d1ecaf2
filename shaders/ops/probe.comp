#version 450
// Writes down which element of a fragment each lane holds in each of its places, for `b`. Then
// it notes how many sums each lane holds, if it holds the same elements of `a`.
// src/cpp/vulkan/plan/lane_layout.hpp has the form.
// For Vulkan 1.3: F16_F32 BF16_F32
#include "tiles/matrix_types.glsl"
#include "common/interface.glsl"

layout(binding = 6) writeonly buffer Report { uint report[]; };

// Each element is its own number, which even bfloat16 holds. No probed fragment is larger.
shared uvec4 halves[16 * 16 / 8];
shared vec2 floats[16 * 16 / 2];

void main() {
  const uint lane = gl_SubgroupInvocationID;
  for (uint i = lane; i < 4 * halves.length(); i += gl_SubgroupSize) {
    halves[i / 4][i % 4] = pack_elements(vec2(2 * i, 2 * i + 1));
  }
  for (uint i = lane; i < floats.length(); i += gl_SubgroupSize) floats[i] = vec2(2 * i, 2 * i + 1);
  barrier();
  B_FRAGMENT b;
  coopMatLoad(b, halves, 0, FRAGMENT_N / 8, ROW_MAJOR);
  [[unroll]] for (int i = 0; i < PROBED_PLACES; ++i) {
    report[lane * PROBED_PLACES + i] = i < b.length() ? uint(float(b[i])) : ~0u;
  }
  A_FRAGMENT a;
  SUM_FRAGMENT sums;
  coopMatLoad(a, halves, 0, FRAGMENT_K / 8, ROW_MAJOR);
  coopMatLoad(sums, floats, 0, FRAGMENT_N / 2, ROW_MAJOR);
  bool are_alike = FRAGMENT_K == FRAGMENT_N && a.length() == sums.length() && a.length() % 2 == 0;
  [[unroll]] for (int i = 0; i < min(a.length(), sums.length()); ++i) {
    are_alike = are_alike && float(a[i]) == sums[i];
  }
  report[gl_SubgroupSize * PROBED_PLACES + lane] = are_alike ? sums.length() : 0;
}
