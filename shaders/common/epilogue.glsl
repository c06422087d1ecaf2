// Where every kernel's sums go: into the partial sums, or through the epilogue into the result.

#define NAME(name) c_##name
#define BINDING 2
#define TYPE C_TYPE
#include "common/reader.glsl"

#define NAME(name) bias_##name
#define BINDING 3
#define TYPE BIAS_TYPE
#include "common/reader.glsl"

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
#define READ_QUAD(name, matrix) \
  name##_read_quad(element_index(matrix, item, row, col), QUAD_STEP* matrix.col, count, false)
  if (has_flag(HAS_ALPHA)) {
    [[unroll]] for (uint i = 0; i < 4; ++i) { sums[i] = scaled(sums[i], alpha); }
  }
  if (ALPHAS_TYPE != ABSENT) {
    const QUAD factors = READ_QUAD(alphas, layouts.alphas);
    [[unroll]] for (uint i = 0; i < 4; ++i) { sums[i] = scaled(sums[i], factors[i]); }
  }
  if (C_TYPE != ABSENT) {
    const QUAD terms = READ_QUAD(c, args.c);
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      sums[i] += has_flag(HAS_BETA) ? scaled(terms[i], beta) : terms[i];
    }
  }
  if (BIAS_TYPE != ABSENT) sums += READ_QUAD(bias, args.bias);
  [[unroll]] for (uint i = 0; i < 4; ++i) { sums[i] = activate(sums[i]); }
  if (GATE_TYPE != ABSENT) {
    const QUAD factors = READ_QUAD(gate, layouts.gate);
    [[unroll]] for (uint i = 0; i < 4; ++i) { sums[i] = scaled(sums[i], factors[i]); }
  }
  uvec4 bits[4];
  [[unroll]] for (uint i = 0; i < 4; ++i) { bits[i] = encode(sums[i]); }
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
