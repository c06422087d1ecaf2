// Rounds a whole matrix to Q8_0, on all the threads.
#include "core/thread_pool.hpp"
#include "cpu/backend.hpp"
#include "cpu/pack/copy_matrix.hpp"
#include "cpu/run/float_mode.hpp"

namespace tilegemm::cpu {

// Pieces are tall enough to use whole cache lines of a column-major source.
void quantise(const Matrix& from, const Matrix& to, Index rows, Index cols) {
  constexpr Index kRows = 16;
  constexpr Index kBlocks = 8;
  constexpr Index kCols = kBlocks * block_length(DType::Q8_0_F32);
  const Index across = ceil_div(cols, kCols);
  const Index pieces = ceil_div(rows, kRows) * across;
  run_parallel(pieces, pieces > 16 ? thread_count() : 1, [&](TaskSource& source) {
    const StandardFloatMode mode;
    alignas(kCacheLine) std::array<std::byte, kRows * kCols * 4> float_bytes;
    std::array<std::byte, kRows * kBlocks * 4> scale_bytes;
    const Matrix floats = Matrix::rows_at(float_bytes.data(), kCols * 4, DType::F32);
    const Matrix scales = Matrix::rows_at(scale_bytes.data(), kBlocks * 4, DType::F32);
    for (Index task = 0; source.next(task); source.checkpoint(kRows * kCols)) {
      const Index row = task / across * kRows;
      const Index col = task % across * kCols;
      const Index height = lesser(kRows, rows - row);
      const Index width = lesser(kCols, cols - col);
      const Index blocks = width / block_length(to.type);
      copy_matrix(from.at(row, col), floats, height, width);
      for (Index line = 0; line < height; ++line) {
        vectors->quantise(floats.at(line, 0).data(), blocks, to.at(row + line, col).values().data(),
                          scales.at(line, 0).data(), to.scales().type == DType::F32);
      }
      copy_matrix(scales, to.at(row, col).scales(), height, blocks);
    }
  });
}

}  // namespace tilegemm::cpu
