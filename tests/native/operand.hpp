// A batch of random matrices in guarded memory, beside a plain copy of their values.
#pragma once

#include <algorithm>
#include <optional>
#include <random>
#include <vector>

#include "api/call.hpp"
#include "elements.hpp"
#include "guarded_memory.hpp"

namespace tilegemm::check {

class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}
  Index below(Index limit) { return static_cast<Index>(engine_() % limit); }
  bool one_in(Index odds) { return below(odds) == 0; }

 private:
  std::minstd_rand engine_;
};

using api::Array;
inline constexpr Index kBlockLength = block_length(DType::Q8_0_F16);

enum class Storage : std::uint8_t { Strided, Quantised, Packed };

// The values are small integers, so that every sum is exact in any order.
class Operand {
 public:
  Operand(Random& random, DType type, std::array<Index, 3> shape,
          Storage storage = Storage::Strided)
      : shape_(shape), type_(type) {
    const auto [items, rows, cols] = shape;
    const Index size = size_of(type);
    Index count = items * rows * cols;
    if (storage == Storage::Packed) {
      panels_.cols = Index{4} << random.below(5);
      panels_.stride = rows * panels_.cols * size;
      strides_ = {0, panels_.cols * size, size};
      count = rows * round_up(cols, panels_.cols);
    } else {
      const Index step = storage == Storage::Strided && random.one_in(6) ? 2 * size : size;
      strides_ = {rows * cols * step, cols * step, step};
      if (random.one_in(2)) strides_ = {rows * cols * step, step, rows * step};
      if (step > size && count > 0) count = 2 * count - 1;
    }
    memory_.emplace(count * size, !random.one_in(3));
    if (storage == Storage::Quantised) draw_scales(random, count / kBlockLength);

    values_.reserve(items * rows * cols);
    for (Index index = 0; index < items * rows * cols; ++index) {
      std::byte* element = address_of(index / cols / rows, index / cols % rows, index % cols);
      const Number value = draw_value(random);
      write_element(type, element, value);
      values_.push_back(value * scale_of(element));
    }
  }

  // The last `ndim` axes.
  [[nodiscard]] Array array(int ndim = 3) const {
    Array array{.address = scale_memory_ ? 0 : reinterpret_cast<Index>(memory_->data()),
                .type = scale_memory_ ? format_ : type_,
                .planes = &planes_,
                .panels = panels_,
                .ndim = ndim};
    std::copy_n(shape_.end() - ndim, ndim, array.shape);
    std::copy_n(strides_.end() - ndim, ndim, array.strides);
    return array;
  }

  // A batch of one is repeated.
  [[nodiscard]] Number drawn(Index item, Index row, Index col) const {
    return values_[(item % shape_[0] * shape_[1] + row) * shape_[2] + col];
  }

  [[nodiscard]] Number stored(Index item, Index row, Index col) const {
    return read_element(type_, address_of(item, row, col));
  }

 private:
  [[nodiscard]] std::byte* address_of(Index item, Index row, Index col) const {
    const Index panel = panels_.cols != 0 ? col / panels_.cols : 0;
    return memory_->data() + item * strides_[0] + row * strides_[1] + panel * panels_.stride +
           (col - panel * panels_.cols) * strides_[2];
  }

  [[nodiscard]] Number draw_value(Random& random) const {
    const Index range = type_ == DType::Bool ? 2 : size_of(type_) == 1 ? 256 : 8;
    const Index least = kind_of(type_) >= Kind::Signed ? -range / 2 : 0;
    const auto part = [&] { return static_cast<double>(least + random.below(range)); };
    return {part(), is_complex(type_) ? part() : 0};
  }

  void draw_scales(Random& random, Index blocks) {
    format_ = random.one_in(2) ? DType::Q8_0_F16 : DType::Q8_0_F32;
    const DType type = info_of(format_).scale_type;
    std::byte* scales = scale_memory_.emplace(blocks * size_of(type), !random.one_in(3)).data();
    planes_ = {reinterpret_cast<Index>(memory_->data()), reinterpret_cast<Index>(scales)};
    for (Index block = 0; block < blocks; ++block) {
      write_element(type, scales + block * size_of(type), random.one_in(2) ? 0.25 : -0.125);
    }
  }

  [[nodiscard]] Number scale_of(const std::byte* element) const {
    if (!scale_memory_) return 1;
    return read_element(info_of(format_).scale_type,
                        scale_memory_->data() + scale_bytes(format_, element - memory_->data()));
  }

  std::array<Index, 3> shape_;
  std::array<Index, 3> strides_{};
  DType type_;
  Panels panels_;
  DType format_ = DType::Q8_0_F16;
  Planes planes_;
  std::optional<GuardedMemory> memory_;
  std::optional<GuardedMemory> scale_memory_;
  std::vector<Number> values_;
};

}  // namespace tilegemm::check
