// Any CPU: 128-bit vectors, in whatever form the compiler's baseline has them.
#include "cpu/arch/sets.hpp"
#include "cpu/kernels/kernel_set.hpp"

namespace tilegemm::cpu {
namespace {

struct Generic : PortableOperations<Generic> {
  static constexpr int kVectorBytes = 16;
  static constexpr int kRegisters = 16;
  static constexpr int kTileRows = 4;
  static constexpr int kTileVectors = 2;
};

}  // namespace

constinit const KernelSet kGenericSet = base_set<Generic>();

}  // namespace tilegemm::cpu
