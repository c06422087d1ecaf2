// What some of the keys have given to one quad of attention's result.
#define ARGUMENTS ATTENTION_ARGUMENTS
#include "layers/frame.glsl"

struct Partial {
  vec4 sums;        // Of weighted values.
  float reference;  // The score that the weights are measured against: the largest, or near it.
  float total;      // Of the weights.
};

layout(binding = PARTIAL_SUMS_BINDING) buffer Partials { Partial partials[]; };

const uint RESULT_QUADS = (VALUE_SIZE + 3) / 4;

// Here, heads are counted across the batch.
uint partial_index(uint slice, uint slices, uint head, uint query, uint quad) {
  return ((head * args.m + query) * slices + slice) * RESULT_QUADS + quad;
}

// While all the keys are hidden, a finite score is needed to measure them against.
#define LOWEST_SCORE uintBitsToFloat(0xFF7FFFFFu)

// Zero where it would be subnormal, which needs no trust in a driver's exp(-infinity). NaN stays.
float weight_of(float score, float reference) {
  precise const float below = score - reference;
  return mix(exp(below), 0, below < -87);
}

Partial merged(Partial x, Partial y) {
  const float reference = max(x.reference, y.reference);
  const vec2 shares = vec2(weight_of(x.reference, reference), weight_of(y.reference, reference));
  return Partial(x.sums * shares.x + y.sums * shares.y, reference,
                 x.total * shares.x + y.total * shares.y);
}

void finish(uint row_start, uint quad, Partial whole) {
  write_quad(row_start, 4 * quad, whole.total == 0 ? vec4(0) : whole.sums * (1 / whole.total),
             VALUE_SIZE % 4 == 0 ? 4 : VALUE_SIZE - 4 * quad);
}
