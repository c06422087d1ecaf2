// Traits for 64-bit Arm.
#pragma once

#include <arm_neon.h>

#include "cpu/vectors/vector.hpp"

namespace tilegemm::cpu {

template <class Isa>
struct NeonOperations : PortableOperations<Isa> {
  static constexpr int kVectorBytes = 16;
  static constexpr int kRegisters = 32;
  // Each row of the tile also holds a vector of `a`.
  static constexpr int kTileRows = 5;
  static constexpr int kTileVectors = 4;
  static constexpr bool kFusesMultiplyAdd = true;
  static constexpr bool kConvertsFloat16 = true;
  static constexpr bool kMultipliesByLane = true;

  template <class V>
  TILEGEMM_INLINE static V multiply_add(V x, V y, V sum) {
    if constexpr (kLanesOf<V> == 4) {
      return vfmaq_f32(sum, x, y);
    } else {
      return vfmaq_f64(sum, x, y);
    }
  }

  template <int Lane, class V>
  TILEGEMM_INLINE static V multiply_add_lane(V x, V y, V sum) {
    if constexpr (kLanesOf<V> == 4) {
      return vfmaq_laneq_f32(sum, y, x, Lane);
    } else {
      return vfmaq_laneq_f64(sum, y, x, Lane);
    }
  }

  // 32 integers, each of which a signed byte holds.
  template <class V>
  TILEGEMM_INLINE static void store_as_bytes(std::byte* to, const V (&integers)[8]) {
    const auto halves = [&](int first) __attribute__((always_inline)) {
      return bits_as<int8x16_t>(
          vuzp1q_s16(bits_as<int16x8_t>(integers[first]), bits_as<int16x8_t>(integers[first + 1])));
    };
    store(to, vuzp1q_s8(halves(0), halves(2)));
    store(to + 16, vuzp1q_s8(halves(4), halves(6)));
  }

  TILEGEMM_INLINE static float32x4_t widen_float16(const std::byte* from) {
    return vcvt_f32_f16(load<float16x4_t>(from));
  }

  template <class V>
  TILEGEMM_INLINE static V widen_uint16(const std::byte* from) {
    return bits_as<V>(vmovl_u16(load<uint16x4_t>(from)));
  }

  template <class Floats, class Words>
  TILEGEMM_INLINE static Floats widen_low_float16(Words words) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vmovn_u32(bits_as<uint32x4_t>(words))));
  }

  template <class Bytes>
  TILEGEMM_INLINE static Bytes look_up_bytes(Bytes table, Bytes places) {
    return bits_as<Bytes>(vqtbl1q_u8(bits_as<uint8x16_t>(table), bits_as<uint8x16_t>(places)));
  }

  TILEGEMM_INLINE static void narrow_to_float16(const std::byte* from, std::byte* to) {
    store(to, vcvt_f16_f32(load<float32x4_t>(from)));
  }
};

#ifdef __ARM_FEATURE_DOTPROD
template <class Isa>
struct NeonDotOperations : NeonOperations<Isa> {
  static constexpr bool kDotsSignedBytes = true;

  template <class V>
  TILEGEMM_INLINE static V dot_byte_quads(V x, V y, V sum) {
    return bits_as<V>(
        vdotq_s32(bits_as<int32x4_t>(sum), bits_as<int8x16_t>(x), bits_as<int8x16_t>(y)));
  }

  template <int Lane, class V>
  TILEGEMM_INLINE static V dot_byte_quads_by_lane(V x, V y, V sum) {
    return bits_as<V>(vdotq_laneq_s32(bits_as<int32x4_t>(sum), bits_as<int8x16_t>(y),
                                      bits_as<int8x16_t>(x), Lane));
  }
};
#endif

}  // namespace tilegemm::cpu
