// Quantised weights times a single vector: the whole cost of decoding a token. Scaling each block's
// sum, rather than each weight, is what lets the arithmetic keep up with memory.
#pragma once

#include "cpu/kernels/dot_product.hpp"

namespace tilegemm::cpu {

template <class K, class R, int Rows>
void rows_times_vector(const KernelCall& call, Index row) {
  using Vector = K::Vector;
  const Index a_stride = call.a.stride;
  const Index scales_stride = call.a.scales_stride;
  const std::byte* a = call.a.data + row * a_stride;
  const std::byte* scales = call.a.scales + row * scales_stride;
  const std::byte* b = call.b.data;

  const Index ahead = Rows > 1 ? Rows * a_stride : 4 * kKiB;
  Vector sums[Rows] = {};
  for (Index k = call.depth / R::kBlockLength; k > 0; --k) {
    Vector unscaled[Rows];
    unroll<R::kBlockLength / K::kLanes>(TILEGEMM_UNROLLED(v) {
      const auto terms = load<Vector>(b + v * K::kVectorSize);
      unroll<Rows>(TILEGEMM_UNROLLED(r) {
        const Vector values = R::template read<false>(a + r * a_stride + v * R::kVectorSize, 0);
        unscaled[r] = v == 0 ? values * terms : K::multiply_add(values, terms, unscaled[r]);
      });
    });
    unroll<Rows>(TILEGEMM_UNROLLED(r) {
      __builtin_prefetch(a + r * a_stride + ahead);
      sums[r] = K::multiply_add(unscaled[r], K::broadcast(scales + r * scales_stride), sums[r]);
    });
    a += R::kBlockLength / K::kLanes * R::kVectorSize;
    b += R::kBlockLength * K::kLaneSize;
    scales += K::kLaneSize;
  }

  unroll<Rows>(TILEGEMM_UNROLLED(r) {
    float total = sum_lanes<typename K::Isa>(sums[r]);
    if (!__builtin_isfinite(total)) {
      // An unscaled sum can overflow where the true one does not.
      dot_product_tile<K, R, 1, 1>(call, row + r, 0);
      return;
    }
    if (call.addend != nullptr) {
      total += load<float>(call.addend + (row + r) * call.addend_stride);
    }
    store(call.sums + (row + r) * call.sums_stride, total);
  });
}

template <class K, class R>
void block_dot_product(const KernelCall& call) {
  if (call.cols > 1) {
    dot_product<K, R>(call);
    return;
  }
  Index row = 0;
  // A long vector is worth sharing between rows. Short rows stream better one after another.
  const bool shares_vector = call.a.stride >= 2 * kKiB;
  for (; shares_vector && row + 3 <= call.rows; row += 3) rows_times_vector<K, R, 3>(call, row);
  for (; row < call.rows; ++row) rows_times_vector<K, R, 1>(call, row);
}

}  // namespace tilegemm::cpu
