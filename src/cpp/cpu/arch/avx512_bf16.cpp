// bfloat16 dot products on AVX-512. The instruction treats subnormals as zero.
#include "cpu/arch/avx512.hpp"
#include "cpu/kernels/pairs.hpp"

namespace tilegemm::cpu {
namespace {

struct Avx512Bf16 : Avx512Operations<Avx512Bf16> {
  template <class V>
  TILEGEMM_INLINE static V dot_bfloat16_pairs(V x, V y, V sum) {
#ifdef __clang__
    // Clang 16 crashes on some vectors of bfloat16, so it never gets to see one.
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(x), "v"(y));
    return sum;
#else
    return _mm512_dpbf16_ps(sum, bits_as<__m512bh>(x), bits_as<__m512bh>(y));
#endif
  }
};

constexpr std::array kKernels{kBfloat16Kernel<Avx512Bf16>};

}  // namespace

extern constinit const KernelSet kAvx512Bf16Set{kKernels};

}  // namespace tilegemm::cpu
