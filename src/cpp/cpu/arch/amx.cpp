// Intel's matrix units, for 8-bit integers and bfloat16. They treat subnormals as zero.
#include "cpu/arch/avx512.hpp"
#include "cpu/kernels/bfloat16_weights.hpp"
#include "cpu/kernels/byte_quads.hpp"
#include "cpu/kernels/pairs.hpp"

namespace tilegemm::cpu {
namespace {

struct Amx : Avx512VnniOperations<Amx> {
  // Each word gets the high half of `low`'s, and above it that of `high`'s.
  template <class Words>
  TILEGEMM_INLINE static Words pair_high_halves(Words low, Words high) {
    const __m512i places = _mm512_set4_epi32(0x0F0E, 0x0B0A, 0x0706, 0x0302);
    return bits_as<Words>(_mm512_mask_shuffle_epi8(bits_as<__m512i>(high), 0x3333333333333333,
                                                   bits_as<__m512i>(low), places));
  }

  // The high halves of all the words of `first`, and then those of `second`.
  template <class Words>
  TILEGEMM_INLINE static auto join_high_halves(Words first, Words second) {
    using Halves = VectorOf<std::uint16_t, kVectorBytes>;
    return [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
      return shuffle<Amx, (2 * I + 1)...>(bits_as<Halves>(first), bits_as<Halves>(second));
    }(std::make_integer_sequence<int, kLanesOf<Halves>>{});
  }
};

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
  if constexpr (K::kGroup == 4) {         \
    _tile_dpbusd(sums, a, b);             \
  } else {                                \
    _tile_dpbf16ps(sums, a, b);           \
  }

template <class K>
void multiply_grid(const KernelCall& call, const std::byte* a, const std::byte* b,
                   std::byte* grid) {
  _tile_zero(0);
  _tile_zero(1);
  _tile_zero(2);
  _tile_zero(3);
  const Index a_stride = call.a.stride;
  const Index b_stride = call.b.stride;
  for (Index k = call.depth; k > 0; k -= kSide, a += kRowBytes, b += kSide * b_stride) {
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

template <class K>
void store_grid(const KernelCall& call, Index row, Index col, const std::byte* panel,
                const std::byte* grid) {
  const KernelCall local = call;
  const Index rows = lesser(kGridSide, local.rows - row);
  for (Index half = 0; half < 2 && col + half * kSide < local.cols; ++half) {
    const int lanes = static_cast<int>(lesser(kSide, local.cols - col - half * kSide));
    const Index offset = col * K::kLaneSize + half * kRowBytes;
    for (Index r = 0; r < rows; ++r) {
      auto sums = load<typename K::Vector>(grid + (2 * r + half) * kRowBytes);
      if constexpr (K::kHasCorrections) {
        sums +=
            K::broadcast(local.a.data + (row + r) * local.a.stride + local.depth * K::kLaneSize) +
            K::template read<false>(panel + local.depth * local.b.stride + half * kRowBytes, 0);
      }
      if (local.addend != nullptr) {
        sums +=
            K::template read<true>(local.addend + (row + r) * local.addend_stride + offset, lanes);
      }
      K::template write<true>(local.sums + (row + r) * local.sums_stride + offset, sums, lanes);
    }
  }
}

template <class K>
void tile_product(const KernelCall& call) {
  alignas(64) std::byte grid[kGridSide * 2 * kRowBytes];
  // Another library on this thread may have its own configuration, so ours is loaded every time.
  _tile_loadconfig(&kTileConfig);
  for (Index row = 0; row < call.rows; row += kGridSide) {
    const std::byte* panel = call.b.data;
    for (Index col = 0; col < call.cols; col += kGridSide, panel += call.b.panel_stride) {
      if (row >= call.rows_before(col + kGridSide)) continue;
      multiply_grid<K>(call, call.a.data + row * call.a.stride, panel, grid);
      store_grid<K>(call, row, col, panel, grid);
    }
  }
  _tile_release();
}

constexpr Loop kByteLoop[]{{&tile_product<ByteQuads<Amx>>,
                            {&ByteQuads<Amx>::kCorrectedLines},
                            {&ByteQuads<Amx>::kCorrectedPanels}}};
constexpr Loop kBfloat16Loop[]{{&tile_product<Bfloat16Pairs<Amx>>, {&kLines}, {&kGroupedPanels}}};
constexpr Loop kWeightsLoop[]{{&tile_product<Bfloat16Pairs<Amx>>,
                               {&Bfloat16Weights<Amx>::kActivations},
                               {&Bfloat16Weights<Amx>::kWeights}}};

// The loops read whole tiles, so both operands are always packed, which pads them.
constexpr Kernel tile_kernel(const char* name, DType element, Accepts accepts,
                             std::span<const Loop> loops) {
  accepts.least_side = kSide;
  accepts.least_depth = 32;
  return {.name = name,
          .accepts = accepts,
          .element = element,
          .sum = is_floating(element) ? DType::F32 : DType::I32,
          .group = 4 / size_of(element),
          .vector_lanes = kGridSide,
          .tile_rows = kGridSide,
          .tile_cols = kGridSide,
          .depth_step = kSide,
          .lanes_per_cycle = 256,
          .flushes_subnormals = is_floating(element),
          .outer = loops};
}

constexpr std::array kKernels{
    tile_kernel("i8x4_tiles", DType::I8, {kBytes, kBytes}, kByteLoop),
    tile_kernel("bf16x2_tiles", DType::BF16, {set_of(DType::BF16), set_of(DType::BF16)},
                kBfloat16Loop),
    tile_kernel("rounded_bf16x2_tiles", DType::BF16,
                {.b = kWeightTypes, .is_shortcut = true, .least_rows = 40}, kWeightsLoop)};

}  // namespace

extern constinit const KernelSet kAmxSet{kKernels};

}  // namespace tilegemm::cpu
