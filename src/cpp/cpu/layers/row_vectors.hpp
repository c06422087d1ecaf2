// The arithmetic of norms and RoPE, on one row.
#pragma once

#include <limits>

#include "cpu/layers/functions.hpp"
#include "cpu/vectors/vector.hpp"

namespace tilegemm::cpu {

template <class Isa>
class RowArithmetic {
  using Vector = VectorOf<float, Isa::kVectorBytes>;
  using Integers = VectorOf<std::int32_t, Isa::kVectorBytes>;
  using Words = VectorOf<std::uint32_t, Isa::kVectorBytes>;
  static constexpr Index kLanes = kLanesOf<Vector>;

  // One vector's place in each of several lists. The last of a row may not be `Whole`.
  template <bool Whole>
  struct Place {
    Index offset;
    int lanes;

    [[nodiscard]] TILEGEMM_INLINE Vector get(const std::byte* list) const {
      if constexpr (Whole) return load<Vector>(list + offset);
      return Isa::template load_first<Vector>(list + offset, lanes);
    }
    TILEGEMM_INLINE void put(std::byte* list, Vector vector) const {
      Whole ? store(list + offset, vector) : Isa::store_first(list + offset, vector, lanes);
    }
    // Clears the lanes that are past the end.
    [[nodiscard]] TILEGEMM_INLINE Vector within(Vector vector) const {
      if constexpr (Whole) return vector;
      Integers numbers;
      unroll<kLanes>(TILEGEMM_UNROLLED(lane) { numbers[lane()] = lane; });
      return numbers < lanes ? vector : Vector{};
    }
  };

  // Calls `body(place, way)` for the elements from `first` to `end`. Neighbours have different
  // ways, so that their sums need not wait for each other.
  static constexpr int kWays = 4;
  template <class Body>
  TILEGEMM_INLINE static void for_vectors(Index first, Index end, const Body& body) {
    for (; first + kWays * kLanes <= end; first += kWays * kLanes) {
      unroll<kWays>(
          TILEGEMM_UNROLLED(way) { body(Place<true>{4 * (first + way * kLanes), 0}, way); });
    }
    for (; first + kLanes <= end; first += kLanes) body(Place<true>{4 * first, 0}, 0);
    if (first < end) body(Place<false>{4 * first, static_cast<int>(end - first)}, 1);
  }

  struct Moments {
    double mean;
    double mean_square;
  };

  // Those of `change(x)`, for each x of the row. One that the caller ignores costs nothing.
  template <class Change>
  TILEGEMM_INLINE static Moments moments_of(const RowCall& row, const Change& change) {
    constexpr Index kChunk = 4096;  // Longer sums would drift in float32.
    Moments totals{};
    for (Index first = 0; first < row.length; first += kChunk) {
      Vector sums[kWays] = {};
      Vector squares[kWays] = {};
      for_vectors(first, lesser(first + kChunk, row.length),
                  [&](auto place, int way) __attribute__((always_inline)) {
                    const Vector x = place.within(change(place.get(row.from)));
                    sums[way] += x;
                    squares[way] = Isa::multiply_add(x, x, squares[way]);
                  });
      totals.mean += sum_lanes<Isa>((sums[0] + sums[1]) + (sums[2] + sums[3]));
      totals.mean_square += sum_lanes<Isa>((squares[0] + squares[1]) + (squares[2] + squares[3]));
    }
    const double share = 1 / static_cast<double>(row.length);
    return {totals.mean * share, totals.mean_square * share};
  }

  static constexpr float kLift = 0x1p80F;
  static constexpr double kLargest = std::numeric_limits<float>::max();

  TILEGEMM_INLINE static float mean_of(const RowCall& row) {
    const double mean = moments_of(row, [](Vector x) { return x; }).mean;
    if (__builtin_fabs(mean) <= kLargest) return static_cast<float>(mean);
    const double lowered = moments_of(row, [](Vector x) { return x * (1 / kLift); }).mean;
    return static_cast<float>(lowered * kLift);
  }

  // `deviation(x)` is how far x is from a guess at the mean, in the unit of `moments` and
  // `epsilon`.
  template <bool Centres, class Deviation>
  TILEGEMM_INLINE static void write_normalised(const RowCall row, Moments moments, double epsilon,
                                               const Deviation& deviation) {
    const double rest = Centres ? moments.mean : 0;
    const double variance = moments.mean_square - rest * rest;
    const auto factor =
        static_cast<float>(1 / __builtin_sqrt((variance < 0 ? 0 : variance) + epsilon));
    const auto shift = static_cast<float>(rest);
    for_vectors(0, row.length, [&](auto place, int) __attribute__((always_inline)) {
      Vector y = deviation(place.get(row.from));
      y = (Centres ? y - shift : y) * factor;
      if (row.factors != nullptr) y *= place.get(row.factors);
      if (Centres && row.terms != nullptr) y += place.get(row.terms);
      place.put(row.to, y);
    });
  }

