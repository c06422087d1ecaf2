// What some of the keys have given to one quad of attention's result.
#define ARGUMENTS ATTENTION_ARGUMENTS
#include "layers/frame.glsl"

struct Partial {
  vec4 sums;      // Of weighted values.
  float largest;  // The score that the weights are measured against.
  float total;    // Of the weights.
};

layout(binding = PARTIAL_SUMS_BINDING) buffer Partials { Partial partials[]; };

const uint RESULT_QUADS = (VALUE_SIZE + 3) / 4;

// Here, heads are counted across the batch.
uint partial_index(uint slice, uint slices, uint head, uint query, uint quad) {
  return ((head * args.m + query) * slices + slice) * RESULT_QUADS + quad;
}

// While all the keys are hidden, any finite score will do to measure them against.
float reference_for(float largest) { return largest == MINUS_INFINITY ? 0 : largest; }

// Zero where it would be subnormal, which needs no trust in a driver's exp(-infinity). NaN stays.
vec4 weights_of(vec4 scores, float reference) {
  precise const vec4 below = scores - reference;
  return mix(exp(below), vec4(0), lessThan(below, vec4(-87)));
}

Partial merged(Partial x, Partial y) {
  const float largest = max(x.largest, y.largest);
  const vec4 shares = weights_of(vec4(x.largest, y.largest, 0, 0), reference_for(largest));
  return Partial(x.sums * shares.x + y.sums * shares.y, largest,
                 x.total * shares.x + y.total * shares.y);
}

void finish(uint head, uint query, uint quad, Partial whole) {
  write_quad(head, query, 4 * quad, whole.total == 0 ? vec4(0) : whole.sums / whole.total,
             VALUE_SIZE - 4 * quad);
}
