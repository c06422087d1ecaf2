// The kernels for AVX2.
#include "cpu/arch/avx2.hpp"

#include "cpu/kernels/plain.hpp"
#include "cpu/kernels/rounded_activations.hpp"
#include "cpu/vectors/instantiate.hpp"

namespace tilegemm::cpu {
namespace {

struct Avx2 : Avx2Operations<Avx2> {};

constexpr auto kKernels =
    with_plain_kernels<Avx2>(kInt16Kernel<Avx2>, kRoundedKernel<Int16Pairs<Avx2>>);

}  // namespace

extern constinit const KernelSet kAvx2Set{kKernels, &kVectorFunctions<Avx2>};

}  // namespace tilegemm::cpu
