// The kernels for AVX-512.
#include "cpu/arch/avx512.hpp"

#include "cpu/arch/sets.hpp"
#include "cpu/kernels/kernel_set.hpp"

namespace tilegemm::cpu {
namespace {

struct Avx512 : Avx512Operations<Avx512> {};

}  // namespace

constinit const KernelSet kAvx512Set = base_set<Avx512, Format::I16x2>();

}  // namespace tilegemm::cpu
