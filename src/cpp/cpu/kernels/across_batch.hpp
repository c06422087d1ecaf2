// The loop for batches of tiny matrices: each lane works on another item, so no vector is part
// empty and nothing is summed across one.
#pragma once

#include "cpu/kernels/microkernel.hpp"

namespace tilegemm::cpu {

template <class K>
void across_batch(const AcrossCall& shared) {
  using Vector = K::Vector;
  constexpr int kVectors = AcrossCall::kRunVectors;
  const AcrossCall call = shared;  // Or each store would make the compiler read it again.
  const auto sum_run = [&](const std::byte* a, const std::byte* b,
                           std::byte* to) __attribute__((always_inline)) {
    Vector sums[K::kRealsInSum][kVectors] = {};
    for (Index k = call.k; k > 0; --k, a += call.a.col_stride, b += call.b.row_stride) {
      unroll<kVectors>(TILEGEMM_UNROLLED(v) {
        const auto x = load<Vector>(a + v * K::kVectorSize);
        const auto y = load<Vector>(b + v * K::kVectorSize);
        if constexpr (K::kRealsInSum == 1) {
          sums[0][v] = K::multiply_add(x, y, sums[0][v]);
        } else {
          sums[0][v] = K::multiply_add(K::real_parts(x), y, sums[0][v]);
          sums[1][v] = K::multiply_add(K::imaginary_parts(x), y, sums[1][v]);
        }
      });
    }
    unroll<kVectors>(TILEGEMM_UNROLLED(v) {
      if constexpr (K::kRealsInSum == 2) {
        const typename K::Joiner join(call.conjugates_a, call.conjugates_b);
        sums[0][v] = join(sums[0][v], sums[1][v]);
      }
      store(to + v * K::kVectorSize, sums[0][v]);
    });
  };
  for (Index row = 0; row < call.m; ++row) {
    for (Index col = 0; col < call.n; ++col) {
      const std::byte* a = call.a.at(row, 0).data();
      const std::byte* b = call.b.at(0, col).data();
      std::byte* to = call.sums.at(row, col).data();
      for (Index at = 0; at < call.bytes; at += kVectors * K::kVectorSize) {
        sum_run(a + at, b + at, to + at);
      }
    }
  }
}

}  // namespace tilegemm::cpu
