// Lays pieces of the operands out as the kernel reads them, converting as it goes.
#pragma once

#include "cpu/plan/plan.hpp"

namespace tilegemm::cpu {

class Packer {
 public:
  Packer(const Problem& problem, const Plan& plan, const VectorFunctions& functions);

  // The lanes that `depth` elements along K take.
  [[nodiscard]] Index lanes(Index depth) const {
    return round_up(ceil_div(depth * parts_, group_), kernel_.depth_step);
  }

  [[nodiscard]] Index a_bytes(Index rows, Index depth) const;
  [[nodiscard]] Index b_bytes(Index depth, Index cols) const;

  // The element at (`k`, `col`), wherever its panel is.
  [[nodiscard]] Matrix b_at(const Matrix& b, Index k, Index col) const;

  // Each packs into `buffer`, if the plan says so, and points `block` at the operand.
  void load_a(Matrix a, Index rows, Index depth, std::byte* buffer, Block& block) const;
  void load_b(const Matrix& b, Index k, Index col, Index depth, Index cols, std::byte* buffer,
              Block& block) const;

 private:
  [[nodiscard]] bool reads_a_scales() const {
    return plan_.reader == Reader::Q8 || is_scaled(kernel_.format);
  }
  [[nodiscard]] Index line_stride(Index depth) const;
  [[nodiscard]] Index panel_stride(Index depth) const;

  void pack_lines(const Matrix& lines, Index count, Index depth, std::byte* to, Index stride) const;
  void pack_complex_lines(const Matrix& b, Index depth, Index cols, std::byte* to,
                          Index stride) const;
  void pack_b_lines(const Matrix& b, Index depth, Index cols, std::byte* to, Index stride) const;
  void pack_panels(const Matrix& b, Index k, Index col, Index depth, Index cols,
                   std::byte* to) const;
  void deal_rows(const Matrix& b, Index depth, Index cols, std::byte* to) const;
  void pack_scaled_panel(const Matrix& b, Index depth, Index cols, std::byte* to) const;
  void pack_panel(const Matrix& b, Index depth, Index cols, std::byte* to) const;
  void pack_grouped_panel(const Matrix& b, Index depth, Index cols, std::byte* to) const;
  void correct(Role role, Rebias job) const;

  const Plan& plan_;
  const Kernel& kernel_;
  const VectorFunctions& functions_;
  Panels b_panels_;
  Index parts_;
  Index group_;
  Index lane_size_;
  Index panel_row_bytes_;
  DType element_;
  bool a_is_signed_;
  bool b_is_unsigned_;
};

}  // namespace tilegemm::cpu
