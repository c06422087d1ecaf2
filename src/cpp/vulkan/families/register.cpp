// The family for most products: each thread sums a part of a tile in its registers.
#include "vulkan/families/family.hpp"

namespace tilegemm::vulkan {
namespace {

void fill_plan(const Problem& problem, const Gpu& gpu, Plan& plan) {
  const Index size = size_of(problem.accumulator);
  plan.shader = {"register", problem.accumulator, problem.accumulator};
  plan.reads_to_realign = size == 4 ? 16 : 0;
  const auto fit = [&](const Tile& tile) {
    constexpr Index kMostSumBytes = 512;
    const Index threads = tile.m / tile.part_m * (tile.n / tile.part_n);
    const Index shared_bytes = ((tile.m + tile.n) * tile.k + 64) * size * tile.stages;
    const bool fits = tile.part_m * tile.part_n * size <= kMostSumBytes &&
                      threads <= gpu.max_threads && shared_bytes <= gpu.shared_bytes;
    return fits ? std::optional{threads} : std::nullopt;
  };
  const Profile& profile = gpu.profile;
  const auto& wide = size > 8 ? profile.widest_register_tiles : profile.wide_register_tiles;
  choose_tile(problem, gpu, size > 4 ? wide : profile.register_tiles, fit, {}, plan);
}

void set_constants(Dispatch& dispatch) {
  // Partial sums are kept as quads of neighbours.
  if (dispatch.views[kOut] == nullptr || (dispatch.flags & ADDS_PARTIAL_SUMS) != 0) return;
  if (!stores_whole_quads(dispatch)) dispatch.constants[QUAD_STEP] = dispatch.constants[TILE_N] / 4;
}

// Of a tile, only its depth bears on the order of terms.
void generalise(Dispatch& dispatch, const Gpu& /*gpu*/) {
  Constants& constants = dispatch.constants;
  constants[THREADS] = 64;
  constants[TILE_M] = constants[TILE_N] = 32;
  constants[PART_M] = constants[PART_N] = 4;
  constants[STAGES] = constants[QUAD_STEP] = 1;
}

}  // namespace

constinit const Family kRegister{"register",         true,       nullptr,        nullptr,
                                 &out_is_transposed, &fill_plan, &set_constants, &generalise};

}  // namespace tilegemm::vulkan
