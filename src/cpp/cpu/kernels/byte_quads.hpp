// The kernel for instructions that multiply four bytes by four signed ones, and add them up. The
// first four are unsigned on x86, and signed on Arm.
//
// The packers move other operands into those ranges. With a = a' - p and b = b' + q, where p and q
// are 0 or ±128, the sum of a b is that of a' b', plus q sum(a') - p q K, minus p sum(b'). So each
// row of `a` and each column of `b` ends in one more lane, with its share of that correction.
#pragma once

#include "cpu/kernels/dot_product.hpp"
#include "cpu/kernels/outer_product.hpp"
#include "cpu/pack/packers.hpp"

namespace tilegemm::cpu {

// Rewrites an operand that has been packed as it was.
template <class Isa>
class Rebias {
  using Vector = VectorOf<std::uint32_t, Isa::kVectorBytes>;
  static constexpr int kLanes = kLanesOf<Vector>;

 public:
  TILEGEMM_INLINE Rebias(Role role, Index lanes, bool flips_a, bool b_is_unsigned)
      : is_b_(role == kB), lanes_(lanes), flips_(is_b_ ? b_is_unsigned : flips_a) {
    const std::uint32_t p = !flips_a ? 0 : Isa::kDotsSignedBytes ? -128 : 128;
    const std::uint32_t q = b_is_unsigned ? 128 : 0;
    factor_ = is_b_ ? -p : q;
    constant_ = is_b_ ? 0 : -p * q * static_cast<std::uint32_t>(4 * lanes);
    lanes_to_read_ = flips_ || factor_ != 0 ? lanes : 0;
  }

  TILEGEMM_INLINE explicit Rebias(const PackJob& job)
      : Rebias(job.role, job.kernel.steps_for(job.depth),
               counts_as(job.problem.matrices[kA].type) ==
                   (Isa::kDotsSignedBytes ? DType::U8 : DType::I8),
               counts_as(job.problem.matrices[kB].type) == DType::U8) {}

  [[gnu::flatten]] void lines(std::byte* data, Index stride, Index count) const {
    const Rebias own = *this;  // Or each store would make the compiler read the members again.
    const Index whole = round_down(own.lanes_to_read_, kLanes);
    const int tail = static_cast<int>(own.lanes_to_read_ - whole);
    const Vector flip = own.flip();
    const auto tail_flip =
        Isa::template load_first<Vector>(reinterpret_cast<const std::byte*>(&flip), tail);
    for (; count > 0; --count, data += stride) {
      Vector sums{};
      for (Index k = 0; k < whole; k += kLanes) sums += own.flip_and_sum(data + 4 * k);
      if (tail != 0) {
        const Vector values = Isa::template load_first<Vector>(data + 4 * whole, tail) ^ tail_flip;
        Isa::store_first(data + 4 * whole, values, tail);
        sums += own.sum_of(values);
      }
      store(data + 4 * own.lanes_,
            (own.factor_ == 0 ? 0 : sum_lanes<Isa>(sums) * own.factor_) + own.constant_);
    }
  }

  // A panel has room for whole vectors, whatever its number of columns.
  [[gnu::flatten]] void panel(std::byte* data, Index stride, Index cols) const {
    const Rebias own = *this;
    for (; cols > 0; cols -= kLanes, data += sizeof(Vector)) {
      Vector sums{};
      for (Index k = 0; k < own.lanes_to_read_; ++k) sums += own.flip_and_sum(data + k * stride);
      store(data + own.lanes_ * stride, sums * own.factor_ + own.constant_);
    }
  }

 private:
  [[nodiscard]] Vector flip() const { return splat<Vector>(flips_ ? 0x80808080 : 0); }

  [[nodiscard]] Vector sum_of(Vector values) const {
    const auto ones = splat<Vector>(0x01010101);
    return is_b_ ? Isa::dot_byte_quads(ones, values, Vector{})
                 : Isa::dot_byte_quads(values, ones, Vector{});
  }

  Vector flip_and_sum(std::byte* at) const {
    const Vector values = load<Vector>(at) ^ flip();
    if (flips_) store(at, values);
    return sum_of(values);
  }

  bool is_b_;
  Index lanes_;
  bool flips_;  // Toggling the top bit of a byte adds or takes 128.
  Index lanes_to_read_;
  std::uint32_t factor_;  // The correction is this times the sum of the line, plus `constant_`.
  std::uint32_t constant_;
};

template <class Isa>
struct ByteQuads : Microkernel<Isa, std::uint32_t, DType::I8> {
  static constexpr Index kVectorsInTwoCycles = 4;
  static constexpr bool kHasCorrections = true;

  template <class V>
  TILEGEMM_INLINE static V multiply_add(V a, V b, V sum) {
    return Isa::dot_byte_quads(a, b, sum);
  }

  template <int Lane, class V>
  TILEGEMM_INLINE static V multiply_add_lane(V a, V b, V sum) {
    return Isa::template dot_byte_quads_by_lane<Lane>(a, b, sum);
  }

  [[gnu::flatten]] static Operand corrected_lines(const PackJob& job) {
    const Operand packed = pack_lines(job);
    Rebias<Isa>(job).lines(job.buffer, packed.stride, job.lines);
    return packed;
  }

  [[gnu::flatten]] static Operand corrected_panels(const PackJob& job) {
    const Operand packed = pack_grouped_panels(job);
    const Index width = job.kernel.tile_cols;
    for (Index col = 0; col < job.lines; col += width) {
      Rebias<Isa>(job).panel(job.buffer + col / width * packed.panel_stride, packed.stride,
                             lesser(width, job.lines - col));
    }
    return packed;
  }

  static constexpr Packer kCorrectedLines{&bytes_of_lines, &corrected_lines};
  static constexpr Packer kCorrectedPanels{&bytes_of_panels, &corrected_panels};
};

template <class K>
struct ByteLoops {
  static constexpr Loop kOuter[]{
      {&outer_product<K>, {&K::kCorrectedLines}, {&K::kCorrectedPanels}}};
  static constexpr Loop kDot[]{{&dot_product<K>, {&K::kCorrectedLines}, {&K::kCorrectedLines}}};
};

template <class Isa, class K = ByteQuads<Isa>>
inline constexpr Kernel kByteKernel = vector_kernel<K>("i8x4", DType::I32, {kBytes, kBytes},
                                                       ByteLoops<K>::kOuter, ByteLoops<K>::kDot);

}  // namespace tilegemm::cpu
