// Fills the triangle below a square's diagonal from the one above it.
#include <cstring>

#include "core/thread_pool.hpp"
#include "cpu/backend.hpp"
#include "cpu/pack/copy_matrix.hpp"

namespace tilegemm::cpu {
namespace {

constexpr Index kSide = 32;

template <class Real>
void conjugate(std::byte* numbers, Index count) {
  for (Index i = 0; i < count; ++i) {
    Real imag;
    std::byte* at = numbers + (2 * i + 1) * sizeof imag;
    std::memcpy(&imag, at, sizeof imag);
    imag = -imag;
    std::memcpy(at, &imag, sizeof imag);
  }
}

void mirror_tile(const Matrix& from, const Matrix& to, Index rows, Index cols, bool is_on_diagonal,
                 Symmetry symmetry) {
  if (!is_on_diagonal && symmetry == Symmetry::Symmetric) {
    copy_matrix(from, to, rows, cols);
    return;
  }
  alignas(kCacheLine) std::array<std::byte, kSide * kSide * size_of(DType::C128)> buffer;
  const Index size = size_of(to.type);
  const Matrix tile = Matrix::rows_at(buffer.data(), cols * size, to.type);
  copy_matrix(from, tile, rows, cols);
  if (symmetry == Symmetry::Hermitian) {
    (to.type == DType::C64 ? conjugate<float> : conjugate<double>)(tile.data(), rows * cols);
  }
  if (!is_on_diagonal) {
    copy_matrix(tile, to, rows, cols);
    return;
  }
  for (Index row = 0; row < rows; ++row) {
    if (symmetry == Symmetry::Hermitian)
      std::memset(tile.at(row, row).data() + size / 2, 0, size / 2);
    copy_matrix(tile.at(row, 0), to.at(row, 0), 1, row + 1);
  }
}

}  // namespace

void mirror(const Copy& copy) {
  const Index bands = ceil_div(copy.m, kSide);
  constexpr Index kElementsPerThread = 32'768;
  const Index threads =
      lesser(thread_count(), 1 + copy.batch_count() * copy.m * copy.m / kElementsPerThread);
  run_parallel(copy.batch_count() * bands, static_cast<int>(threads), [&](TaskSource& source) {
    for (Index task = 0; source.next(task);) {
      const Copy::Matrices item = copy.item(task / bands);
      const Index row = task % bands * kSide;
      const Index rows = lesser(kSide, copy.m - row);
      for (Index col = 0; col <= row; col += kSide) {
        mirror_tile(item[Copy::kFrom].at(row, col), item[Copy::kTo].at(row, col), rows,
                    col == row ? rows : kSide, col == row, copy.mirrors);
      }
      source.checkpoint(rows * row);
    }
  });
}

}  // namespace tilegemm::cpu
