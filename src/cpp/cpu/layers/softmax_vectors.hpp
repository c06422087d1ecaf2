// The softmax between attention's two products.
#pragma once

#include "cpu/layers/functions.hpp"
#include "cpu/vectors/activation.hpp"

namespace tilegemm::cpu {

template <class Isa>
class Softmax {
  using Vector = VectorOf<float, Isa::kVectorBytes>;
  using Flags = VectorOf<std::int32_t, Isa::kVectorBytes>;
  static constexpr Index kLanes = kLanesOf<Vector>;
  static constexpr float kHidden = -std::numeric_limits<float>::infinity();

  TILEGEMM_INLINE static Vector get(const float* from) {
    return load<Vector>(reinterpret_cast<const std::byte*>(from));
  }
  TILEGEMM_INLINE static void put(float* to, Vector vector) {
    store(reinterpret_cast<std::byte*>(to), vector);
  }

  // `count` vectors that are `step` floats apart: along a line, or down a column.
  struct Run {
    float* first;
    Index count;
    Index step;

    // It passes over NaN, whose weight then carries it into the result.
    [[nodiscard]] TILEGEMM_INLINE Vector largest(Vector so_far) const {
      const auto larger = [](Vector x, Vector y) { return x > y ? x : y; };
      Vector other = so_far;
      for (Index i = 0; i + 1 < count; i += 2) {
        so_far = larger(get(first + i * step), so_far);
        other = larger(get(first + (i + 1) * step), other);
      }
      return larger(get(first + (count - 1) * step), larger(so_far, other));
    }

    // Returns the total of the weights.
    [[nodiscard]] TILEGEMM_INLINE Vector exponentiate(Vector reference) const {
      Vector total{};
      for (Index i = 0; i < count; ++i) {
        const Vector weight = Activations<Isa, float>::decay(reference - get(first + i * step));
        put(first + i * step, weight);
        total += weight;
      }
      return total;
    }

    // The result has a lane that is not zero if any product is not finite.
    TILEGEMM_INLINE Flags scale(Vector factor) const {
      Flags faults{};
      for (Index i = 0; i < count; ++i) {
        const Vector product = get(first + i * step) * factor;
        put(first + i * step, product);
        faults |= bits_as<Flags>(product * 0) << 1;
      }
      return faults;
    }
  };

  // While all the keys are hidden, any finite score will do to measure them against.
  TILEGEMM_INLINE static Vector reference_for(Vector largest) {
    return largest == kHidden ? Vector{} : largest;
  }
  TILEGEMM_INLINE static Vector reciprocal_or_zero(Vector total) {
    return total == 0 ? Vector{} : 1 / total;
  }
  TILEGEMM_INLINE static bool is_zero(Flags flags) {
    return fold<Isa, 1>(flags, [](auto x, auto y) { return x | y; })[0] == 0;
  }

  TILEGEMM_INLINE static Run column_of_sums(const SoftmaxState& state, Index query) {
    return {state.sums + query, state.value_size, state.sums_stride};
  }
  TILEGEMM_INLINE static Run row_of_sums(const SoftmaxState& state, Index query) {
    return {state.sums + query * state.sums_stride, ceil_div(state.value_size, kLanes), kLanes};
  }

 public:
  static void weigh_columns(const SoftmaxState& state, Index keys) {
    for (Index query = 0; query < state.queries; query += kLanes) {
      const Run scores{state.scores + query, keys, state.scores_stride};
      const Vector before = get(state.largest + query);
      const Vector largest = scores.largest(before);
      const Vector reference = reference_for(largest);
      const Vector shrinkage = Activations<Isa, float>::decay(reference - before);
      put(state.largest + query, largest);
      put(state.totals + query,
          get(state.totals + query) * shrinkage + scores.exponentiate(reference));
      if (!is_zero(largest != before)) column_of_sums(state, query).scale(shrinkage);
    }
  }

  static void weigh_rows(const SoftmaxState& state, Index keys) {
    for (Index query = 0; query < state.queries; ++query) {
      const Run scores{state.scores + query * state.scores_stride, ceil_div(keys, kLanes), kLanes};
      for (Index key = keys; key < scores.count * kLanes; ++key) scores.first[key] = kHidden;
      const float before = state.largest[query];
      const float largest = largest_lane<Isa>(scores.largest(splat<Vector>(before)));
      const Vector reference = reference_for(splat<Vector>(largest));
      if (largest != before) {
        const Vector shrinkage = Activations<Isa, float>::decay(reference - before);
        row_of_sums(state, query).scale(shrinkage);
        state.totals[query] *= shrinkage[0];
        state.largest[query] = largest;
      }
      state.totals[query] += sum_lanes<Isa>(scores.exponentiate(reference));
    }
  }

  static bool divide_columns(const SoftmaxState& state) {
    Flags faults{};
    for (Index query = 0; query < state.queries; query += kLanes) {
      faults |= column_of_sums(state, query).scale(reciprocal_or_zero(get(state.totals + query)));
    }
    return is_zero(faults);
  }

  static bool divide_rows(const SoftmaxState& state) {
    Flags faults{};
    for (Index query = 0; query < state.queries; ++query) {
      faults |=
          row_of_sums(state, query).scale(reciprocal_or_zero(splat<Vector>(state.totals[query])));
    }
    return is_zero(faults);
  }

  static bool hides_all(const float* mask, Index count, bool has_flags) {
    const float hiding = has_flags ? 0 : kHidden;
    Flags shown{};
    for (Index i = 0; i < count; i += kLanes) shown |= get(mask + i) != hiding;
    return is_zero(shown);
  }

  static void apply_mask(float* scores, const float* mask, Index count, bool has_flags) {
    const float hiding = has_flags ? 0 : kHidden;
    for (Index i = 0; i < count; i += kLanes) {
      const Vector term = get(mask + i);
      const Vector shown = has_flags ? get(scores + i) : get(scores + i) + term;
      put(scores + i, term == hiding ? splat<Vector>(kHidden) : shown);
    }
  }
};

}  // namespace tilegemm::cpu
