#version 450
// Turns the pairs of each row, four at a time. `bias` has the positions, if they are listed.
// For Vulkan 1.1: F32
#define ARGUMENTS ROPE_ARGUMENTS
#include "layers/rows.glsl"

// Angles are fractions of a turn in 64 bits, low word first, as in core/layers.hpp.
const uvec2 TURNS_IN_A_RADIAN = uvec2(0x9391054Au, 0x28BE60DBu);

uvec2 add_word(uvec2 wide, uint word) {
  uint carry;
  const uint low = uaddCarry(wide.x, word, carry);
  return uvec2(low, wide.y + carry);
}

uint high_product(uint x, uint y) {
  uint high, low;
  umulExtended(x, y, high, low);
  return high;
}

uvec2 multiply_fractions(uvec2 x, uvec2 y) {
  const uvec2 leading = uvec2(x.y * y.y, high_product(x.y, y.y));
  return add_word(add_word(leading, high_product(x.x, y.y)), high_product(x.y, y.x));
}

// The angle of a pair at position 1.
uvec2 step_of(uint pair, uvec2 slowdown) {
  uvec2 step = TURNS_IN_A_RADIAN;
  for (; pair > 0; pair /= 2, slowdown = multiply_fractions(slowdown, slowdown)) {
    if (pair % 2 == 1) step = multiply_fractions(step, slowdown);
  }
  return step;
}

uvec2 position_of_row() {
  if (BIAS_TYPE == ABSENT) {
    return add_word(uvec2(args.first_position[0], args.first_position[1]), row);
  }
  const uvec2 bits = bias_bits(element_index(args.bias, 0, row, 0)).xy;
  if (bias_width == 64) return bits;
  if (BIAS_TYPE < I8) return uvec2(bitfieldExtract(bits.x, 0, int(bias_width)), 0);
  const int number = bitfieldExtract(int(bits.x), 0, int(bias_width));
  return uvec2(number, number >> 31);
}

// The Taylor series of the sine over r, for `first` 1, or of the cosine, for 0. GLSL's own
// functions promise only 11 bits.
vec4 series(int first, vec4 square) {
  vec4 sum = vec4(1);
  [[unroll]] for (int power = first + 8; power > 1; power -= 2) {
    sum = fma(sum, square * (-1.0 / (power * (power - 1))), vec4(1));
  }
  return sum;
}

// `angles` are the upper words.
void turn(inout vec4 x, inout vec4 y, uvec4 angles) {
  const uvec4 quarters = angles + (1u << 29) >> 30;
  const vec4 rest = vec4(ivec4(angles - (quarters << 30))) * (6.283185307179586 / 4294967296.0);
  const vec4 near_sine = rest * series(1, rest * rest);
  const vec4 near_cosine = series(0, rest * rest);
  const bvec4 is_odd = bvec4(quarters & 1u);
  const vec4 sine = mix(near_sine, near_cosine, is_odd) * (1 - vec4(quarters & 2u));
  const vec4 cosine = mix(near_cosine, near_sine, is_odd) * (1 - vec4(quarters + 1 & 2u));
  precise const vec4 turned_x = x * cosine - y * sine;
  precise const vec4 turned_y = y * cosine + x * sine;
  x = turned_x;
  y = turned_y;
}

void main() {
  find_row();
  const uvec2 slowdown = uvec2(args.slowdown[0], args.slowdown[1]);
  for (uint pair = 4 * lane; has_row && pair < args.n / 2; pair += 4 * K_THREADS) {
    const uvec2 position = position_of_row();
    uvec2 step = step_of(pair, slowdown);
    uvec4 angles;
    [[unroll]] for (uint i = 0; i < 4; ++i, step = multiply_fractions(step, slowdown)) {
      angles[i] = high_product(position.x, step.x) + position.x * step.y + position.y * step.x;
    }
    // The pairs lie in two quads. If they are interleaved, the second may not exist.
    const uvec2 cols = INTERLEAVED ? 2 * pair + uvec2(0, 4) : pair + uvec2(0, args.n / 2);
    const ivec2 counts = INTERLEAVED ? ivec2(args.n - cols) : ivec2(args.n / 2 - pair);
    const vec4 first = read_row(cols.x, counts.x);
    const vec4 second = counts.y > 0 ? read_row(cols.y, counts.y) : vec4(0);
    vec4 x = INTERLEAVED ? vec4(first.xz, second.xz) : first;
    vec4 y = INTERLEAVED ? vec4(first.yw, second.yw) : second;
    turn(x, y, angles);
    write_row(cols.x, INTERLEAVED ? vec4(x.x, y.x, x.y, y.y) : x, counts.x);
    if (counts.y > 0) write_row(cols.y, INTERLEAVED ? vec4(x.z, y.z, x.w, y.w) : y, counts.y);
  }
}
