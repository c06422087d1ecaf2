// 8-bit dot products for CPUs that have VNNI without AVX-512.
#include "cpu/arch/avx2.hpp"
#include "cpu/kernels/byte_quads.hpp"
#include "cpu/kernels/integer_weights.hpp"

namespace tilegemm::cpu {
namespace {

struct Avx2Vnni : Avx2Operations<Avx2Vnni> {
  template <class V>
  TILEGEMM_INLINE static V dot_byte_quads(V unsigned_bytes, V signed_bytes, V sum) {
    return bits_as<V>(_mm256_dpbusd_avx_epi32(
        bits_as<__m256i>(sum), bits_as<__m256i>(unsigned_bytes), bits_as<__m256i>(signed_bytes)));
  }
};

constexpr std::array kKernels{kByteKernel<Avx2Vnni>, integer_weights_kernel<QuadSums<Avx2Vnni>>()};

}  // namespace

extern constinit const KernelSet kAvx2VnniSet{kKernels};

}  // namespace tilegemm::cpu
