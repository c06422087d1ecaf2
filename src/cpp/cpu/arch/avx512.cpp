// The kernels for AVX-512.
#include "cpu/arch/avx512.hpp"

#include "cpu/kernels/pairs.hpp"
#include "cpu/kernels/plain.hpp"
#include "cpu/vectors/instantiate.hpp"

namespace tilegemm::cpu {
namespace {

struct Avx512 : Avx512Operations<Avx512> {};

constexpr auto kKernels = with_plain_kernels<Avx512>(kInt16Kernel<Avx512>);

}  // namespace

extern constinit const KernelSet kAvx512Set{kKernels, &kVectorFunctions<Avx512>};

}  // namespace tilegemm::cpu
