#version 450
// Copies `a` to the result. A cast goes through the accumulator's type.
// For Vulkan 1.1: I32 I64 F32 F64 C64 C128
#define ROUNDS_AGAIN (BITS_OF(OUT_TYPE) == 16)
#include "common/interface.glsl"
#include "common/accumulator.glsl"
#include "common/operands.glsl"
#include "common/writer.glsl"

bool keeps_bits() {
  return A_TYPE == OUT_TYPE ||
         (A_TYPE != Bool && A_TYPE <= I64 && OUT_TYPE <= I64 && a_width == 8 * OUT_SIZE);
}

// Four elements of `a`, `step` apart, as they are to be stored. Only the first `count` exist.
void read_bits(uint index, uint step, uint count, out uvec4 bits[4]) {
  const bool is_one_load = A_ALIGNED && a_width <= 32;
  const uvec4 words = is_one_load ? a_quad_words(index) : uvec4(0);
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    bits[i] = is_one_load ? uvec4(words[i * a_width / 32 % 4] >> i * a_width % 32, 0, 0, 0)
                          : a_bits(index + min(i, count - 1) * step);
    if (!keeps_bits()) bits[i] = encode(a_decode(bits[i]));
  }
}

// Each element is written only if it is below the diagonal, or on that of a Hermitian matrix.
void write_mirrored(uint item, uint row, uint col, uvec4 bits[4], uint count) {
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const int past_diagonal =
        int(col + i * QUAD_STEP + args.k - row) * (has_flag(IS_TURNED) ? -1 : 1);
    if (i >= count || past_diagonal >= int(CONJUGATES_A)) continue;
    if (CONJUGATES_A) {
      const uvec4 sign = OUT_TYPE == C64 ? uvec4(0, 1u << 31, 0, 0) : uvec4(0, 0, 0, 1u << 31);
      const uvec4 real = OUT_TYPE == C64 ? uvec4(~0u, 0, 0, 0) : uvec4(~0u, ~0u, 0, 0);
      bits[i] = past_diagonal == 0 ? bits[i] & real : bits[i] ^ sign;
    }
    write_bits(element_index(args.result, item, row, col + i * QUAD_STEP), bits[i]);
  }
}

const uint QUAD_GAP = QUAD_STEP > 1 ? 1 : 4;  // From the start of one quad to the next.

// A thread takes four quads: a square if the copy turns lines into columns, so that it reads and
// writes whole quads. Each 32 threads take a patch, which is TILE_M by TILE_N.
void main() {
  const uint id = linear_workgroup() * THREADS + gl_LocalInvocationIndex;
  const uint across = ceil_div(args.n, TILE_N);
  const uint down = ceil_div(args.m, TILE_M);
  const uint item = id / 32 / across / down;
  if (item >= args.items) return;
  const uvec2 corner = uvec2(id / 32 / across % down * TILE_M, id / 32 % across * TILE_N);

  uvec2 places[4];
  uvec4 quads[4][4];
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    if (TURNS) {
      const uvec2 square = corner + uvec2(id % 32 / (TILE_N / 4) * 4, id % (TILE_N / 4) * QUAD_GAP);
      places[i] = square + uvec2(i, 0);
      const uint row = min(square.x, args.m - 1 & ~3u);
      read_bits(element_index(args.a, item, row, min(square.y + i * QUAD_STEP, args.n - 1)),
                args.a.row, args.m - row, quads[i]);
    } else {
      const uint quad = 32 * i + id % 32;
      places[i] = corner + uvec2(quad / (TILE_N / 4), quad % (TILE_N / 4) * QUAD_GAP);
      const uint col = min(places[i].y, args.n - 1 & ~(QUAD_GAP - 1));
      read_bits(element_index(args.a, item, min(places[i].x, args.m - 1), col),
                args.a.col * QUAD_STEP, ceil_div(args.n - col, QUAD_STEP), quads[i]);
    }
  }
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    if (places[i].x >= args.m || places[i].y >= args.n) continue;
    uvec4 bits[4];
    [[unroll]] for (uint j = 0; j < 4; ++j) { bits[j] = TURNS ? quads[j][i] : quads[i][j]; }
    if (MIRRORS) {
      write_mirrored(item, places[i].x, places[i].y, bits, columns_from(places[i].y));
    } else {
      write_quad_bits(element_index(args.result, item, places[i].x, places[i].y), bits,
                      columns_from(places[i].y));
    }
  }
}
