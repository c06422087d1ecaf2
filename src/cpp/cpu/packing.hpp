// Lays pieces of the operands out as the kernel reads them, converting as it goes.
#pragma once

#include "cpu/plan.hpp"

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

  // Each packs into `buffer`, if the plan says so, and points `block` at the operand.
  void load_a(const Matrix& a, Index rows, Index depth, std::byte* buffer, Block& block) const;
  void load_b(const Matrix& b, Index depth, Index cols, std::byte* buffer, Block& block) const;

 private:
  [[nodiscard]] Index line_stride(Index depth) const;
  [[nodiscard]] Index panel_stride(Index depth) const;

  void pack_lines(const Matrix& lines, Index count, Index depth, std::byte* to, Index stride) const;
  void pack_complex_lines(const Matrix& b, Index depth, Index cols, std::byte* to,
                          Index stride) const;
  void pack_panel(const Matrix& b, Index depth, Index cols, std::byte* to) const;
  void pack_grouped_panel(const Matrix& b, Index depth, Index cols, std::byte* to) const;
  void correct(Role role, Rebias job) const;

  const Plan& plan_;
  const Kernel& kernel_;
  const VectorFunctions& functions_;
  Index parts_;
  Index group_;
  Index lane_size_;
  Index panel_row_bytes_;
  DType element_;
  bool a_is_signed_;
  bool b_is_unsigned_;
};

}  // namespace tilegemm::cpu
