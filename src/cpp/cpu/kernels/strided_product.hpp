// The loop without vectors. It reads any strides where they lie, which beats gathering an operand
// whose elements are each used only once or twice.
#pragma once

#include "cpu/kernels/microkernel.hpp"

namespace tilegemm::cpu {

template <class K>
class StridedProduct {
  using Lane = K::Lane;
  static constexpr int kReals = K::kRealsInSum;

 public:
  // Several lines of one operand meet each line of the other, so that their sums overlap in time.
  struct Side {
    Operand lines;
    Index count;
    Index sums_stride;
    Index addend_stride;
    bool conjugates;
  };

  TILEGEMM_INLINE static void run(const KernelCall& call, const Side& many, const Side& few) {
    constexpr int kLines = 4 / kReals;
    Index line = 0;
    for (; line + kLines <= many.count; line += kLines) sum_lines<kLines>(call, many, few, line);
    for (; line < many.count; ++line) sum_lines<1>(call, many, few, line);
  }

 private:
  TILEGEMM_INLINE static Lane multiply_add(Lane x, Lane y, Lane sum) {
    if constexpr (std::is_integral_v<Lane> || !K::Isa::kFusesMultiplyAdd) {
      return x * y + sum;
    } else if constexpr (sizeof(Lane) == 4) {
      return __builtin_fmaf(x, y, sum);
    } else {
      return __builtin_fma(x, y, sum);
    }
  }

  template <int Lines>
  TILEGEMM_INLINE static void sum_lines(const KernelCall& call, const Side& many, const Side& few,
                                        Index first) {
    for (Index other = 0; other < few.count; ++other) {
      const std::byte* x = many.lines.data + first * many.lines.stride;
      const std::byte* y = few.lines.data + other * few.lines.stride;
      Lane sums[Lines][kReals][kReals] = {};
      for (Index k = call.depth; k > 0; --k) {
        unroll<Lines * kReals * kReals>(TILEGEMM_UNROLLED(i) {
          constexpr int kLine = i / kReals / kReals;
          Lane& sum = sums[kLine][i / kReals % kReals][i % kReals];
          sum = multiply_add(
              load<Lane>(x + kLine * many.lines.stride + i / kReals % kReals * K::kLaneSize),
              load<Lane>(y + i % kReals * K::kLaneSize), sum);
        });
        x += many.lines.panel_stride;
        y += few.lines.panel_stride;
      }
      unroll<Lines>(TILEGEMM_UNROLLED(i) { finish(call, many, few, first + i, other, sums[i]); });
    }
  }

  TILEGEMM_INLINE static void finish(const KernelCall& call, const Side& many, const Side& few,
                                     Index line, Index other, const Lane (&sums)[kReals][kReals]) {
    Lane total[kReals]{sums[0][0]};
    if constexpr (kReals == 2) {
      const Lane of_many = many.conjugates ? -1 : 1;
      const Lane of_few = few.conjugates ? -1 : 1;
      total[0] -= of_many * of_few * sums[1][1];
      total[1] = of_few * sums[0][1] + of_many * sums[1][0];
    }
    unroll<kReals>(TILEGEMM_UNROLLED(part) {
      if (call.addend != nullptr) {
        total[part] += load<Lane>(call.addend + line * many.addend_stride +
                                  other * few.addend_stride + part * K::kLaneSize);
      }
      store(call.sums + line * many.sums_stride + other * few.sums_stride + part * K::kLaneSize,
            total[part]);
    });
  }
};

template <class K>
void strided_product(const KernelCall& shared) {
  using Side = StridedProduct<K>::Side;
  constexpr Index kSize = K::kRealsInSum * K::kLaneSize;
  // A copy, or each store would make the compiler read the call again.
  const KernelCall call{.depth = shared.depth, .addend = shared.addend, .sums = shared.sums};
  const Side a{shared.a, shared.rows, shared.sums_stride, shared.addend_stride,
               shared.conjugates_a};
  const Side b{shared.b, shared.cols / K::kRealsInSum, kSize, kSize, shared.conjugates_b};
  const Side many = a.count >= b.count ? a : b;
  const Side few = a.count >= b.count ? b : a;
  StridedProduct<K>::run(call, many, few);
}

}  // namespace tilegemm::cpu
