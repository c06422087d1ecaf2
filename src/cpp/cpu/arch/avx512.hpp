// Traits for AVX-512 F, BW, DQ and VL.
#pragma once

#include "cpu/arch/x86.hpp"

namespace tilegemm::cpu {

template <class Isa>
struct Avx512Operations : X86Operations<Isa> {
  static constexpr int kVectorBytes = 64;
  static constexpr int kRegisters = 32;
  static constexpr int kTileRows = 6;
  static constexpr int kTileVectors = 4;

  template <class V>
  TILEGEMM_INLINE static V multiply_add(V x, V y, V sum) {
    if constexpr (kLanesOf<V> == 16) {
      return _mm512_fmadd_ps(x, y, sum);
    } else {
      return _mm512_fmadd_pd(x, y, sum);
    }
  }

  template <class V>
  TILEGEMM_INLINE static __mmask16 mask_of_first(int count) {
    return static_cast<__mmask16>((1U << (count * (16 / kLanesOf<V>))) - 1);
  }

  template <class V>
  TILEGEMM_INLINE static V load_first(const std::byte* from, int count) {
    return bits_as<V>(_mm512_maskz_loadu_ps(mask_of_first<V>(count), from));
  }

  template <class V>
  TILEGEMM_INLINE static void store_first(std::byte* to, V vector, int count) {
    _mm512_mask_storeu_ps(to, mask_of_first<V>(count), bits_as<__m512>(vector));
  }

  // The masked forms spare GCC 12 a false warning; a full mask compiles to nothing.
  TILEGEMM_INLINE static __m512 widen_float16(const std::byte* from) {
    return _mm512_maskz_cvtph_ps(0xFFFF, load<__m256i>(from));
  }

  template <class V>
  TILEGEMM_INLINE static V widen_uint16(const std::byte* from) {
    return bits_as<V>(_mm512_maskz_cvtepu16_epi32(0xFFFF, load<__m256i>(from)));
  }

  template <class Floats, class Words>
  TILEGEMM_INLINE static Floats widen_low_float16(Words words) {
    return _mm512_maskz_cvtph_ps(0xFFFF,
                                 _mm512_maskz_cvtepi32_epi16(0xFFFF, bits_as<__m512i>(words)));
  }

  template <class Bytes>
  TILEGEMM_INLINE static Bytes look_up_bytes(Bytes table, Bytes places) {
    return bits_as<Bytes>(_mm512_shuffle_epi8(bits_as<__m512i>(table), bits_as<__m512i>(places)));
  }

  template <class V>
  TILEGEMM_INLINE static void store_as_bytes(std::byte* to, const V (&integers)[2]) {
    unroll<2>(TILEGEMM_UNROLLED(i) {
      store(to + 16 * i, _mm512_maskz_cvtepi32_epi8(0xFFFF, bits_as<__m512i>(integers[i])));
    });
  }

  TILEGEMM_INLINE static void narrow_to_float16(const std::byte* from, std::byte* to) {
    store(to, _mm512_maskz_cvtps_ph(0xFFFF, load<__m512>(from), _MM_FROUND_TO_NEAREST_INT));
  }

  template <class V>
  TILEGEMM_INLINE static V dot_int16_pairs(V x, V y, V sum) {
    return sum + bits_as<V>(_mm512_madd_epi16(bits_as<__m512i>(x), bits_as<__m512i>(y)));
  }
};

template <class Isa>
struct Avx512VnniOperations : Avx512Operations<Isa> {
  template <class V>
  TILEGEMM_INLINE static V dot_byte_quads(V unsigned_bytes, V signed_bytes, V sum) {
    return bits_as<V>(_mm512_dpbusd_epi32(bits_as<__m512i>(sum), bits_as<__m512i>(unsigned_bytes),
                                          bits_as<__m512i>(signed_bytes)));
  }
};

}  // namespace tilegemm::cpu
