#include "cpu/pack/packers.hpp"

#include <cstdlib>
#include <cstring>

#include "cpu/pack/copy_matrix.hpp"

namespace tilegemm::cpu {
namespace {

// Rows of `b` packed at a time, across all panels, so that memory is read along its rows.
constexpr Index kPanelStep = 16;

// Holds kPanelStep rows of the widest panel, on their way between two layouts.
constexpr Index kTileBytes = kPanelStep * 256;
using Tile = std::array<std::byte, kTileBytes>;

// An odd number of cache lines, so that the rows of a tile fall in different cache sets.
Index line_stride(const Kernel& kernel, Index depth) {
  return (ceil_div((kernel.steps_for(depth) + 1) * size_of(kernel.sum), kCacheLine) | 1) *
         kCacheLine;
}

Index panel_row_bytes(const Kernel& kernel) { return kernel.tile_cols * kernel.lane_size(); }
Index panel_stride(const Kernel& kernel, Index depth) {
  return (kernel.steps_for(depth) + 1) * panel_row_bytes(kernel);
}

bool runs_along_rows(const Matrix& b) { return std::abs(b.col_stride) <= std::abs(b.row_stride); }

bool goes_by_rows(const PackJob& job) {
  return runs_along_rows(job.operand.transposed()) && !job.problem.has_packed_b();
}

// Calls `fill(b, depth, cols, to)` for pieces of the panels from column `first` on.
template <class Fill>
Operand fill_panels(const PackJob& job, Index first, const Fill& fill) {
  const Kernel& kernel = job.kernel;
  const Index width = kernel.panel_width();
  const Index row_bytes = panel_row_bytes(kernel);
  const Index stride = panel_stride(kernel, job.depth);
  // A packed `b` may have been cut for another kernel.
  const Index piece_cols =
      job.problem.has_packed_b() ? lesser(job.problem.b_panels.cols, width) : width;
  const Index step = goes_by_rows(job) ? kPanelStep * kernel.group : greater(job.depth, 1);
  for (Index k = 0; k < job.depth; k += step) {
    std::byte* panel = job.buffer + first / width * stride + kernel.steps_for(k) * row_bytes;
    for (Index start = first; start < job.lines; start += width, panel += stride) {
      for (Index col = start; col < lesser(start + width, job.lines); col += piece_cols) {
        fill(job.at(col, k).transposed(), lesser(step, job.depth - k),
             lesser(piece_cols, job.lines - col), panel + (col - start) * size_of(kernel.sum));
      }
    }
  }
  return {job.buffer, row_bytes, stride};
}

// Each row is read once from end to end, and dealt out to the whole panels. Rows are too short for
// the processor to see the next ones coming. Returns the columns that it has done.
Index deal_rows(const PackJob& job) {
  constexpr Index kRowsAhead = 8;
  const Matrix b = job.at(0, 0).transposed();
  const Index width = job.kernel.panel_width();
  const Index cols = round_down(job.lines, width);
  if (cols == 0 || !goes_by_rows(job) || !b.holds_rows_of(b.type) || has_blocks(b.type) ||
      is_small(b.type))
    return 0;
  const RowFunction convert = vectors->converter(b.type, job.kernel.element);
  RowSpan span{nullptr,      width * b.col_stride,
               job.buffer,   panel_stride(job.kernel, job.depth),
               cols / width, width};
  for (Index row = 0; row < job.depth; ++row, span.to += panel_row_bytes(job.kernel)) {
    const std::byte* later = b.at(row + kRowsAhead, 0).data();
    for (Index offset = 0; offset < cols * b.col_stride; offset += kCacheLine) {
      __builtin_prefetch(later + offset);
    }
    span.from = b.at(row, 0).data();
    convert(span);
  }
  return cols;
}

}  // namespace

Matrix PackJob::at(Index line, Index step) const {
  line += first_line;
  step += first_step;
  const Panels& panels = role == kA ? problem.a_panels : problem.b_panels;
  if (panels.cols == 0) return operand.at(line, step);
  Index& col = role == kA ? step : line;
  const Index panel = col / panels.cols;
  col %= panels.cols;
  Matrix corner = operand.at(line, step);
  corner.address += panel * panels.stride;
  return corner;
}

Index bytes_of_lines(const Kernel& kernel, Index lines, Index depth) {
  return round_up(lines, kernel.tile_rows) * line_stride(kernel, depth);
}

Index bytes_of_panels(const Kernel& kernel, Index lines, Index depth) {
  return ceil_div(lines, kernel.panel_width()) * panel_stride(kernel, depth);
}

Operand pack_lines(const PackJob& job) {
  const Kernel& kernel = job.kernel;
  const Index stride = line_stride(kernel, job.depth);
  const Matrix to = Matrix::rows_at(job.buffer, stride, kernel.element_of(job.role));
  const Index panel = job.role == kA ? job.problem.a_panels.cols : 0;
  for (Index k = 0, run = job.depth; k < job.depth; k += run) {
    if (panel != 0) run = lesser(panel - (job.first_step + k) % panel, job.depth - k);
    copy_matrix(job.at(0, k), to.at(0, k), job.lines, run);
  }
  const Index filled = job.depth * to.col_stride;
  const Index padding = kernel.steps_for(job.depth) * kernel.group * to.col_stride - filled;
  for (Index line = 0; padding > 0 && line < job.lines; ++line) {
    std::memset(job.buffer + line * stride + filled, 0, padding);
  }
  return {job.buffer, stride};
}

Operand pack_panels(const PackJob& job) {
  return fill_panels(
      job, deal_rows(job), [&](const Matrix& b, Index depth, Index cols, std::byte* to) {
        copy_matrix(b, Matrix::rows_at(to, panel_row_bytes(job.kernel), job.kernel.element), depth,
                    cols);
      });
}

Operand pack_grouped_panels(const PackJob& job) {
  const Kernel& kernel = job.kernel;
  const DType element = kernel.element;
  const Index size = size_of(element);
  const Index row_bytes = panel_row_bytes(kernel);
  const Index step = kPanelStep * kernel.group;
  const Operand packed =
      fill_panels(job, 0, [&](const Matrix& b, Index depth, Index cols, std::byte* to) {
        const bool along_rows = runs_along_rows(b);
        alignas(kCacheLine) Tile converted;
        for (Index k = 0; k < depth; k += step, to += kPanelStep * row_bytes) {
          const Index rows = lesser(step, depth - k);
          const Index groups = ceil_div(rows, kernel.group);
          Matrix source = b.at(k, 0);
          const bool is_ready = (along_rows ? source : source.transposed()).holds_rows_of(element);
          if (!is_ready || rows % kernel.group != 0) {
            if (rows % kernel.group != 0) converted.fill({});
            source = along_rows
                         ? Matrix::rows_at(converted.data(), cols * size, element)
                         : Matrix::rows_at(converted.data(), step * size, element).transposed();
            copy_matrix(b.at(k, 0), source, rows, cols);
          }
          if (along_rows) {
            vectors->interleaver(size)(
                {source.data(), source.row_stride, to, row_bytes, groups, cols});
          } else {
            vectors->transposer(kernel.lane_size())(
                {source.data(), source.col_stride, to, row_bytes, cols, groups});
          }
        }
      });
  const Index filled = ceil_div(job.depth, kernel.group);
  for (Index panel = 0; panel < ceil_div(job.lines, kernel.tile_cols); ++panel) {
    std::memset(job.buffer + panel * packed.panel_stride + filled * row_bytes, 0,
                (kernel.steps_for(job.depth) - filled) * row_bytes);
  }
  return packed;
}

}  // namespace tilegemm::cpu
