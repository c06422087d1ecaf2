// Attention, norms and RoPE against guard pages and plain loops.
#pragma once

#include "api/layers.hpp"
#include "operand.hpp"

namespace tilegemm::check {

class LayerCheck {
 public:
  explicit LayerCheck(unsigned seed) : random_(seed) {}

  bool passes() { return random_.one_in(2) ? attention_is_right() : rows_are_right(); }

 private:
  Index side(int bits) { return 1 + random_.below(Index{2} << random_.below(bits)); }

  Operand draw(std::array<Index, 3> shape) {
    constexpr std::array kTypes{DType::F32, DType::F32, DType::F16, DType::BF16};
    return {random_, kTypes[random_.below(kTypes.size())], shape};
  }

  void give(Role role, const Array& array) {
    call_.inputs[role] = array;
    call_.names[role] = "an input";
  }

  // `expected(item, row)` gives a whole row.
  template <class Expected>
  bool gives(std::array<Index, 3> shape, const Expected& expected) {
    const Operand out(random_, DType::F32, shape);
    call_.out = out.array();
    call_.has_out = true;
    api::prepare(call_);
    api::run(call_);
    for (Index line = 0; line < shape[0] * shape[1]; ++line) {
      const std::vector<double> row = expected(line / shape[1], line % shape[1]);
      for (Index col = 0; col < shape[2]; ++col) {
        const Number got = out.stored(line / shape[1], line % shape[1], col);
        if (!(std::abs(got - row[col]) < 1e-5 * (4 + std::abs(row[col])))) return false;
      }
    }
    return true;
  }

  bool attention_is_right() {
    const Index groups = side(1), sharers = side(2), queries = side(6), keys = side(9);
    const Index size = side(6), value_size = side(6);
    const Operand q = draw({groups * sharers, queries, size});
    const Operand k = draw({groups, keys, size});
    const Operand v = draw({groups, keys, value_size});
    const Operand mask(random_, DType::Bool, {1, queries, keys});
    give(kQueries, q.array());
    give(kKeys, k.array());
    give(kValues, v.array());
    if (random_.one_in(3)) give(kMask, mask.array());
    call_.is_causal = random_.one_in(2);
    call_.scale = 0.125;
    return gives({groups * sharers, queries, value_size}, [&](Index head, Index query) {
      std::vector<double> row(value_size);
      double total = 0;
      for (Index key = 0; key < (call_.is_causal ? keys - queries + query + 1 : keys); ++key) {
        if (call_.has(kMask) && mask.drawn(0, query, key) == 0.0) continue;
        double score = 0;
        for (Index i = 0; i < size; ++i) {
          score += q.drawn(head, query, i).real() * k.drawn(head / sharers, key, i).real();
        }
        const double weight = std::exp(score / 8);
        total += weight;
        for (Index i = 0; i < value_size; ++i)
          row[i] += weight * v.drawn(head / sharers, key, i).real();
      }
      for (double& sum : row) sum = total > 0 ? sum / total : 0;
      return row;
    });
  }

  bool rows_are_right() {
    const auto operation = static_cast<RowOperation>(random_.below(4));
    const bool rotates = operation >= RowOperation::Rope;
    const std::array shape{side(3), side(6), side(8) * (rotates ? 2 : 1)};
    const Index size = shape[2];
    const Operand x = draw(shape);
    const Operand weight = draw({1, 1, size});
    give(kRows, x.array());
    if (!rotates) give(kWeight, weight.array(1));
    call_.row_operation = operation;
    call_.epsilon = 0.5;
    call_.base = 100;
    return gives(shape, [&](Index item, Index position) {
      std::vector<double> row(size);
      for (Index i = 0; i < size; ++i) row[i] = x.drawn(item, position, i).real();
      rotates ? rotate(row, position) : normalise(row, weight);
      return row;
    });
  }

  void rotate(std::vector<double>& row, Index position) const {
    const Index pairs = std::ssize(row) / 2;
    const bool is_interleaved = call_.row_operation == RowOperation::InterleavedRope;
    for (Index pair = 0; pair < pairs; ++pair) {
      double& x = row[is_interleaved ? 2 * pair : pair];
      double& y = row[is_interleaved ? 2 * pair + 1 : pair + pairs];
      const double angle =
          as_double(position) * std::pow(call_.base, -as_double(pair) / as_double(pairs));
      const Number turned = Number(x, y) * std::polar(1.0, angle);
      x = turned.real();
      y = turned.imag();
    }
  }

  void normalise(std::vector<double>& row, const Operand& weight) const {
    const double size = as_double(std::ssize(row));
    double mean = 0;
    double variance = call_.epsilon;
    for (const double x : row)
      mean += call_.row_operation == RowOperation::LayerNorm ? x / size : 0;
    for (const double x : row) variance += (x - mean) * (x - mean) / size;
    for (Index i = 0; i < std::ssize(row); ++i) {
      row[i] = (row[i] - mean) / std::sqrt(variance) * weight.drawn(0, 0, i).real();
    }
  }

  Random random_;
  api::LayerCall call_;
};

}  // namespace tilegemm::check
