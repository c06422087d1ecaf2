// Intel's matrix units, for 8-bit integers and bfloat16. They treat subnormals as zero.
#include "cpu/arch/avx512.hpp"
#include "cpu/arch/sets.hpp"
#include "cpu/kernels/microkernel.hpp"
#include "cpu/kernels/rebias.hpp"

namespace tilegemm::cpu {
namespace {

struct Amx : Avx512VnniOperations<Amx> {};

// A tile register is 16 rows of 16 lanes. Registers 0 to 3 hold a 2 by 2 grid of sums, 4 and 5
// come from `a`, and 6 and 7 from `b`.
constexpr Index kSide = 16;
constexpr Index kRowBytes = 64;
constexpr Index kGridSide = 2 * kSide;

struct alignas(64) TileConfig {
  std::uint8_t palette = 1;
  std::uint8_t reserved[15] = {};
  std::uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  std::uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};
constexpr TileConfig kTileConfig;

// The intrinsics take register numbers only as literals.
#define TILEGEMM_TILE_PRODUCT(sums, a, b) \
  if constexpr (F == Format::I8x4) {      \
    _tile_dpbusd(sums, a, b);             \
  } else {                                \
    _tile_dpbf16ps(sums, a, b);           \
  }

template <Format F>
void multiply_grid(const Block& block, const std::byte* a, const std::byte* b, std::byte* grid) {
  _tile_zero(0);
  _tile_zero(1);
  _tile_zero(2);
  _tile_zero(3);
  const Index a_stride = block.a_stride;
  const Index b_stride = block.b_stride;
  for (Index k = block.depth; k > 0; k -= kSide, a += kRowBytes, b += kSide * b_stride) {
    _tile_loadd(4, a, a_stride);
    _tile_loadd(6, b, b_stride);
    TILEGEMM_TILE_PRODUCT(0, 4, 6)
    _tile_loadd(7, b + kRowBytes, b_stride);
    TILEGEMM_TILE_PRODUCT(1, 4, 7)
    _tile_loadd(5, a + kSide * a_stride, a_stride);
    TILEGEMM_TILE_PRODUCT(2, 5, 6)
    TILEGEMM_TILE_PRODUCT(3, 5, 7)
  }
  constexpr Index kGridStride = 2 * kRowBytes;
  _tile_stored(0, grid, kGridStride);
  _tile_stored(1, grid + kRowBytes, kGridStride);
  _tile_stored(2, grid + kSide * kGridStride, kGridStride);
  _tile_stored(3, grid + kSide * kGridStride + kRowBytes, kGridStride);
  asm volatile("" ::: "memory");  // GCC's tile intrinsics do not declare what they touch.
}

template <Format F>
void store_grid(const Block& block, Index row, Index col, const std::byte* panel,
                const std::byte* grid) {
  using K = Microkernel<Amx, F>;
  const Block local = block;
  const Index rows = lesser(kGridSide, local.rows - row);
  for (Index half = 0; half < 2 && col + half * kSide < local.cols; ++half) {
    const int lanes = static_cast<int>(lesser(kSide, local.cols - col - half * kSide));
    const Index offset = col * K::kLaneSize + half * kRowBytes;
    for (Index r = 0; r < rows; ++r) {
      auto sums = load<typename K::Vector>(grid + (2 * r + half) * kRowBytes);
      if constexpr (K::kHasCorrections) {
        sums += K::broadcast(local.a + (row + r) * local.a_stride + local.depth * K::kLaneSize) +
                K::template read<false>(panel + local.depth * local.b_stride + half * kRowBytes, 0);
      }
      if (local.addend != nullptr) {
        sums +=
            K::template read<true>(local.addend + (row + r) * local.addend_stride + offset, lanes);
      }
      K::template write<true>(local.sums + (row + r) * local.sums_stride + offset, sums, lanes);
    }
  }
}

template <Format F>
void tile_product(const Block& block) {
  alignas(64) std::byte grid[kGridSide * 2 * kRowBytes];
  // Another library on this thread may have its own configuration, so ours is loaded every time.
  _tile_loadconfig(&kTileConfig);
  for (Index row = 0; row < block.rows; row += kGridSide) {
    const std::byte* panel = block.b;
    for (Index col = 0; col < block.cols; col += kGridSide, panel += block.b_panel_stride) {
      multiply_grid<F>(block, block.a + row * block.a_stride, panel, grid);
      store_grid<F>(block, row, col, panel, grid);
    }
  }
  _tile_release();
}

template <Format F>
constexpr Kernel kTileKernel{
    .format = F,
    .vector_lanes = kGridSide,
    .tile_rows = kGridSide,
    .tile_cols = kGridSide,
    .depth_step = kSide,
    .lanes_per_cycle = 256,
    .outer = {&tile_product<F>},
    .rebias = F == Format::I8x4 ? &rebias<Amx> : nullptr,
};

}  // namespace

constinit const KernelSet kAmxSet = [] {
  KernelSet set{};
  set.kernels[static_cast<int>(Format::I8x4)] = &kTileKernel<Format::I8x4>;
  set.kernels[static_cast<int>(Format::BF16x2)] = &kTileKernel<Format::BF16x2>;
  return set;
}();

}  // namespace tilegemm::cpu
