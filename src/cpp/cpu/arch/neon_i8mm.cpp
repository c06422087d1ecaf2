// Arm's product of two 2 by 8 matrices of bytes, which does twice the work of a dot product.
#include "cpu/arch/neon.hpp"
#include "cpu/kernels/byte_squares.hpp"
#include "cpu/kernels/integer_weights.hpp"
#include "cpu/kernels/square_sums.hpp"

namespace tilegemm::cpu {
namespace {

struct NeonI8mm : NeonDotOperations<NeonI8mm> {
  template <class V>
  TILEGEMM_INLINE static V multiply_byte_squares(V rows, V cols, V sums) {
    return bits_as<V>(
        vmmlaq_s32(bits_as<int32x4_t>(sums), bits_as<int8x16_t>(rows), bits_as<int8x16_t>(cols)));
  }
};

constexpr std::array kKernels{ByteSquares<NeonI8mm>::kernel(),
                              integer_weights_kernel<SquareSums<NeonI8mm, true>>(),
                              integer_weights_kernel<SquareSums<NeonI8mm, false>>()};

}  // namespace

extern constinit const KernelSet kNeonI8mmSet{kKernels};

}  // namespace tilegemm::cpu
