// What the host tells every shader.
#extension GL_EXT_control_flow_attributes : require

#include "common/types.glsl"
#include "lists/shader_interface.inc"

layout(local_size_x_id = 0) in;
// MoltenVK before 1.4 cannot size a shared array by gl_WorkGroupSize.
layout(constant_id = 0) const uint THREADS = 1;

#define DECLARE_CONSTANT(number, type, name, value) \
  layout(constant_id = number) const type name = value;
SHADER_CONSTANTS(DECLARE_CONSTANT)

// A shader that is not shaped like a product first defines ARGUMENTS.
#ifndef ARGUMENTS
#define ARGUMENTS PRODUCT_ARGUMENTS
#define IS_SHAPED_LIKE_A_PRODUCT
#endif
layout(push_constant) uniform PushConstants{ARGUMENTS LAYOUT_ARGUMENTS} args;

#define has_flag(flag) (((ONLY_STORES ? FINISHES : args.flags) & flag) != 0)

uint ceil_div(uint x, uint y) { return (x + y - 1) / y; }

uint item_offset(Layout matrix, uint item) {
  return matrix.offset + item / args.inner_items * matrix.outer_batch +
         item % args.inner_items * matrix.inner_batch;
}

uint element_index(Layout matrix, uint item, uint row, uint col) {
  return item_offset(matrix, item) + row * matrix.row + col * matrix.col;
}

// For shaders that see the grid as one long line, folded to respect the limit on its x axis.
uint linear_workgroup() { return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x; }

// Renumbers a grid so that it is walked in bands of rows, and each band column by column.
// Workgroups that run together then cover a squarish patch, and share what they read.
uvec2 in_bands(uvec2 id, uvec2 grid, uint band_height) {
  const uint top = id.y / band_height * band_height;
  const uint within = (id.y - top) * grid.x + id.x;
  const uint height = min(band_height, grid.y - top);
  return uvec2(within / height, top + within % height);
}

#ifdef IS_SHAPED_LIKE_A_PRODUCT
// How many of a quad's four columns exist.
uint columns_from(uint col) { return N_FITS ? 4 : min(4, ceil_div(args.n - col, QUAD_STEP)); }

// For shaders with one thread for each quad of the result: its item, row and first column.
uvec3 own_quad() {
  const uint quad = linear_workgroup() * THREADS + gl_LocalInvocationIndex;
  const uint row_quads = ceil_div(args.n, 4);
  return uvec3(quad / row_quads / args.m, quad / row_quads % args.m, quad % row_quads * 4);
}
#endif
