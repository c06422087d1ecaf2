// What the host tells every shader. src/cpp/vulkan/runtime/shader_interface.hpp is the other side.
#extension GL_EXT_control_flow_attributes : require

#include "common/dtypes.glsl"

layout(local_size_x_id = 0) in;
const uint THREADS = gl_WorkGroupSize.x;

// A workgroup's tile, and the part of it that one thread or subgroup sums.
layout(constant_id = 1) const uint TILE_M = 32;
layout(constant_id = 2) const uint TILE_N = 32;
layout(constant_id = 3) const uint TILE_K = 16;
layout(constant_id = 4) const uint PART_M = 16;
layout(constant_id = 5) const uint PART_N = 16;
layout(constant_id = 6) const uint STAGES = 2;     // Copies of the tiles in shared memory.
layout(constant_id = 7) const uint K_THREADS = 1;  // Threads that share one part, dividing K.
layout(constant_id = 8) const uint FRAGMENT_M = 16;
layout(constant_id = 9) const uint FRAGMENT_N = 16;
layout(constant_id = 10) const uint FRAGMENT_K = 16;

layout(constant_id = 11) const uint A_TYPE = F32;
layout(constant_id = 12) const uint B_TYPE = F32;
layout(constant_id = 13) const uint C_TYPE = ABSENT;
layout(constant_id = 14) const uint BIAS_TYPE = ABSENT;
layout(constant_id = 15) const uint OUT_TYPE = F32;
layout(constant_id = 16) const uint ACTIVATION = 0;

// Whether an operand's runs of neighbouring elements lie along K.
layout(constant_id = 17) const bool A_ALONG_K = true;
layout(constant_id = 18) const bool B_ALONG_K = false;
// Whether those runs are contiguous and aligned, so that one load or store moves several elements.
layout(constant_id = 19) const bool A_ALIGNED = false;
layout(constant_id = 20) const bool B_ALIGNED = false;
layout(constant_id = 21) const bool OUT_ALIGNED = false;
// Whether a dimension is a whole number of tiles, which compiles its bounds checks out.
layout(constant_id = 22) const bool M_FITS = false;
layout(constant_id = 23) const bool N_FITS = false;
layout(constant_id = 24) const bool K_FITS = false;
layout(constant_id = 25) const bool IS_COPY = false;
// Neighbours along K that one thread of the direct shader takes together.
layout(constant_id = 26) const uint RUN_LENGTH = 4;
// 2 if each operand is staged as a high and a low 16-bit part.
layout(constant_id = 27) const uint LIMBS = 1;
// Whether an operand's runs have no gaps, aligned or not.
layout(constant_id = 28) const bool A_CONTIGUOUS = false;
layout(constant_id = 29) const bool B_CONTIGUOUS = false;
// Columns from one sum of a finished quad to the next. Where one store cannot take a quad, a tile
// spreads them, so that neighbouring threads still write neighbouring elements.
layout(constant_id = 30) const uint QUAD_STEP = 1;
// Whether the driver's float16 conversions can be trusted not to flush subnormals.
layout(constant_id = 31) const bool KEEPS_HALF_SUBNORMALS = false;

// In elements from the start of the bound range. Negative strides work by wrapping.
struct Layout {
  uint offset;
  uint outer_batch;
  uint inner_batch;
  uint row;
  uint col;
};

const uint ADDS_PARTIAL_SUMS = 1, FINISHES = 2, HAS_ALPHA = 4, HAS_BETA = 8;

layout(push_constant) uniform Arguments {
  uint m;
  uint n;
  uint k;
  uint slice_depth;
  uint inner_items;
  uint items;
  uint flags;
  Layout a;
  Layout b;
  Layout c;
  Layout bias;
  Layout result;
}
args;

bool has_flag(uint flag) { return (args.flags & flag) != 0; }

uint ceil_div(uint x, uint y) { return (x + y - 1) / y; }

uint item_offset(Layout matrix, uint item) {
  return matrix.offset + item / args.inner_items * matrix.outer_batch +
         item % args.inner_items * matrix.inner_batch;
}

// For shaders that see the grid as one long line, folded to respect the limit on its x axis.
uint linear_workgroup() { return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x; }
