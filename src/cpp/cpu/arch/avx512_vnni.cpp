// 8-bit dot products on AVX-512.
#include "cpu/arch/avx512.hpp"
#include "cpu/kernels/rounded_activations.hpp"

namespace tilegemm::cpu {
namespace {

struct Avx512Vnni : Avx512VnniOperations<Avx512Vnni> {};

constexpr std::array kKernels{kByteKernel<Avx512Vnni>, kRoundedKernel<ByteQuads<Avx512Vnni>>};

}  // namespace

extern constinit const KernelSet kAvx512VnniSet{kKernels};

}  // namespace tilegemm::cpu
