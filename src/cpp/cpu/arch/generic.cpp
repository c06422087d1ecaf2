// Any CPU: 128-bit vectors, in whatever form the compiler's baseline has them.
#include "cpu/kernels/plain.hpp"
#include "cpu/vectors/instantiate.hpp"

namespace tilegemm::cpu {
namespace {

struct Generic : PortableOperations<Generic> {
  static constexpr int kVectorBytes = 16;
  static constexpr int kRegisters = 16;
  static constexpr int kTileRows = 4;
  static constexpr int kTileVectors = 2;
};

constexpr auto kKernels = with_plain_kernels<Generic>();

}  // namespace

extern constinit const KernelSet kGenericSet{kKernels, &kVectorFunctions<Generic>};

}  // namespace tilegemm::cpu
