// Vectors of any width, and the traits that an instruction set starts from.
//
// Everything that arch/ compiles is a template over an instruction set, even where it does not use
// it: the linker would otherwise merge copies compiled for different CPUs.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "core/index.hpp"

namespace tilegemm::cpu {

template <class T, int Bytes>
struct VectorType {
  using type [[gnu::vector_size(Bytes)]] = T;
};

template <class T, int Bytes>
using VectorOf = VectorType<T, Bytes>::type;

template <class V>
using LaneOf = std::remove_cvref_t<decltype(std::declval<V>()[0])>;

template <class V>
inline constexpr int kLanesOf = sizeof(V) / sizeof(LaneOf<V>);

template <class T>
TILEGEMM_INLINE T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
TILEGEMM_INLINE void store(std::byte* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

template <class To, class From>
TILEGEMM_INLINE To bits_as(From value) {
  return __builtin_bit_cast(To, value);
}

// Subtracting zero keeps every value, -0 too, so the compiler emits only the broadcast.
template <class V>
TILEGEMM_INLINE V splat(LaneOf<V> value) {
  return value - V{};
}

// Hides from the compiler how a vector was made, so that it cannot regroup the arithmetic.
template <class V>
TILEGEMM_INLINE V opaque(V vector) {
#ifdef __x86_64__
  asm volatile("" : "+v"(vector));
#elif defined(__aarch64__)
  asm volatile("" : "+w"(vector));
#endif
  return vector;
}

template <class Indices>
struct Unroller;

template <int... I>
struct Unroller<std::integer_sequence<int, I...>> {
  template <class Body>
  TILEGEMM_INLINE constexpr void operator()(const Body& body) const {
    (body(std::integral_constant<int, I>{}), ...);
  }
};

// `unroll<Count>(body)` calls `body` with 0 ... Count - 1 as constants, so that arrays of vectors
// stay in registers. A function would need a second level, and GCC copies the body at each level.
template <int Count>
inline constexpr Unroller<std::make_integer_sequence<int, Count>> unroll{};

#define TILEGEMM_UNROLLED(index) [&](auto index) __attribute__((always_inline))

// Combines the two halves of the vector until it has only `Lanes` lanes.
template <class Isa, int Lanes, class V, class Combine>
TILEGEMM_INLINE auto fold(V vector, const Combine& combine) {
  if constexpr (kLanesOf<V> == Lanes) {
    return vector;
  } else {
    using Half = VectorOf<LaneOf<V>, sizeof(V) / 2>;
    const Half combined = [&]<int... I>(std::integer_sequence<int, I...>) {
      return combine(Half{vector[I]...}, Half{vector[I + kLanesOf<Half>]...});
    }(std::make_integer_sequence<int, kLanesOf<Half>>{});
    return fold<Isa, Lanes>(combined, combine);
  }
}

template <class Isa, int Lanes, class V>
TILEGEMM_INLINE auto fold(V vector) {
  return fold<Isa, Lanes>(vector, [](auto x, auto y) { return x + y; });
}

template <class Isa, class V>
TILEGEMM_INLINE LaneOf<V> sum_lanes(V vector) {
  return fold<Isa, 1>(vector)[0];
}

template <class Isa, class V>
TILEGEMM_INLINE LaneOf<V> largest_lane(V vector) {
  return fold<Isa, 1>(vector, [](auto x, auto y) { return x > y ? x : y; })[0];
}

// The given lanes, where those of y are numbered on from those of x.
template <class Isa, int... Lanes, class V>
TILEGEMM_INLINE V shuffle(V x, V y) {
#ifdef __clang__
  return __builtin_shufflevector(x, y, Lanes...);
#else
  return __builtin_shuffle(x, y, decltype(x < y){Lanes...});
#endif
}

// Alternates the lanes of x and y, starting from lane `First`. With a `Span`, it does so in each
// run of that many lanes.
template <class Isa, int First, int Span = 64, class V>
TILEGEMM_INLINE V zip(V x, V y) {
  return [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
    return shuffle<Isa, (I / Span * Span + First + I % Span / 2 + I % 2 * kLanesOf<V>)...>(x, y);
  }(std::make_integer_sequence<int, kLanesOf<V>>{});
}

// Lane i of the result is what `sum_lanes` gives for vectors[i], to the bit, at a third of the
// cost.
template <class Isa, int Count, int First = 0, int Step = 1, class V>
TILEGEMM_INLINE auto sum_lanes_of_each(const V* vectors) {
  V merged = vectors[First < Count ? First : 0];
  if constexpr (Step < Count) {
    const V even = sum_lanes_of_each<Isa, Count, First, 2 * Step>(vectors);
    const V odd = sum_lanes_of_each<Isa, Count, First + Step, 2 * Step>(vectors);
    merged = zip<Isa, 0>(even, odd) + zip<Isa, kLanesOf<V> / 2>(even, odd);
  }
  return fold<Isa, Step == 1 ? std::bit_ceil(unsigned{Count}) : kLanesOf<V>>(merged);
}

// Plain C++ for every operation. An instruction set derives from this and replaces what it has an
// instruction for.
template <class Isa>
struct PortableOperations {
  static constexpr bool kFusesMultiplyAdd = false;
  static constexpr bool kConvertsFloat16 = false;
  static constexpr bool kMultipliesByLane = false;

  template <class V>
  TILEGEMM_INLINE static V multiply_add(V x, V y, V sum) {
    return x * y + sum;
  }

  // Reads one uint16_t for each 32-bit lane.
  template <class V>
  TILEGEMM_INLINE static V widen_uint16(const std::byte* from) {
    return __builtin_convertvector(load<VectorOf<std::uint16_t, sizeof(V) / 2>>(from), V);
  }

  // The float16 in the low half of each word.
  template <class Floats, class Words>
  TILEGEMM_INLINE static Floats widen_low_float16(Words words) {
    using Integers = VectorOf<std::int32_t, sizeof(Words)>;
    constexpr std::int32_t kExponentGap = (127 - 15) << 23;
    const auto magnitude = bits_as<Integers>(words & 0x7FFF);
    const Integers normal =
        (magnitude << 13) + kExponentGap + ((magnitude >= 0x7C00) & kExponentGap);
    const Floats subnormal = __builtin_convertvector(magnitude, Floats) * 0x1p-24F;
    const Integers bits = magnitude < 0x0400 ? bits_as<Integers>(subnormal) : normal;
    return bits_as<Floats>(bits_as<Words>(bits) | (words & 0x8000) << 16);
  }

  // One byte of each word moves to its top, with zeros below.
  template <int Byte, class Words>
  TILEGEMM_INLINE static Words byte_on_top(Words words) {
    return Byte == 0 ? words << 24 : words << (24 - 8 * Byte) & 0xFF000000;
  }

  // `table` has 16 entries, repeated to fill the vector.
  template <class Bytes>
  TILEGEMM_INLINE static Bytes look_up_bytes(Bytes table, Bytes places) {
    for (int i = 0; i < kLanesOf<Bytes>; ++i) places[i] = table[places[i]];
    return places;
  }

  // The lanes past `count` are zero, and their memory is not touched.
  template <class V>
  TILEGEMM_INLINE static V load_first(const std::byte* from, int count) {
    V vector{};
    for (int lane = 0; lane < kLanesOf<V>; ++lane) {
      if (lane < count) vector[lane] = load<LaneOf<V>>(from + lane * sizeof(LaneOf<V>));
    }
    return vector;
  }

  template <class V>
  TILEGEMM_INLINE static void store_first(std::byte* to, V vector, int count) {
    for (int lane = 0; lane < kLanesOf<V>; ++lane) {
      if (lane < count) store<LaneOf<V>>(to + lane * sizeof(LaneOf<V>), vector[lane]);
    }
  }
};

}  // namespace tilegemm::cpu
