#version 450
// The tile kind for matrix units that stages both operands, in any layout.
// For Vulkan 1.3: F16_F32 BF16_F32 I8_I32 I8_I64 I8_F32 I8_F64 U8_I32 U8_I64 U8_F32 U8_F64
#include "tiles/matrix_types.glsl"
#include "common/interface.glsl"
#include "common/accumulator.glsl"
#include "common/operands.glsl"
#include "common/epilogue.glsl"

const bool PERMUTES_COLUMNS = false;
#include "tiles/matrix_units.glsl"

uint bounced_column(uint col) { return col; }

B_FRAGMENT load_b(uint limb, uint across, uint k) {
  const uint col = fragment_origin(0, across).y;
  const uint first = limb + a_stage_size;
  B_FRAGMENT b;
  if (B_ALONG_K) {
    LOAD_STAGED(b, first + b_slot(col, 0), k, b_line_packets, COLUMN_MAJOR);
  } else {
    LOAD_STAGED(b, first + b_slot(k, 0), col, b_line_packets, ROW_MAJOR);
  }
  return b;
}

const uint STEPS = TILE_K / FRAGMENT_K;

// With two limbs, the product of the low ones is too small to matter.
void multiply_steps(uint stage, uint first_step, uint end_step, uint next_k) {
  if (!owns_a_part()) return;
  [[unroll]] for (uint k = first_step * FRAGMENT_K; k < end_step * FRAGMENT_K; k += FRAGMENT_K) {
    [[unroll]] for (uint b_limb = 0; b_limb < LIMBS; ++b_limb) {
      B_FRAGMENT b[FRAGMENTS_ACROSS];
      [[unroll]] for (uint across = 0; across < FRAGMENTS_ACROSS; ++across) {
        b[across] = load_b(stage + b_limb * LIMB_SIZE, across, k);
      }
      [[unroll]] for (uint a_limb = 0; a_limb + b_limb < LIMBS; ++a_limb) {
        [[unroll]] for (uint down = 0; down < FRAGMENTS_DOWN; ++down) {
          const A_FRAGMENT a = load_a(stage + a_limb * LIMB_SIZE, down, k);
          [[unroll]] for (uint across = 0; across < FRAGMENTS_ACROSS; ++across) {
            sums[down][across] = coopMatMulAdd(a, b[across], sums[down][across]);
          }
        }
      }
    }
  }
}

#include "tiles/main_loop.glsl"
