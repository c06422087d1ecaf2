// The family for most products: each thread sums a part of a tile in its registers.
#include "vulkan/families/family.hpp"

namespace tilegemm::vulkan {
namespace {

void fill_plan(const Problem& problem, const Gpu& gpu, Plan& plan) {
  const Index size = size_of(problem.accumulator);
  plan.shader = {"register", problem.accumulator, problem.accumulator};
  plan.reads_to_realign = size == 4 ? 16 : 0;
  const auto fit = [&](const Tile& tile) {
    const Index most_sum_bytes = size == 4 ? 512 : 256;
    const Index threads = tile.m / tile.part_m * (tile.n / tile.part_n);
    const Index shared_bytes = ((tile.m + tile.n) * tile.k + 64) * size * tile.stages;
    const bool fits = tile.part_m * tile.part_n * size <= most_sum_bytes &&
                      threads <= gpu.max_threads && shared_bytes <= gpu.shared_bytes;
    return fits ? std::optional{threads} : std::nullopt;
  };
  choose_tile(problem, gpu, size > 4 ? gpu.profile.wide_register_tiles : gpu.profile.register_tiles,
              fit, plan);
}

void set_constants(Dispatch& dispatch) {
  if (dispatch.views[kOut] == nullptr || (dispatch.flags & ADDS_PARTIAL_SUMS) != 0) return;
  // Partial sums are kept as quads of neighbours. So are elements narrower than a word, for which
  // neighbouring threads would contend.
  const Index size = size_of(dispatch.views[kOut]->type);
  if (size > 4 || (size == 4 && dispatch.constants[OUT_ALIGNED] == 0)) {
    dispatch.constants[QUAD_STEP] = dispatch.constants[TILE_N] / 4;
  }
}

}  // namespace

constinit const Family kRegister{"register",         true,       nullptr,       nullptr,
                                 &out_is_transposed, &fill_plan, &set_constants};

}  // namespace tilegemm::vulkan
