// The kernels for AVX2.
#include "cpu/arch/avx2.hpp"

#include "cpu/kernels/integer_weights.hpp"
#include "cpu/kernels/pairs.hpp"
#include "cpu/kernels/plain.hpp"
#include "cpu/vectors/instantiate.hpp"

namespace tilegemm::cpu {
namespace {

struct Avx2 : Avx2Operations<Avx2> {};

constexpr auto kKernels =
    with_plain_kernels<Avx2>(kInt16Kernel<Avx2>, integer_weights_kernel<BytePairSums<Avx2>>(),
                             integer_weights_kernel<Int16PairSums<Avx2>>());

}  // namespace

extern constinit const KernelSet kAvx2Set{kKernels, &kVectorFunctions<Avx2>};

}  // namespace tilegemm::cpu
