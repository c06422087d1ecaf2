// 8-bit dot products for CPUs that have VNNI without AVX-512.
#include "cpu/arch/avx2.hpp"
#include "cpu/arch/sets.hpp"
#include "cpu/kernels/kernel_set.hpp"

namespace tilegemm::cpu {
namespace {

struct Avx2Vnni : Avx2Operations<Avx2Vnni> {
  template <class V>
  TILEGEMM_INLINE static V dot_byte_quads(V unsigned_bytes, V signed_bytes, V sum) {
    return bits_as<V>(_mm256_dpbusd_avx_epi32(
        bits_as<__m256i>(sum), bits_as<__m256i>(unsigned_bytes), bits_as<__m256i>(signed_bytes)));
  }
};

}  // namespace

constinit const KernelSet kAvx2VnniSet = extension_set<Avx2Vnni, Format::I8x4, Format::Q8x4>();

}  // namespace tilegemm::cpu
