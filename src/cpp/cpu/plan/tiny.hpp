// The choice of loop for a product that would be over before the cost model had ranked them.
#pragma once

#include "cpu/kernels/kernel.hpp"

namespace tilegemm::cpu {

struct TinyProduct {
  Index m;
  Index n;
  Index k;
  const Matrix& a;
  const Matrix& b;
  const Matrix& out;
};

inline bool is_lone_tile(const Kernel& kernel, Index m, Index n) {
  return m == 1 && n * reals_in(kernel.sum) <= kernel.vector_lanes;
}

// A longer batch repays planning, which may spread it over lanes and threads.
inline bool is_tiny_batch(const TinyProduct& product, Index items) {
  const double work = as_double(product.m) * as_double(product.n) * as_double(product.k);
  return items == 1 || (items < 16 && work < 2048);
}

// A loop that takes the whole product in one call and as it lies, or null if it is not that simple.
inline const Loop* tiny_loop(const Kernel& kernel, const TinyProduct& product) {
  const auto& [m, n, k, a, b, out] = product;
  const auto is_native = [&](const Matrix& matrix) {
    return matrix.type == kernel.sum && !matrix.swapped;
  };
  constexpr Index kMostElements = 4096;
  if (kernel.strided == nullptr || greater(greater(m, n), k) > kMostElements ||
      greater(m, n) * k > kMostElements || m * n * (k + 8) > 8 * kMostElements || !is_native(a) ||
      !is_native(b) || !is_native(out) || (n > 1 && !out.rows_contiguous())) {
    return nullptr;
  }
  const bool a_has_lines = k <= 1 || a.rows_contiguous();
  if (a_has_lines && n > 1 && b.rows_contiguous()) return kernel.outer.data();
  if (a_has_lines && k >= 6 && b.cols_contiguous() && (n <= 8 || m <= 4)) return kernel.dot.data();
  return m * n * (k + 2) * reals_in(kernel.sum) <= 1024 ? kernel.strided : nullptr;
}

}  // namespace tilegemm::cpu
