// 8-bit dot products on AVX-512.
#include "cpu/arch/avx512.hpp"
#include "cpu/arch/sets.hpp"
#include "cpu/kernels/kernel_set.hpp"

namespace tilegemm::cpu {
namespace {

struct Avx512Vnni : Avx512Operations<Avx512Vnni> {
  template <class V>
  TILEGEMM_INLINE static V dot_byte_quads(V unsigned_bytes, V signed_bytes, V sum) {
    return bits_as<V>(_mm512_dpbusd_epi32(bits_as<__m512i>(sum), bits_as<__m512i>(unsigned_bytes),
                                          bits_as<__m512i>(signed_bytes)));
  }
};

}  // namespace

constinit const KernelSet kAvx512VnniSet = extension_set<Avx512Vnni, Format::I8x4, Format::Q8x4>();

}  // namespace tilegemm::cpu
