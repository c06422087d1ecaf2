// The vector code of attention, norms and RoPE, which is compiled for each instruction set.
#pragma once

#include "core/layers.hpp"

namespace tilegemm::cpu {

// The softmax of some queries, which meet the keys one block at a time. Both matrices have a line
// for each query or, where queries lie side by side in the lanes, a column. Lines are whole vectors
// long, and strides count floats.
struct SoftmaxState {
  Index queries;
  float* scores;  // For the current block.
  Index scores_stride;
  float* sums;  // Of weighted values.
  Index sums_stride;
  Index value_size;
  float* largest;  // The score whose weight is 1. This and the next have one for each query.
  float* totals;   // Of the weights.
};

struct SoftmaxFunctions {
  // Turns the scores of `keys` keys into weights, and scales what earlier blocks left to match.
  void (*weigh)(const SoftmaxState& state, Index keys);
  // Divides the sums by their totals. False if any of them is not finite.
  bool (*divide)(const SoftmaxState& state);
};

// One row of float32. `to` may be `from`.
struct RowCall {
  const std::byte* from;
  std::byte* to;
  Index length;
  // Lists as long as the row: a norm's weights and shifts, or null; or RoPE's cosines and sines.
  const std::byte* factors;
  const std::byte* terms;
};

struct LayerFunctions {
  SoftmaxFunctions by_columns;
  SoftmaxFunctions by_rows;
  // A mask is whole vectors of floats. One of flags hides where it is 0, and any other where it is
  // minus infinity.
  bool (*hides_all)(const float* mask, Index count, bool has_flags);
  void (*apply_mask)(float* scores, const float* mask, Index count, bool has_flags);

  void (*normalise)(const RowCall& row, bool centres, float epsilon);
  // `sines` starts out with the angles, as fractions of a turn in 32 bits.
  void (*sines_and_cosines)(std::byte* sines, std::byte* cosines, Index count);
  // Each element becomes itself times its cosine, plus the other of its pair times its sine.
  void (*rotate)(const RowCall& row, bool is_interleaved);
};

}  // namespace tilegemm::cpu
