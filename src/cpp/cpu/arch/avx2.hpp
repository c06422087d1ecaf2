// Traits for AVX2 with FMA and F16C.
#pragma once

#include "cpu/arch/x86.hpp"

namespace tilegemm::cpu {

template <class Isa>
struct Avx2Operations : X86Operations<Isa> {
  static constexpr int kVectorBytes = 32;
  static constexpr int kRegisters = 16;
  static constexpr int kTileRows = 6;
  static constexpr int kTileVectors = 2;

  template <class V>
  TILEGEMM_INLINE static V multiply_add(V x, V y, V sum) {
    if constexpr (kLanesOf<V> == 8) {
      return _mm256_fmadd_ps(x, y, sum);
    } else {
      return _mm256_fmadd_pd(x, y, sum);
    }
  }

  template <class V>
  TILEGEMM_INLINE static __m256i mask_of_first(int count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count * 8 / kLanesOf<V>),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  }

  template <class V>
  TILEGEMM_INLINE static V load_first(const std::byte* from, int count) {
    return bits_as<V>(
        _mm256_maskload_ps(reinterpret_cast<const float*>(from), mask_of_first<V>(count)));
  }

  // In pieces: AMD's cores take dozens of cycles for a masked store.
  template <class V>
  TILEGEMM_INLINE static void store_first(std::byte* to, V vector, int count) {
    const int bytes = count * (kVectorBytes / kLanesOf<V>);
    const auto whole = bits_as<__m256i>(vector);
    __m128i rest = _mm256_castsi256_si128(whole);
    if (bytes >= 16) {
      store(to, rest);
      rest = _mm256_extracti128_si256(whole, 1);
      to += 16;
    }
    if (bytes == kVectorBytes) store(to, rest);
    if ((bytes & 8) != 0) {
      store(to, _mm_cvtsi128_si64(rest));
      rest = _mm_srli_si128(rest, 8);
      to += 8;
    }
    if ((bytes & 4) != 0) store(to, _mm_cvtsi128_si32(rest));
  }

  TILEGEMM_INLINE static __m256 widen_float16(const std::byte* from) {
    return _mm256_cvtph_ps(load<__m128i>(from));
  }

  template <class V>
  TILEGEMM_INLINE static V widen_uint16(const std::byte* from) {
    return bits_as<V>(_mm256_cvtepu16_epi32(load<__m128i>(from)));
  }

  template <class Floats, class Words>
  TILEGEMM_INLINE static Floats widen_low_float16(Words words) {
    const __m256i halves =
        _mm256_shuffle_epi8(bits_as<__m256i>(words), _mm256_set1_epi64x(0x0D0C090805040100));
    return _mm256_cvtph_ps(_mm256_castsi256_si128(_mm256_permute4x64_epi64(halves, 0b1000)));
  }

  template <class Bytes>
  TILEGEMM_INLINE static Bytes look_up_bytes(Bytes table, Bytes places) {
    return bits_as<Bytes>(_mm256_shuffle_epi8(bits_as<__m256i>(table), bits_as<__m256i>(places)));
  }

  // 32 integers, each of which a signed byte holds.
  template <class V>
  TILEGEMM_INLINE static void store_as_bytes(std::byte* to, const V (&integers)[4]) {
    const auto halves = [&](int first) __attribute__((always_inline)) {
      return _mm256_packs_epi32(bits_as<__m256i>(integers[first]),
                                bits_as<__m256i>(integers[first + 1]));
    };
    store(to, _mm256_permutevar8x32_epi32(_mm256_packs_epi16(halves(0), halves(2)),
                                          _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
  }

  TILEGEMM_INLINE static void narrow_to_float16(const std::byte* from, std::byte* to) {
    store(to, _mm256_cvtps_ph(load<__m256>(from), _MM_FROUND_TO_NEAREST_INT));
  }

  // 8-bit operands come here too, widened: the byte form of this instruction saturates.
  template <class V>
  TILEGEMM_INLINE static V dot_int16_pairs(V x, V y, V sum) {
    return sum + bits_as<V>(_mm256_madd_epi16(bits_as<__m256i>(x), bits_as<__m256i>(y)));
  }

  // Each 16-bit lane gains two products of an unsigned and a signed byte, whose sum must fit in it.
  template <class V>
  TILEGEMM_INLINE static V dot_byte_pairs(V unsigned_bytes, V signed_bytes, V sum) {
    const __m256i pairs =
        _mm256_maddubs_epi16(bits_as<__m256i>(unsigned_bytes), bits_as<__m256i>(signed_bytes));
    return bits_as<V>(_mm256_add_epi16(bits_as<__m256i>(sum), pairs));
  }
};

}  // namespace tilegemm::cpu
