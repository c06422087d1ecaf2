#version 450
// A few rows by quantised weights, which are decoded in registers. Each run of K is one step.
// For Vulkan 1.1: F32
#include "common/interface.glsl"
#include "common/accumulator.glsl"
#include "common/operands.glsl"

// Scaling a run's sum costs less than scaling each weight. With float16, that sum cannot overflow.
const bool SCALES_SUMS = PART_M == 1 && A_TYPE == F16;
#define REDOES_SUMS (SCALES_SUMS ? HAS_OFFSETS : false)
#include "common/epilogue.glsl"
#include "formats/weights.glsl"
#include "formats/careful_sums.glsl"

// The four parts of a group of weights read the same cache lines.
const bool THREADS_FOLLOW_K = false;
const uint THREAD_RUN = 32;
#include "ops/parts.glsl"

// Unrolling lets a thread start all the loads of a step at once, but takes long to compile.
const uint UNROLLED_QUADS = PART_M <= 2 ? 8 : 2;

vec4 terms_of(uint r, uint k, uint quad, uint end) {
  const uint line = a_origin + (M_FITS ? row + r : min(row + r, args.m - 1)) * args.a.row;
  const bool aligned = A_ALIGNED && A_ALONG_K;
  if (aligned && K_FITS) return a_read_quad_of_run(line + k + quad / 2 * 8, quad % 2);
  const uint first = min(k + 4 * quad, end - 1);
  return first_of(a_read_quad(line + first * args.a.col, args.a.col, end - first, false),
                  int(end - k - 4 * quad));
}

void add_slice(uint k, uint end) {
  const uvec4 lines = b_origin + min(col + uvec4(0, 1, 2, 3), args.n - 1) * args.b.col;
  for (; k < end; k += 32 * K_THREADS) {
    const Step step = step_at(lines + k);
    const Header header = header_of(step);
    [[dont_unroll]] for (uint first = 0; first < 8; first += UNROLLED_QUADS) {
      vec4 unscaled = vec4(0);
      float activations = 0;
      [[unroll]] for (uint i = 0; i < UNROLLED_QUADS; ++i) {
        const uint quad = (UNROLLED_QUADS == 8 ? 0 : first) + i;
        const uint run = (quad - i % 2) / RUN_QUADS;
        const Codes codes = codes_of(step, quad);
        const mat4 weights = SCALES_SUMS ? values_of(codes) : weights_of(codes, header, run);
        [[unroll]] for (uint r = 0; r < PART_M; ++r) {
          const vec4 terms = terms_of(r, k, quad, end);
          [[unroll]] for (uint j = 0; j < 4; ++j) {
            if (SCALES_SUMS) {
              multiply_add(unscaled, terms[j], weights[j]);
              activations += terms[j];
            } else {
              multiply_add(sums[r], terms[j], weights[j]);
            }
          }
        }
        if (SCALES_SUMS && (i + 1) % RUN_QUADS == 0) {
          sums[0] = fma(unscaled, scale_of(header, run), sums[0]);
          if (HAS_OFFSETS) multiply_add(sums[0], activations, offset_of(header, run));
          unscaled = vec4(0);
          activations = 0;
        }
      }
    }
  }
}

void main() {
  prepare_table();
  sum_parts();
}
