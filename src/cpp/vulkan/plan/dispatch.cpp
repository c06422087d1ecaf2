// What each run of a shader is told.
#include <cstring>

#include "vulkan/families/family.hpp"

namespace tilegemm::vulkan {
namespace {

// One long line of workgroups, folded to respect the limit on the grid's x axis.
std::array<uint, 3> linear_grid(Index workgroups, Index slices, const Gpu& gpu) {
  const Index rows = ceil_div(workgroups, gpu.max_workgroups_x);
  return {static_cast<uint>(ceil_div(workgroups, rows)), static_cast<uint>(rows),
          static_cast<uint>(slices)};
}

// `rows` is the axis of the dispatch that runs across the rows of the weights.
void use_weights(Dispatch& dispatch, const View& view, Axis rows) {
  dispatch.views[kB] = &view;
  const BlockFormat& format = format_of(view.type);
  const std::array<Index, 9> values{format.low.width,     format.high.width,  format.zero,
                                    format.scales.width,  format.run,         format.has_offsets(),
                                    format.factor_bits(), format.factor_zero, format.block_steps()};
  std::ranges::copy(values, &dispatch.constants[LOW_BITS]);
  std::memcpy(&dispatch.constants[TABLE_0], format.table.data(), format.table.size());
  const auto keeps_fours = [&](Axis axis) {
    if (dispatch.size[axis] <= 1) return true;
    return axis == rows ? view.strides[axis] == kRowPitch : view.strides[axis] / kRowPitch % 4 == 0;
  };
  dispatch.constants[B_ALIGNED] =
      view.address / kRowPitch % 4 == 0 && std::ranges::all_of(kAxes, keeps_fours);
}

void use(Dispatch& dispatch, Role role, const View& view) {
  dispatch.views[role] = &view;
  dispatch.constants[static_cast<int>(A_TYPE) + role] = static_cast<uint>(view.type);
  if (role == kOut) dispatch.constants[OUT_ALIGNED] = view.has_aligned_runs(kN, 4, dispatch.size);
}

void add_epilogue(Dispatch& dispatch, const Problem& problem, const Views& views) {
  for (const Role role : kRoles) {
    if (role > kB && problem.uses(role)) use(dispatch, role, views[role]);
  }
  dispatch.constants[ACTIVATION] = static_cast<uint>(problem.activation);
  dispatch.flags |=
      FINISHES | (problem.alpha.is_one ? 0 : HAS_ALPHA) | (problem.beta.is_one ? 0 : HAS_BETA);
}

// One thread for each quad of the result.
Dispatch elementwise(const Shader& shader, const Extents& size, const Gpu& gpu) {
  Dispatch dispatch{shader, kDefaultConstants, size};
  dispatch.constants[N_FITS] = size[kN] % 4 == 0;
  dispatch.workgroups = linear_grid(ceil_div(quads_in(size), dispatch.constants[THREADS]), 1, gpu);
  dispatch.work = elementwise_work(size);
  return dispatch;
}

// For a product.
void lay_out_grid(Dispatch& dispatch, const Gpu& gpu) {
  const Constants& constants = dispatch.constants;
  const Extents& size = dispatch.size;
  const Index down = ceil_div(size[kM], constants[TILE_M]);
  const Index across = ceil_div(size[kN], constants[TILE_N]);
  const Index slices = ceil_div(size[kK], dispatch.slice_depth);
  const Index parts_per_workgroup = constants[THREADS] / constants[K_THREADS];
  dispatch.workgroups =
      dispatch.family->is_tiled
          ? std::array{static_cast<uint>(across), static_cast<uint>(down),
                       static_cast<uint>(items_in(size) * slices)}
          : linear_grid(ceil_div(items_in(size) * down * across, parts_per_workgroup), slices, gpu);
}

Dispatch decode_dispatch(const View& from, const View& to, const Extents& size, const Gpu& gpu) {
  Dispatch dispatch = elementwise({"decode", DType::F32, DType::F32}, size, gpu);
  const bool takes_quads = from.strides[kN] == 1 && from.address % 4 == 0;
  dispatch.constants[B_CONTIGUOUS] = takes_quads;
  const Index threads = 32 * items_in(size) * ceil_div(size[kM], kGroupRows) *
                        ceil_div(size[kN], takes_quads ? kStepLength : kStepQuads);
  dispatch.workgroups = linear_grid(ceil_div(threads, dispatch.constants[THREADS]), 1, gpu);
  use_weights(dispatch, from, kM);
  use(dispatch, kOut, to);
  return dispatch;
}

}  // namespace

Dispatch product_dispatch(const Problem& problem, const Gpu& gpu, const Plan& plan,
                          const Views& views, const Extents& size, uint flags) {
  Dispatch dispatch{plan.shader, plan.constants,   size,  {},
                    {},          plan.slice_depth, flags, work_of(plan, size)};
  Constants& constants = dispatch.constants;
  const bool is_tiled = plan.family->is_tiled;
  constants[CONJUGATES_A] = problem.conjugates_a;
  constants[CONJUGATES_B] = problem.conjugates_b;
  constants[MIRRORS] = plan.mirrors && is_tiled;
  if (size[kK] < constants[TILE_K]) constants[STAGES] = 1;
  constants[M_FITS] = size[kM] % constants[TILE_M] == 0;
  constants[N_FITS] = size[kN] % constants[TILE_N] == 0;
  constants[K_FITS] = size[kK] % (is_tiled ? constants[TILE_K] : 4) == 0;
  for (const int role : {kA, kB}) {
    const View& view = views[role];
    if (has_blocks(view.type)) {
      use_weights(dispatch, view, kN);
      constants[K_FITS] = size[kK] % constants[TILE_K] == 0;
      continue;
    }
    const Axis minor = view.minor_axis();
    use(dispatch, static_cast<Role>(role), view);
    constants[A_ALONG_K + role] = minor == kK;
    constants[A_CONTIGUOUS + role] = view.strides[minor] == size_of(view.type);
    constants[A_ALIGNED + role] = view.has_aligned_runs(minor, constants[RUN_LENGTH], size);
  }
  if ((flags & FINISHES) != 0) add_epilogue(dispatch, problem, views);

  dispatch.family = plan.family;
  lay_out_grid(dispatch, gpu);
  if (plan.family->set_constants != nullptr) plan.family->set_constants(dispatch);
  return dispatch;
}

Dispatch finish_dispatch(const Problem& problem, const Gpu& gpu, const Plan& plan,
                         const Views& views, const Extents& size) {
  const DType slices = plan.keeps_integer_sums ? DType::I32 : problem.accumulator;
  Dispatch dispatch = elementwise({"finish", slices, problem.accumulator}, size, gpu);
  add_epilogue(dispatch, problem, views);
  return dispatch;
}

Dispatch copy_dispatch(View& from, View& to, Extents size, DType through, const Gpu& gpu) {
  const View& leader = has_blocks(from.type) ? from : to;
  const auto by_lines = [major = leader.major_axis(),
                         minor = leader.minor_axis()](const Extents& axes) {
    return Extents{axes[kOuterBatch], axes[kInnerBatch], axes[major], axes[minor], 0};
  };
  size = by_lines(size);
  for (View* view : {&from, &to}) {
    view->strides = by_lines(view->strides);
    view->row_axis = kM;
    view->col_axis = kN;
  }
  if (has_blocks(from.type)) return decode_dispatch(from, to, size, gpu);
  Dispatch dispatch = elementwise({"copy", through, through}, size, gpu);
  Constants& constants = dispatch.constants;
  const bool turns = from.minor_axis() == kM && size[kM] >= 4 && size[kN] >= 4;
  constants[TURNS] = turns;
  constants[A_ALIGNED] = from.has_aligned_runs(turns ? kM : kN, 4, size);
  // A patch has 512 elements. Narrow ones waste fewer threads on short lines.
  constants[TILE_N] = turns ? 32 : size[kN] > 256 ? 512 : size[kN] > 16 ? 32 : 4;
  constants[TILE_M] = 512 / constants[TILE_N];
  const Index patches = items_in(size) * ceil_div(size[kM], constants[TILE_M]) *
                        ceil_div(size[kN], constants[TILE_N]);
  dispatch.workgroups = linear_grid(ceil_div(32 * patches, constants[THREADS]), 1, gpu);
  use(dispatch, kA, from);
  use(dispatch, kOut, to);
  if (!stores_whole_quads(dispatch) && constants[TILE_N] > 4) {
    constants[QUAD_STEP] = constants[TILE_N] / 4;
    constants[N_FITS] = constants[OUT_ALIGNED] = false;
    if (!turns) constants[A_ALIGNED] = false;
  }
  return dispatch;
}

Dispatch take_dispatch(const View& from, const View& rows, const View& to, const Extents& size,
                       Index first_group, Index groups, const Gpu& gpu) {
  Dispatch dispatch = elementwise({"take", DType::I32, DType::I32}, size, gpu);
  const Index threads = items_in(size) * size[kM] * size[kN];
  dispatch.workgroups = linear_grid(ceil_div(threads, dispatch.constants[THREADS]), 1, gpu);
  use(dispatch, kA, from);
  use(dispatch, kB, rows);
  use(dispatch, kOut, to);
  dispatch.constants[N_FITS] = dispatch.constants[OUT_ALIGNED] = false;
  struct Named {
    TAKE_ARGUMENTS
  };
  const Named named{word(size[kM]),
                    word(size[kN]),
                    word(size[kInnerBatch]),
                    word(items_in(size)),
                    word(first_group * size[kN]),
                    word(groups * size[kN])};
  dispatch.set_own(named).covered[kA][kInnerBatch] = groups;
  return dispatch;
}

std::optional<Dispatch> generalised(Dispatch dispatch, const Gpu& gpu) {
  const Constants special = dispatch.constants;
  Constants& constants = dispatch.constants;
  const Family* family = dispatch.family;
  if (family != nullptr && family->generalise == nullptr) return std::nullopt;
  constants[M_FITS] = constants[N_FITS] = constants[OUT_ALIGNED] = false;
  if (family != nullptr) {
    for (const Constant promise :
         {K_FITS, A_CONTIGUOUS, B_CONTIGUOUS, A_ALIGNED, B_ALIGNED, B_ALONG_K}) {
      constants[promise] = false;
    }
    constants[A_ALONG_K] = true;
    family->generalise(dispatch, gpu);
    lay_out_grid(dispatch, gpu);
    // Now that the grid is set, the shader can find this in its arguments instead.
    if (!family->is_tiled)
      dispatch.flags |= std::exchange(constants[K_THREADS], 0) * K_THREADS_UNIT;
  }
  const bool fits = dispatch.workgroups[0] <= gpu.max_workgroups_x &&
                    dispatch.workgroups[1] <= gpu.max_workgroups_yz;
  return fits && constants != special ? std::optional{dispatch} : std::nullopt;
}

Dispatch mirror_dispatch(View& from, View& to, const Extents& start, const Extents& size,
                         Symmetry symmetry, const Gpu& gpu) {
  const Index diagonal = start[to.minor_axis()] - start[to.major_axis()];
  const bool is_turned = to.minor_axis() == kM;
  Dispatch dispatch = copy_dispatch(from, to, size, DType::I32, gpu);
  dispatch.constants[MIRRORS] = true;
  dispatch.constants[CONJUGATES_A] = symmetry == Symmetry::Hermitian;
  dispatch.size[kK] = diagonal;
  dispatch.flags = is_turned ? IS_TURNED : 0;
  return dispatch;
}

}  // namespace tilegemm::vulkan
