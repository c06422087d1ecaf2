// 8-bit dot products on Arm.
#include "cpu/arch/neon.hpp"
#include "cpu/kernels/byte_quads.hpp"
#include "cpu/kernels/integer_weights.hpp"

namespace tilegemm::cpu {
namespace {

struct NeonDot : NeonDotOperations<NeonDot> {};

constexpr std::array kKernels{kByteKernel<NeonDot>,
                              integer_weights_kernel<SignedQuadSums<NeonDot, true>>(),
                              integer_weights_kernel<SignedQuadSums<NeonDot, false>>()};

}  // namespace

extern constinit const KernelSet kNeonDotSet{kKernels};

}  // namespace tilegemm::cpu
