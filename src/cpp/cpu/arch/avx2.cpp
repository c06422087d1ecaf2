// The kernels for AVX2.
#include "cpu/arch/avx2.hpp"

#include "cpu/arch/sets.hpp"
#include "cpu/kernels/kernel_set.hpp"

namespace tilegemm::cpu {
namespace {

struct Avx2 : Avx2Operations<Avx2> {};

}  // namespace

constinit const KernelSet kAvx2Set = base_set<Avx2, Format::I16x2, Format::Q8x2>();

}  // namespace tilegemm::cpu
