// bfloat16 dot products on Arm. The instruction treats subnormals as zero, and rounds to odd.
#include "cpu/arch/neon.hpp"
#include "cpu/kernels/pairs.hpp"

namespace tilegemm::cpu {
namespace {

struct NeonBf16 : NeonOperations<NeonBf16> {
  template <class V>
  TILEGEMM_INLINE static V dot_bfloat16_pairs(V x, V y, V sum) {
    return vbfdotq_f32(sum, vreinterpretq_bf16_f32(x), vreinterpretq_bf16_f32(y));
  }

  template <int Lane, class V>
  TILEGEMM_INLINE static V dot_bfloat16_pairs_by_lane(V x, V y, V sum) {
    return vbfdotq_laneq_f32(sum, vreinterpretq_bf16_f32(y), vreinterpretq_bf16_f32(x), Lane);
  }
};

constexpr std::array kKernels{kBfloat16Kernel<NeonBf16>};

}  // namespace

extern constinit const KernelSet kNeonBf16Set{kKernels};

}  // namespace tilegemm::cpu
