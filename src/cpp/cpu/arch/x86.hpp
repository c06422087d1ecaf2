// What the traits for AVX2 and AVX-512 share.
#pragma once

#include <immintrin.h>

#include "cpu/vectors/vector.hpp"

namespace tilegemm::cpu {

template <class Isa>
struct X86Operations {
  static constexpr bool kFusesMultiplyAdd = true;
  static constexpr bool kConvertsFloat16 = true;
  static constexpr bool kMultipliesByLane = false;
  static constexpr bool kDotsSignedBytes = false;

  // A vector of 32 bytes, from two places.
  template <class V>
  TILEGEMM_INLINE static V load_halves(const std::byte* low, const std::byte* high) {
    return bits_as<V>(_mm256_set_m128i(load<__m128i>(high), load<__m128i>(low)));
  }

  template <int Byte, class Words>
  TILEGEMM_INLINE static Words byte_on_top(Words words) {
    if constexpr (Byte == 0 || Byte == 3) {
      return PortableOperations<Isa>::template byte_on_top<Byte>(words);
    } else {
      // One look-up does both the shift and the mask: a place from 128 up gives zero.
      constexpr Words kPlaces = []<int... I>(std::integer_sequence<int, I...>) {
        return Words{((I % 4 * 4U + Byte) << 24 | 0x808080)...};
      }(std::make_integer_sequence<int, kLanesOf<Words>>{});
      return Isa::look_up_bytes(words, kPlaces);
    }
  }
};

}  // namespace tilegemm::cpu
