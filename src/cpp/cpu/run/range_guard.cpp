#include "cpu/run/range_guard.hpp"

#include <cmath>
#include <cstring>

namespace tilegemm::cpu {
namespace {

// The bfloat16 instructions flush subnormal inputs, products and sums to zero. A value with
// exponent field e is a multiple of 2^(e - 134). So if the least fields of the two operands add up
// to this, every product and sum is a multiple of 2^-126, and none can be subnormal.
constexpr int kLeastExponentSum = 2 * 134 - 126;

// If `b` is under 2^33, all that a chunk can lose to flushing is under 2^-81. A sum from 2^-56 up
// would round that away.
constexpr std::uint16_t kLargestTrustedExponent = 127 + 32;
constexpr float kLeastTrustedSum = 0x1p-56F;

template <class T, class Test>
bool any_of(const std::byte* data, Index count, const Test& test) {
  unsigned found = 0;
  for (Index i = 0; i < count; ++i) {
    T value;
    std::memcpy(&value, data + i * sizeof value, sizeof value);
    found |= test(value) ? 1U : 0U;
  }
  return found != 0;
}

}  // namespace

void RangeGuard::check_a(const KernelCall& call, bool is_first_visit, bool has_sums) {
  if (trusts_large_sums_ && has_sums) {
    const auto is_tiny = [](float sum) { return !(std::abs(sum) >= kLeastTrustedSum); };
    for (Index row = 0; row < call.rows; ++row) {
      if (!any_of<float>(call.sums + row * call.sums_stride, call.cols, is_tiny)) continue;
      check_bfloat16(kA, call.a.data + row * call.a.stride, 0, 1, call.depth);
    }
  } else if (is_first_visit) {
    check_bfloat16(kA, call.a.data, call.a.stride, call.rows, call.depth);
  }
}

void RangeGuard::check_b(const KernelCall& call) {
  if (plan_.is_dot) {
    check_bfloat16(kB, call.b.data, call.b.stride, call.cols, call.depth);
    return;
  }
  const Index width = plan_.kernel->tile_cols;
  for (Index col = 0; col < call.cols; col += width) {
    check_bfloat16(kB, call.b.data + col / width * call.b.panel_stride, call.b.stride, call.depth,
                   lesser(width, call.cols - col));
  }
}

void RangeGuard::check_bfloat16(Role role, const std::byte* data, Index stride, Index lines,
                                Index lanes) {
  const auto is_large = [](std::uint16_t bits) {
    return (bits >> 7 & 0xFF) > kLargestTrustedExponent;
  };
  for (Index line = 0; role == kB && trusts_large_sums_ && line < lines; ++line) {
    if (any_of<std::uint16_t>(data + line * stride, 2 * lanes, is_large)) throw OutOfKernelRange();
  }
  const int exponent = vectors->least_exponent({data, stride, nullptr, 0, lines, lanes});
  std::atomic<int>& least = least_exponents_[role];
  for (int known = least; exponent < known && !least.compare_exchange_weak(known, exponent);) {
  }
  if (exponent == 0 || least_exponents_[kA] + least_exponents_[kB] < kLeastExponentSum) {
    throw OutOfKernelRange();
  }
}

}  // namespace tilegemm::cpu
