// 8-bit dot products on AVX-512.
#include "cpu/arch/avx512.hpp"
#include "cpu/kernels/byte_quads.hpp"
#include "cpu/kernels/integer_weights.hpp"

namespace tilegemm::cpu {
namespace {

struct Avx512Vnni : Avx512VnniOperations<Avx512Vnni> {};

constexpr std::array kKernels{kByteKernel<Avx512Vnni>,
                              integer_weights_kernel<QuadSums<Avx512Vnni>>()};

}  // namespace

extern constinit const KernelSet kAvx512VnniSet{kKernels};

}  // namespace tilegemm::cpu
