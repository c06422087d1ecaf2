// Q8_0 weights times a single vector: the whole cost of decoding a token. Scaling each block's sum,
// rather than each weight, is what lets the arithmetic keep up with memory.
#pragma once

#include "cpu/kernels/dot_product.hpp"

namespace tilegemm::cpu {

template <class K, int Rows>
void q8_rows_times_vector(const Block& block, Index row) {
  using Vector = K::Vector;
  using A = Reading<K, Reader::Q8>;
  const Index a_stride = block.a_stride;
  const Index scales_stride = block.a_scales_stride;
  const std::byte* a = block.a + row * a_stride;
  const std::byte* scales = block.a_scales + row * scales_stride;
  const std::byte* b = block.b;

  const Index ahead = Rows > 1 ? Rows * a_stride : 4 * kKiB;
  Vector sums[Rows] = {};
  for (Index k = block.depth / kScaleBlock; k > 0; --k) {
    Vector unscaled[Rows];
    unroll<kScaleBlock / K::kLanes>(TILEGEMM_UNROLLED(v) {
      const auto terms = load<Vector>(b + v * K::kVectorSize);
      unroll<Rows>(TILEGEMM_UNROLLED(r) {
        const Vector values = A::template read<false>(a + r * a_stride + v * K::kLanes, 0);
        unscaled[r] = v == 0 ? values * terms : K::multiply_add(values, terms, unscaled[r]);
      });
    });
    unroll<Rows>(TILEGEMM_UNROLLED(r) {
      __builtin_prefetch(a + r * a_stride + ahead);
      sums[r] = K::multiply_add(unscaled[r], K::broadcast(scales + r * scales_stride), sums[r]);
    });
    a += kScaleBlock;
    b += kScaleBlock * K::kLaneSize;
    scales += K::kLaneSize;
  }

  unroll<Rows>(TILEGEMM_UNROLLED(r) {
    float total = sum_lanes<typename K::Isa>(sums[r]);
    if (!__builtin_isfinite(total)) {
      // An unscaled sum can overflow where the true one does not.
      dot_product_tile<K, Reader::Q8, 1, 1>(block, row + r, 0);
      return;
    }
    if (block.addend != nullptr) {
      total += load<float>(block.addend + (row + r) * block.addend_stride);
    }
    store(block.sums + (row + r) * block.sums_stride, total);
  });
}

template <class K>
void q8_dot_product(const Block& block) {
  if (block.cols > 1) {
    dot_product<K, Reader::Q8>(block);
    return;
  }
  Index row = 0;
  // A long vector is worth sharing between rows. Short rows stream better one after another.
  const bool shares_vector = block.a_stride >= 2 * kKiB;
  for (; shares_vector && row + 3 <= block.rows; row += 3) q8_rows_times_vector<K, 3>(block, row);
  for (; row < block.rows; ++row) q8_rows_times_vector<K, 1>(block, row);
}

}  // namespace tilegemm::cpu
