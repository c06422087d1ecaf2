// A batch of random matrices in guarded memory, beside a plain copy of their values.
#pragma once

#include <algorithm>
#include <optional>
#include <random>
#include <vector>

#include "api/api.hpp"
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
    if (storage == Storage::Quantised) {
      draw_weights(random);
      return;
    }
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

    values_.reserve(items * rows * cols);
    for (Index index = 0; index < items * rows * cols; ++index) {
      std::byte* element = address_of(index / cols / rows, index / cols % rows, index % cols);
      const Number value = draw_value(random);
      write_element(type, element, value);
      values_.push_back(value);
    }
  }

  // The last `ndim` axes.
  [[nodiscard]] Array array(int ndim = 3) const {
    Array array{
        .address = has_blocks(type_) ? first_weight_ : reinterpret_cast<Index>(memory_->data()),
        .type = type_,
        .weights = &weights_,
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

  // One matrix of random bits, but for scales that keep every sum exact.
  void draw_weights(Random& random) {
    const auto [items, rows, cols] = shape_;
    const bool is_along_k = !random.one_in(3);
    const Index first_row = random.one_in(2) ? random.below(20) : 0;
    const Index groups = ceil_div(first_row + (is_along_k ? cols : rows), kGroupRows);
    const BlockFormat& format = format_of(type_);
    weights_.row_words = format.words_for(is_along_k ? rows : cols);
    std::byte* words = memory_.emplace(groups * weights_.group_bytes(), !random.one_in(3)).data();
    weights_.start = reinterpret_cast<Index>(words);
    first_weight_ = first_row * kRowPitch;
    strides_ = {0, is_along_k ? 1 : kRowPitch, is_along_k ? kRowPitch : 1};
    const std::uint32_t quarters = format.scales.width == 8    ? 0x7E7E7E7E
                                   : format.scales.width == 16 ? 0xB4003400
                                                               : 0x3E800000;
    const std::uint32_t small_factors = format.factor_zero * 0x01010101U;
    for (Index index = 0; index < groups * weights_.row_words * kGroupRows; ++index) {
      const Index word = index / kGroupRows % weights_.row_words % format.block_words();
      auto bits = static_cast<std::uint32_t>(random.below(1 << 16) << 16 | random.below(1 << 16));
      if (word < format.header_words()) {
        bits = word == 0 ? quarters : (bits & 0x01010101) + small_factors;
      }
      std::memcpy(words + 4 * index, &bits, 4);
    }
    // What each bit means is checked against GGUF's own code, in the Python tests.
    std::vector<float> floats(rows * cols);
    const Array dense{.address = reinterpret_cast<Index>(floats.data()),
                      .ndim = 2,
                      .shape = {rows, cols},
                      .strides = {4 * cols, 4}};
    api::copy(array(2), dense);
    values_.assign(floats.begin(), floats.end());
  }

  std::array<Index, 3> shape_;
  std::array<Index, 3> strides_{};
  DType type_;
  Panels panels_;
  WeightRows weights_;
  Index first_weight_ = 0;
  std::optional<GuardedMemory> memory_;
  std::vector<Number> values_;
};

}  // namespace tilegemm::check
