// Traits and kernels for 64-bit Arm.
#include <arm_neon.h>

#include "cpu/kernels/plain.hpp"
#include "cpu/vectors/instantiate.hpp"

namespace tilegemm::cpu {
namespace {

struct Neon : PortableOperations<Neon> {
  static constexpr int kVectorBytes = 16;
  static constexpr int kRegisters = 32;
  static constexpr int kTileRows = 6;
  static constexpr int kTileVectors = 4;
  static constexpr bool kFusesMultiplyAdd = true;
  static constexpr bool kConvertsFloat16 = true;

  template <class V>
  TILEGEMM_INLINE static V multiply_add(V x, V y, V sum) {
    if constexpr (kLanesOf<V> == 4) {
      return vfmaq_f32(sum, x, y);
    } else {
      return vfmaq_f64(sum, x, y);
    }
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

constexpr auto kKernels = with_plain_kernels<Neon>();

}  // namespace

extern constinit const KernelSet kNeonSet{kKernels, &kVectorFunctions<Neon>};

}  // namespace tilegemm::cpu