  // The factor that brings the squares into float32's range.
  TILEGEMM_INLINE static float unit_for(Moments moments, float epsilon) {
    if (moments.mean_square > kLargest) return 1 / kLift;
    return moments.mean_square + epsilon < 1 / kLift ? kLift : 1;
  }

  // For a row that is huge, tiny, or far from zero.
  template <bool Centres>
  [[gnu::noinline]] static void normalise_with_care(const RowCall& row, float epsilon) {
    const float mean = Centres ? mean_of(row) : 0;
    float unit = 1;
    // Huge values are scaled before the subtraction, and tiny ones after it, lest either overflow.
    float before = 1;
    const auto deviation = [&](Vector x) { return (x * before - mean * before) * (unit / before); };
    Moments moments = moments_of(row, deviation);
    if (unit = unit_for(moments, epsilon); unit != 1) {
      before = unit < 1 ? unit : 1;
      moments = moments_of(row, deviation);
    }
    write_normalised<Centres>(row, moments, double{epsilon} * unit * unit, deviation);
  }

  template <bool Centres>
  static void normalise(const RowCall& row, float epsilon) {
    const auto itself = [](Vector x) { return x; };
    const Moments moments = moments_of(row, itself);
    // Zero will do for the mean if taking the rest away cancels at most one bit of the variance.
    const bool is_near_zero = !Centres || 2 * moments.mean * moments.mean <= moments.mean_square;
    if (is_near_zero && unit_for(moments, epsilon) == 1) {
      write_normalised<Centres>(row, moments, epsilon, itself);
    } else {
      normalise_with_care<Centres>(row, epsilon);
    }
  }

  // The Taylor series of the sine over r, for `First` 1, or of the cosine, for 0.
  template <int First>
  TILEGEMM_INLINE static Vector series(Vector square) {
    auto sum = splat<Vector>(1);
    unroll<4>(TILEGEMM_UNROLLED(i) {
      constexpr int kPower = First + 2 * (4 - i);
      sum = Isa::multiply_add(sum, square * (-1.0F / (kPower * (kPower - 1))), splat<Vector>(1));
    });
    return sum;
  }

 public:
  static void normalise(const RowCall& row, bool centres, float epsilon) {
    centres ? normalise<true>(row, epsilon) : normalise<false>(row, epsilon);
  }

  static void sines_and_cosines(std::byte* sines, std::byte* cosines, Index count) {
    for_vectors(0, count, [&](auto place, int) __attribute__((always_inline)) {
      const auto angle = bits_as<Words>(place.get(sines));
      const Words quarters = (angle + (1U << 29)) >> 30;
      const Vector rest =
          __builtin_convertvector(bits_as<Integers>(angle - (quarters << 30)), Vector) *
          static_cast<float>(0x1p-32 / kTurnsInARadian);
      const Vector sine = rest * series<1>(rest * rest);
      const Vector cosine = series<0>(rest * rest);
      const auto signed_by = [](Vector x, Words turned) {
        return bits_as<Vector>(bits_as<Words>(x) ^ (turned >> 1 << 31));
      };
      place.put(sines, signed_by((quarters & 1) == 0 ? sine : cosine, quarters));
      place.put(cosines, signed_by((quarters & 1) == 0 ? cosine : sine, quarters + 1));
    });
  }

  static void rotate(const RowCall& call, bool is_interleaved) {
    const RowCall row = call;
    if (is_interleaved) {
      for_vectors(0, row.length, [&](auto place, int) __attribute__((always_inline)) {
        const Vector x = place.get(row.from);
        const Vector others = [&]<int... I>(std::integer_sequence<int, I...>) {
          return shuffle<Isa, (I ^ 1)...>(x, x);
        }(std::make_integer_sequence<int, kLanes>{});
        place.put(row.to, x * place.get(row.factors) + others * place.get(row.terms));
      });
      return;
    }
    // The two halves have the same cosines and opposite sines, so the lists stop at the first.
    const Index half_bytes = row.length / 2 * 4;
    for_vectors(0, row.length / 2, [&](auto place, int) __attribute__((always_inline)) {
      const Vector x = place.get(row.from);
      const Vector y = place.get(row.from + half_bytes);
      const Vector cosine = place.get(row.factors);
      const Vector sine = place.get(row.terms);
      place.put(row.to, x * cosine + y * sine);
      place.put(row.to + half_bytes, y * cosine - x * sine);
    });
  }
};

}  // namespace tilegemm::cpu
