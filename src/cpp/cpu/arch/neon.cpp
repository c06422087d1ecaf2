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

  template <class V, class Narrow>
  TILEGEMM_INLINE static V widen_integers(const std::byte* from) {
    if constexpr (sizeof(Narrow) == 1) {
      return bits_as<V>(vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(load<std::uint32_t>(from))))));
    } else {
      return bits_as<V>(vmovl_u16(load<uint16x4_t>(from)));
    }
  }

  TILEGEMM_INLINE static void narrow_to_float16(const std::byte* from, std::byte* to) {
    store(to, vcvt_f16_f32(load<float32x4_t>(from)));
  }
};

constexpr auto kKernels = with_plain_kernels<Neon>();

}  // namespace

extern constinit const KernelSet kNeonSet{kKernels, &kVectorFunctions<Neon>};

}  // namespace tilegemm::cpu
