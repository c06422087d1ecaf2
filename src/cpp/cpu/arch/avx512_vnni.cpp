// 8-bit dot products on AVX-512.
#include "cpu/arch/avx512.hpp"
#include "cpu/arch/sets.hpp"
#include "cpu/kernels/kernel_set.hpp"

namespace tilegemm::cpu {
namespace {

struct Avx512Vnni : Avx512VnniOperations<Avx512Vnni> {};

}  // namespace

constinit const KernelSet kAvx512VnniSet = extension_set<Avx512Vnni, Format::I8x4, Format::Q8x4>();

}  // namespace tilegemm::cpu
