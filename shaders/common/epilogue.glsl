// Where every kernel's sums go: into the partial sums, or through the epilogue into the result.

#define NAME(name) c_##name
#define BINDING 2
#define TYPE C_TYPE
#include "common/reader.glsl"

#define NAME(name) bias_##name
#define BINDING 3
#define TYPE BIAS_TYPE
#include "common/reader.glsl"

#include "common/writer.glsl"

#if defined(SUM_F32) || defined(SUM_F64)
#include "common/activation.glsl"
#else
SUM activate(SUM x) { return x; }
#endif

layout(binding = PARTIAL_SUMS_BINDING) buffer PartialSums { QUAD partial_sums[]; };

// The push constants have no room for two complex128 values.
layout(binding = SCALARS_BINDING) readonly buffer Scalars {
  layout(offset = 0) SUM alpha;
  layout(offset = 16) SUM beta;
};

uint partial_index(uint slice, uint item, uint row, uint col) {
  return ((slice * args.items + item) * args.m + row) * ceil_div(args.n, 4) + col / 4;
}

void finish(uint item, uint row, uint col, QUAD sums) {
  const uint count = columns_from(col);
  if (has_flag(HAS_ALPHA)) {
    [[unroll]] for (uint i = 0; i < 4; ++i) { sums[i] = scaled(sums[i], alpha); }
  }
  if (C_TYPE != ABSENT) {
    const QUAD terms =
        c_read_quad(element_index(args.c, item, row, col), QUAD_STEP * args.c.col, count, false);
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      sums[i] += has_flag(HAS_BETA) ? scaled(terms[i], beta) : terms[i];
    }
  }
  if (BIAS_TYPE != ABSENT) {
    sums += bias_read_quad(element_index(args.bias, item, row, col), QUAD_STEP * args.bias.col,
                           count, false);
  }
  uvec4 bits[4];
  [[unroll]] for (uint i = 0; i < 4; ++i) { bits[i] = encode(activate(sums[i])); }
  write_quad_bits(item, row, col, bits, count);
}

// Takes the sums of one slice of K for one quad of a row, which may lie outside the result.
void emit(uint slice, uint item, uint row, uint col, QUAD sums) {
  if ((!M_FITS && row >= args.m) || (!N_FITS && col >= args.n)) return;
  if (has_flag(ADDS_PARTIAL_SUMS)) sums += partial_sums[partial_index(slice, item, row, col)];
  if (has_flag(FINISHES)) {
    finish(item, row, col, sums);
  } else {
    partial_sums[partial_index(slice, item, row, col)] = sums;
  }
}
