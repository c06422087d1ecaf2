#version 450
// One thread for each four elements of the result. It adds up `args.k` slices of partial sums and
// runs the epilogue or, if IS_COPY, copies `c`.
#include "common/interface.glsl"
#include "common/accumulator.glsl"
#include "common/epilogue.glsl"

bool keeps_bits() {
  return C_TYPE == OUT_TYPE ||
         (C_TYPE != Bool && C_TYPE <= I64 && OUT_TYPE <= I64 && c_size == OUT_SIZE);
}

void copy(uint item, uint row, uint col) {
  const uint count = columns_from(col);
  uvec4 bits[4];
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const uint index = element_index(args.c, item, row, col + min(i, count - 1));
    bits[i] = keeps_bits() ? c_bits(index) : encode(c_read(index));
  }
  write_quad_bits(item, row, col, bits, count);
}

void main() {
  const uint quad = linear_workgroup() * THREADS + gl_LocalInvocationIndex;
  const uint row_quads = ceil_div(args.n, 4);
  const uint item = quad / row_quads / args.m;
  const uint row = quad / row_quads % args.m;
  const uint col = quad % row_quads * 4;
  if (item >= args.items) return;
  if (IS_COPY) {
    copy(item, row, col);
    return;
  }
  QUAD sums = ZERO_QUAD;
  const uint kLoadsInFlight = 8;
  uint slice = 0;
  for (; slice + kLoadsInFlight <= args.k; slice += kLoadsInFlight) {
    [[unroll]] for (uint i = 0; i < kLoadsInFlight; ++i) {
      sums += partial_sums[partial_index(slice + i, item, row, col)];
    }
  }
  for (; slice < args.k; ++slice) sums += partial_sums[partial_index(slice, item, row, col)];
  finish(item, row, col, sums);
}
