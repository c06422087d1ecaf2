// The kernels for any 64-bit Arm.
#include "cpu/arch/neon.hpp"

#include "cpu/kernels/plain.hpp"
#include "cpu/vectors/instantiate.hpp"

namespace tilegemm::cpu {
namespace {

struct Neon : NeonOperations<Neon> {};

constexpr auto kKernels = with_plain_kernels<Neon>();

}  // namespace

extern constinit const KernelSet kNeonSet{kKernels, &kVectorFunctions<Neon>};

}  // namespace tilegemm::cpu
