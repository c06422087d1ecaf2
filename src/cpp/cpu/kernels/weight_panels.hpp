// What the kernels for quantised weights share: the walk over panels, and the record of a kernel.
// They read the weights where they lie, with a column of the result in each lane.
#pragma once

#include "cpu/formats/step_reader.hpp"
#include "cpu/kernels/kernel.hpp"

namespace tilegemm::cpu {

// `add_panel(panel, sums)` must add the products of every row with that panel to the rows of
// `sums`, which lie end to end.
template <class Isa, class AddPanel>
TILEGEMM_INLINE void for_each_weight_panel(const KernelCall& call, const AddPanel& add_panel) {
  using Lanes = WeightLanes<Isa>;
  using Floats = Lanes::Floats;
  constexpr Index kCols = Lanes::kPanelCols;
  alignas(kCacheLine) std::byte sums[kMostPanelRows * kCols * 4];
  const std::byte* block = call.b.data;
  // Panels start with a group, which may be before the first column.
  for (Index col = -call.b.first_lane; col < call.cols; col += kCols) {
    std::memset(sums, 0, call.rows * kCols * 4);
    add_panel(WeightPanel{block, col + kGroupRows < call.cols ? call.b.panel_stride : 0}, sums);
    block += kCols / kGroupRows * call.b.panel_stride;

    const auto write = [&]<class T>(Index first, Index end, T) __attribute__((always_inline)) {
      for (Index row = 0; row < call.rows; ++row) {
        for (Index at = 4 * first; at < 4 * end; at += sizeof(T)) {
          auto total = load<T>(sums + row * kCols * 4 + at);
          if (call.addend != nullptr) {
            total += load<T>(call.addend + row * call.addend_stride + (4 * col + at));
          }
          store(call.sums + row * call.sums_stride + (4 * col + at), total);
        }
      }
    };
    if (col >= 0 && col + kCols <= call.cols) {
      write(0, kCols, Floats{});
    } else {
      write(greater(-col, 0), lesser(kCols, call.cols - col), float{});
    }
  }
}

// The panel from a later piece on.
TILEGEMM_INLINE WeightPanel panel_from(const WeightPanel& panel, DType format, Index depth) {
  return {panel.block + format_of(format).words_for(depth) * kLineBytes, panel.group_gap};
}

template <class Isa>
constexpr Kernel weights_kernel(const char* name, Accepts accepts, Index lanes_per_cycle,
                                std::span<const Loop> loops) {
  accepts.b &= kWeightTypes;
  return {.name = name,
          .accepts = accepts,
          .element = DType::F32,
          .sum = DType::F32,
          .group = 1,
          .vector_lanes = WeightLanes<Isa>::kLanes,
          .tile_rows = Isa::kTileRows,
          .tile_cols = WeightLanes<Isa>::kPanelCols,
          .depth_step = 1,
          .lanes_per_cycle = lanes_per_cycle,
          .outer = loops};
}

}  // namespace tilegemm::cpu
