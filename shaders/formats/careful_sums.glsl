// Scaling a run's sum, and adding its offset once, can overflow or give NaN where the weights
// themselves would not. So four sums that are not all finite are taken again, one weight at a time.
// A shader that needs this defines REDOES_SUMS before it includes the epilogue.

QUAD redo_unless_finite(QUAD sums, uint slice, uint item, uint row, uint col) {
  const bvec4 is_finite = lessThan(abs(sums), vec4(uintBitsToFloat(0x7F800000u)));
  if (all(is_finite)) return sums;
  const uvec4 lines =
      item_offset(args.b, item) + min(col + uvec4(0, 1, 2, 3), args.n - 1) * args.b.col;
  const uint end = min((slice + 1) * args.slice_depth, args.k);
  vec4 careful = vec4(0);
  [[dont_unroll]] for (uint k = slice * args.slice_depth; k < end && !all(isnan(careful)); k += 4) {
    const Step step = step_at(lines + k);
    const mat4 weights =
        weights_of(codes_of(step, k % 32 / 4), header_of(step), k % 32 / SCALE_RUN);
    const vec4 terms = a_read_quad(element_index(args.a, item, row, k), args.a.col, end - k, false);
    careful += weights * first_of(terms, int(end - k));
  }
  return mix(careful, sums, is_finite);
}
