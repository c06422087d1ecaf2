// Where every kernel's sums go: into the partial sums, or through the epilogue into the result.

#include "common/addends.glsl"

#define NAME(name) alphas_##name
#define BINDING 4
#define TYPE ALPHAS_TYPE
#include "common/reader.glsl"

#define NAME(name) gate_##name
#define BINDING 5
#define TYPE GATE_TYPE
#include "common/reader.glsl"

#include "common/writer.glsl"

#if defined(SUM_F32) || defined(SUM_F64)
#include "common/activation.glsl"
#else
SUM activate(SUM x) { return x; }
#endif

layout(binding = PARTIAL_SUMS_BINDING) buffer PartialSums { QUAD partial_sums[]; };

layout(binding = EXTRAS_BINDING) readonly buffer Extras {
  layout(offset = 0) SUM alpha;
  layout(offset = 16) SUM beta;
  layout(offset = 32) ExtraLayouts layouts;
};

uint partial_index(uint slice, uint item, uint row, uint col) {
  return ((slice * args.items + item) * args.m + row) * ceil_div(args.n, 4) + col / 4;
}

void finish(uint item, uint row, uint col, QUAD sums) {
  const uint count = columns_from(col);
  // Nothing is stored before all is read, since `c` may be the result.
  uvec4 bits[4];
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const uint own_col = col + min(i, count - 1) * QUAD_STEP;
#define READ(name, matrix) name##_read(element_index(matrix, item, row, own_col))
    // Left to itself, the driver might fuse these steps in one shader and not in another.
    precise SUM value = sums[i];
    if (has_flag(HAS_ALPHA)) value = scaled(value, alpha);
    if (ALPHAS_TYPE != ABSENT) value = scaled(value, READ(alphas, layouts.alphas));
    if (C_TYPE != ABSENT) {
      const SUM term = READ(c, args.c);
      value += has_flag(HAS_BETA) ? scaled(term, beta) : term;
    }
    if (BIAS_TYPE != ABSENT) value += READ(bias, args.bias);
    value = activate(value);
    if (GATE_TYPE != ABSENT) value = scaled(value, READ(gate, layouts.gate));
    bits[i] = encode(value);
  }
  write_quad_bits(element_index(args.result, item, row, col), bits, count);
}

#ifdef REDOES_SUMS
QUAD redo_unless_finite(QUAD sums, uint slice, uint item, uint row, uint col);
#endif

// Takes the sums of one slice of K for one quad of a row, which may lie outside the result.
void emit(uint slice, uint item, uint row, uint col, QUAD sums) {
  if ((!M_FITS && row >= args.m) || (!N_FITS && col >= args.n)) return;
#ifdef REDOES_SUMS
  if (REDOES_SUMS) sums = redo_unless_finite(sums, slice, item, row, col);
#endif
  if (has_flag(ADDS_PARTIAL_SUMS)) sums += partial_sums[partial_index(slice, item, row, col)];
  if (has_flag(FINISHES)) {
    finish(item, row, col, sums);
  } else {
    partial_sums[partial_index(slice, item, row, col)] = sums;
  }
}
