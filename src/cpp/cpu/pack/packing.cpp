#include "cpu/pack/packing.hpp"

#include <array>
#include <cstdlib>
#include <cstring>
#include <tuple>
#include <utility>

#include "cpu/pack/copy_matrix.hpp"

namespace tilegemm::cpu {
namespace {

// Rows of `b` packed at a time, across all panels, so that memory is read along its rows.
constexpr Index kPanelStep = 16;

constexpr Index kWidestPanelRow = 256;

// Holds kPanelStep lanes of one panel on their way between two layouts.
using StagingTile = std::array<std::byte, kPanelStep * kWidestPanelRow>;

Index scale_bytes(Index depth) { return depth / kScaleBlock * size_of(DType::F32); }

}  // namespace

Packer::Packer(const Problem& problem, const Plan& plan, const VectorFunctions& functions)
    : plan_(plan),
      kernel_(*plan.kernel),
      functions_(functions),
      b_panels_(problem.b_panels),
      parts_(reals_in(problem.accumulator)),
      group_(kernel_.info().group),
      lane_size_(kernel_.info().lane_size),
      panel_row_bytes_(kernel_.tile_cols * lane_size_),
      element_(parts_ == 2 ? problem.accumulator : kernel_.info().element),
      a_is_signed_(problem.matrices[kA].type == DType::I8),
      b_is_unsigned_(problem.matrices[kB].type == DType::U8 && !is_scaled(kernel_.format)) {}

// An odd number of cache lines, so that the rows of a tile fall in different cache sets.
Index Packer::line_stride(Index depth) const {
  return (ceil_div((lanes(depth) + 1) * lane_size_, kCacheLine) | 1) * kCacheLine;
}

Index Packer::panel_stride(Index depth) const {
  return (lanes(depth) + (is_scaled(kernel_.format) ? 2 * depth / kScaleBlock : 1)) *
         panel_row_bytes_;
}

Index Packer::a_bytes(Index rows, Index depth) const {
  const Index row_bytes =
      (plan_.packs_a ? line_stride(depth) : 0) + (reads_a_scales() ? scale_bytes(depth) : 0);
  return round_up(rows, kernel_.tile_rows) * row_bytes;
}

Index Packer::b_bytes(Index depth, Index cols) const {
  if (!plan_.packs_b) return 0;
  if (plan_.uses_dot_kernel) return cols * parts_ * line_stride(depth);
  return ceil_div(cols * parts_, kernel_.tile_cols) * panel_stride(depth);
}

Matrix Packer::b_at(const Matrix& b, Index k, Index col) const {
  if (b_panels_.cols == 0) return b.at(k, col);
  Matrix corner = b.at(k, col % b_panels_.cols);
  corner.address += col / b_panels_.cols * b_panels_.stride;
  return corner;
}

void Packer::load_a(Matrix a, Index rows, Index depth, std::byte* buffer, Block& block) const {
  block.a = plan_.packs_a ? buffer : a.data();
  block.a_stride = plan_.packs_a ? line_stride(depth) : a.row_stride;
  if (reads_a_scales()) {
    const Scales& scales = *std::exchange(a.scales, nullptr);
    const Index size = size_of(scales.type);
    const Matrix stored{scales.address_for(a.address), a.row_stride / kScaleBlock * size, size,
                        scales.type};
    std::byte* widened = buffer + (plan_.packs_a ? rows * block.a_stride : 0);
    block.a_scales = widened;
    block.a_scales_stride = scale_bytes(depth);
    copy_matrix(functions_, stored, Matrix::rows_at(widened, scale_bytes(depth), DType::F32), rows,
                depth / kScaleBlock);
  }
  if (!plan_.packs_a) return;
  pack_lines(a, rows, depth, buffer, block.a_stride);
  correct(kA, {buffer, rows, block.a_stride, lanes(depth), lane_size_});
}

void Packer::load_b(const Matrix& b, Index k, Index col, Index depth, Index cols, std::byte* buffer,
                    Block& block) const {
  if (!plan_.packs_b) {
    block.b = b_at(b, k, col).data();
    block.b_stride = plan_.uses_dot_kernel ? b.col_stride : b.row_stride;
    block.b_panel_stride =
        b_panels_.cols != 0 ? b_panels_.stride : kernel_.tile_cols * b.col_stride;
  } else if (plan_.uses_dot_kernel) {
    block.b = buffer;
    block.b_stride = line_stride(depth);
    pack_b_lines(b.at(k, col), depth, cols, buffer, block.b_stride);
  } else {
    block.b = buffer;
    block.b_stride = panel_row_bytes_;
    block.b_panel_stride = panel_stride(depth);
    pack_panels(b, k, col, depth, cols, buffer);
  }
}

void Packer::pack_b_lines(const Matrix& b, Index depth, Index cols, std::byte* to,
                          Index stride) const {
  if (parts_ == 2) {
    pack_complex_lines(b, depth, cols, to, stride);
  } else {
    pack_lines(b.transposed(), cols, depth, to, stride);
  }
  correct(kB, {to, cols, stride, lanes(depth), lane_size_});
}

void Packer::pack_panels(const Matrix& b, Index k, Index col, Index depth, Index cols,
                         std::byte* to) const {
  const Index panel_cols = kernel_.tile_cols / parts_;
  const Index stride = panel_stride(depth);
  const bool scaled = is_scaled(kernel_.format);
  // A packed `b` may have been cut for another kernel.
  const Index piece_cols = b_panels_.cols != 0 ? lesser(b_panels_.cols, panel_cols) : panel_cols;
  const bool along_rows =
      std::abs(b.col_stride) <= std::abs(b.row_stride) && b_panels_.cols == 0 && !scaled;
  if (along_rows && group_ == 1 && parts_ == 1 && b.holds_rows_of(b.type) && b.scales == nullptr) {
    const Index whole = round_down(cols, panel_cols);
    deal_rows(b.at(k, col), depth, whole, to);
    to += whole / panel_cols * stride;
    col += whole;
    cols -= whole;
  }
  const Index step = along_rows ? kPanelStep * group_ : greater(depth, 1);
  for (Index row = 0; row < depth; row += step) {
    std::byte* panel = to + row * parts_ / group_ * panel_row_bytes_;
    for (Index first = 0; first < cols; first += panel_cols, panel += stride) {
      for (Index piece = first; piece < lesser(first + panel_cols, cols); piece += piece_cols) {
        pack_panel(b_at(b, k + row, col + piece), lesser(step, depth - row),
                   lesser(piece_cols, cols - piece), panel + (piece - first) * parts_ * lane_size_);
      }
    }
  }
  if (group_ == 1 || scaled) return;
  const Index filled = ceil_div(depth, group_);
  for (Index first = 0; first < cols; first += panel_cols, to += stride) {
    std::memset(to + filled * panel_row_bytes_, 0, (lanes(depth) - filled) * panel_row_bytes_);
    correct(kB, {to, lesser(panel_cols, cols - first), lane_size_, lanes(depth), panel_row_bytes_});
  }
}

// Each row is read once from end to end, and dealt out to the panels. Rows are too short for the
// processor to see the next ones coming.
void Packer::deal_rows(const Matrix& b, Index depth, Index cols, std::byte* to) const {
  constexpr Index kRowsAhead = 8;
  const RowFunction convert = functions_.converter(b.type, element_);
  RowSpan span{nullptr,
               kernel_.tile_cols * b.col_stride,
               nullptr,
               panel_stride(depth),
               cols / kernel_.tile_cols,
               kernel_.tile_cols};
  for (Index row = 0; row < depth && cols > 0; ++row) {
    const std::byte* later = b.at(row + kRowsAhead, 0).data();
    for (Index offset = 0; offset < cols * b.col_stride; offset += kCacheLine) {
      __builtin_prefetch(later + offset);
    }
    span.from = b.at(row, 0).data();
    span.to = to + row * panel_row_bytes_;
    convert(span);
  }
}

void Packer::pack_lines(const Matrix& lines, Index count, Index depth, std::byte* to,
                        Index stride) const {
  copy_matrix(functions_, lines, Matrix::rows_at(to, stride, element_), count, depth);
  const Index filled = depth * size_of(element_);
  const Index padding = lanes(depth) * lane_size_ - filled;
  for (Index line = 0; padding > 0 && line < count; ++line) {
    std::memset(to + line * stride + filled, 0, padding);
  }
}

// A complex product is a real one of twice the depth and width: `a` and the sums are read as
// pairs of reals, and each x + iy of `b` becomes the 2 by 2 block ((x, y), (-y, x)).
void Packer::pack_complex_lines(const Matrix& b, Index depth, Index cols, std::byte* to,
                                Index stride) const {
  const DType part = kernel_.info().element;
  const Index step = std::tuple_size_v<StagingTile> / 2 / size_of(element_);
  alignas(kCacheLine) StagingTile expanded;
  for (Index col = 0; col < cols; ++col) {
    for (Index k = 0; k < depth; k += step) {
      const Index count = lesser(step, depth - k);
      std::byte* lines = to + 2 * col * stride + k * size_of(element_);
      copy_matrix(functions_, b.at(k, col), Matrix::rows_at(lines, size_of(element_), element_),
                  count, 1);
      functions_.complex_expander(element_)(
          {lines, size_of(element_), expanded.data(), size_of(element_), count, 1});
      copy_matrix(functions_, Matrix::rows_at(expanded.data(), size_of(element_), part),
                  Matrix::rows_at(lines, stride, part).transposed(), 2 * count, 2);
    }
  }
}

void Packer::pack_panel(const Matrix& b, Index depth, Index cols, std::byte* to) const {
  if (is_scaled(kernel_.format)) {
    pack_scaled_panel(b, depth, cols, to);
  } else if (group_ > 1) {
    pack_grouped_panel(b, depth, cols, to);
  } else if (parts_ == 1) {
    copy_matrix(functions_, b, Matrix::rows_at(to, panel_row_bytes_, element_), depth, cols);
  } else {
    alignas(kCacheLine) StagingTile staged;
    for (Index k = 0; k < depth; k += kPanelStep) {
      const Index rows = lesser(kPanelStep, depth - k);
      Matrix source = b.at(k, 0);
      if (!source.holds_rows_of(element_)) {
        source = Matrix::rows_at(staged.data(), panel_row_bytes_, element_);
        copy_matrix(functions_, b.at(k, 0), source, rows, cols);
      }
      functions_.complex_expander(element_)({source.data(), source.row_stride,
                                             to + 2 * k * panel_row_bytes_, panel_row_bytes_, rows,
                                             cols});
    }
  }
}

void Packer::pack_scaled_panel(const Matrix& b, Index depth, Index cols, std::byte* to) const {
  alignas(kCacheLine) std::array<std::byte, kScaleBlock * kWidestPanelRow> floats;
  if (cols < kernel_.tile_cols) floats.fill({});
  for (Index k = 0; k < depth; k += kScaleBlock, to += panel_stride(kScaleBlock)) {
    copy_matrix(functions_, b.at(k, 0),
                Matrix::rows_at(floats.data(), panel_row_bytes_, DType::F32), kScaleBlock, cols);
    kernel_.quantise_block(floats.data(), to);
  }
}

void Packer::pack_grouped_panel(const Matrix& b, Index depth, Index cols, std::byte* to) const {
  const Index size = size_of(element_);
  const bool along_rows = std::abs(b.col_stride) <= std::abs(b.row_stride);
  const Index step = kPanelStep * group_;
  alignas(kCacheLine) StagingTile staged;
  for (Index k = 0; k < depth; k += step, to += kPanelStep * panel_row_bytes_) {
    const Index rows = lesser(step, depth - k);
    const Index groups = ceil_div(rows, group_);
    Matrix source = b.at(k, 0);
    const bool is_ready = (along_rows ? source : source.transposed()).holds_rows_of(element_);
    if (!is_ready || rows % group_ != 0) {
      if (rows % group_ != 0) staged.fill({});
      source = along_rows ? Matrix::rows_at(staged.data(), cols * size, element_)
                          : Matrix::rows_at(staged.data(), step * size, element_).transposed();
      copy_matrix(functions_, b.at(k, 0), source, rows, cols);
    }
    if (along_rows) {
      functions_.interleaver(size)(
          {source.data(), source.row_stride, to, panel_row_bytes_, groups, cols});
    } else {
      functions_.transposer(lane_size_)(
          {source.data(), source.col_stride, to, panel_row_bytes_, cols, groups});
    }
  }
}

// The 8-bit instructions take unsigned a' times signed b'. With a = a' - p and b = b' + q, where p
// and q are 0 or 128, the sum of a b is that of a' b', plus q sum(a') - p q K, minus p sum(b').
void Packer::correct(Role role, Rebias job) const {
  if (kernel_.rebias == nullptr) return;
  const std::int32_t p = a_is_signed_ ? 128 : 0;
  const std::int32_t q = b_is_unsigned_ ? 128 : 0;
  job.flip = role == kA ? a_is_signed_ : b_is_unsigned_;
  job.is_signed = role == kB;
  job.factor = role == kA ? q : -p;
  job.constant = role == kA ? -p * q * static_cast<std::int32_t>(job.depth * group_) : 0;
  kernel_.rebias(job);
}

}  // namespace tilegemm::cpu
