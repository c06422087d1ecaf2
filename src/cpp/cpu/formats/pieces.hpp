// Shares a pass over quantised weights among the threads.
#pragma once

#include "core/thread_pool.hpp"
#include "cpu/run/float_mode.hpp"
#include "cpu/vectors/functions.hpp"

namespace tilegemm::cpu {

// Part of one group, from the start of a block.
struct Piece {
  Index row;
  Index col;
  Index rows;
  Index cols;
  std::byte* lines;
  Index words;  // Of each row, and so the number of lines.
};

// `weights` starts a group. Pieces are `width` weights wide, which is whole blocks.
template <class Work>
void for_each_weight_piece(const Matrix& weights, Index rows, Index cols, Index width,
                           const Work& work) {
  constexpr Index kWeightsForAThread = Index{1} << 17;
  const BlockFormat& format = format_of(weights.type);
  const Index across = ceil_div(cols, width);
  const auto threads = std::clamp<Index>(rows * cols / kWeightsForAThread, 1, thread_count());
  run_parallel(ceil_div(rows, kGroupRows) * across, static_cast<int>(threads),
               [&](TaskSource& source) {
                 const StandardFloatMode mode;
                 for (Index task = 0; source.next(task); source.checkpoint(kGroupRows * width)) {
                   const Index row = task / across * kGroupRows;
                   const Index col = task % across * width;
                   const Index length = lesser(width, cols - col);
                   work(Piece{row, col, lesser(kGroupRows, rows - row), length,
                              weights.at(row, col).block(), format.words_for(length)});
                 }
               });
}

}  // namespace tilegemm::cpu
