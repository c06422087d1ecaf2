// How work is carried out on a Vulkan device. Nothing here needs a driver.
#pragma once

#include <optional>
#include <string_view>

#include "vulkan/plan/profile.hpp"
#include "vulkan/plan/view.hpp"

namespace tilegemm::vulkan {

using uint = std::uint32_t;
#include "lists/shader_interface.inc"
using OwnArguments = std::array<uint, 7>;
struct Arguments {
  OwnArguments own;
  LAYOUT_ARGUMENTS
};
static_assert(sizeof(Arguments) <= 128, "Vulkan promises only 128 bytes of push constants");

#define TILEGEMM_CONSTANT_NUMBER(number, type, name, value) name = (number),
#define TILEGEMM_CONSTANT_DEFAULT(number, type, name, value) uint{value},
enum Constant : std::uint8_t { THREADS, SHADER_CONSTANTS(TILEGEMM_CONSTANT_NUMBER) };
inline constexpr std::array kDefaultConstants{uint{128},
                                              SHADER_CONSTANTS(TILEGEMM_CONSTANT_DEFAULT)};
using Constants = std::remove_const_t<decltype(kDefaultConstants)>;

inline void set_tile(Constants& constants, const Tile& tile, Index threads) {
  const std::array values{threads,     tile.m,      tile.n,      tile.k,
                          tile.part_m, tile.part_n, tile.stages, tile.k_threads};
  std::ranges::copy(values, constants.begin());
}

// A file in shaders/, and one of the variants that it declares.
struct Shader {
  std::string_view name;
  DType element;
  DType sum;
  auto operator<=>(const Shader&) const = default;
};

struct Family;

struct Plan {
  const Family* family = nullptr;  // Null if K is empty, so that only the epilogue runs.
  bool mirrors = false;  // Only sums on and above the diagonal are wanted; the rest are copies.
  bool keeps_integer_sums = false;  // They become the accumulator's floats only to be finished.

  // The family sets these.
  Shader shader{};
  Constants constants = kDefaultConstants;
  double speed = 1;  // Beside that of tiled float32 arithmetic.
  Index reads_to_realign =
      0;  // How often an unaligned operand must be read to repay a copy, if ever.
  bool reads_along_k = false;  // Whether operands that lie the other way must be copied.
  // These two fix the order of each sum. A dispatch sums `slices` slices of K side by side, each on
  // top of what the previous dispatch left for it; the slices are added up last.
  Index slice_depth = 1;
  Index slices = 1;

  // Operands on the device whose blocks are first copied to lines that suit vector loads.
  std::array<bool, kRoleCount> realigns{};
  // Set if quantised weights are first decoded, block by block, for a family that cannot read them.
  std::optional<DType> decodes_to;
  // The piece of the problem that is on the device and bound at one time.
  Extents block{};

  [[nodiscard]] Index constant(Constant name) const { return constants[name]; }
  // The type and order of axes of the dense copy that the device makes of each block, if it makes
  // one.
  [[nodiscard]] std::optional<View> copy_of(const View& view, Role role) const {
    if (has_blocks(view.type) && decodes_to) return view.as(*decodes_to, view.minor_axis());
    if (!realigns[role]) return std::nullopt;
    return view.as(view.type, reads_along_k ? kK : view.minor_axis());
  }
  [[nodiscard]] Index dispatch_depth() const { return slices * slice_depth; }
  [[nodiscard]] bool finishes_apart() const { return slices > 1 || keeps_integer_sums; }
  [[nodiscard]] bool needs_partial_sums(Index k) const {
    return finishes_apart() || k > slice_depth;
  }
};

// Quads in one slice of a block's partial sums.
constexpr Index quads_in(const Extents& size) {
  return items_in(size) * size[kM] * ceil_div(size[kN], 4);
}

// One run of a shader, on matrices that are all on the device.
struct Dispatch {
  Shader shader;
  Constants constants;
  Extents size;
  std::array<uint, 3> workgroups{};
  std::array<const View*, kRoleCount> views{};  // Null for those that it does not use.
  Index slice_depth = 1;
  uint flags = 0;
  double work = 0;
  const Family* family = nullptr;  // Set for a product.

  // A shader that is not shaped like a product has these in place of `size` and what follows it.
  struct Own {
    OwnArguments arguments;
    std::array<Extents, kRoleCount> covered;  // The part of each matrix that it touches.
  };
  std::optional<Own> own;

  // `named` is a structure of one of the lists of arguments. Each matrix starts out covering
  // `size`.
  template <class Named>
  Own& set_own(const Named& named) {
    own = Own{std::bit_cast<OwnArguments>(named), {}};
    own->covered.fill(size);
    return *own;
  }
  [[nodiscard]] const Extents& covered(Role role) const { return own ? own->covered[role] : size; }
};

constexpr uint word(Index value) { return static_cast<uint>(value); }

// If not, quads are better spread out. Elements narrower than a word never are, because
// neighbouring threads would contend for it.
inline bool stores_whole_quads(const Dispatch& dispatch) {
  const Index size = size_of(dispatch.views[kOut]->type);
  return size < 4 || (size == 4 && dispatch.constants[OUT_ALIGNED] != 0);
}

// These depend on nothing but their arguments (planner.cpp).

// It may transpose `problem`. The family that is named is used wherever it applies. Throws
// DeviceError if the device lacks the problem's type.
Plan make_plan(Problem& problem, const Gpu& gpu, std::string_view forced_family = {});

// Transfers included. Infinite for a software device, and for one that lacks the type.
double estimate_seconds(Problem problem, const Gpu& gpu);

// The type that a copy casts through. Throws DeviceError if the device lacks it.
DType type_for_copy(const Copy& copy, const Gpu& gpu);

// Blocks that respect every limit of the device (blocking.cpp). Only fixed limits count, never the
// memory that happens to be free, so the same call always gives the same bits.

// Sets `plan.block`, and shortens the plan's slices if nothing else will do.
void choose_block(const Problem& problem, const Gpu& gpu, Plan& plan);
Extents choose_block(const Copy& copy, const Gpu& gpu);

// The multiply-adds of one dispatch, weighted by how slow their type and family are.
double work_of(const Plan& plan, const Extents& size);
constexpr double elementwise_work(const Extents& size) { return 128 * as_double(quads_in(size)); }

// What each shader is told (dispatch.cpp).

using Views = std::array<View, kRoleCount>;
// `flags` may have ADDS_PARTIAL_SUMS, FINISHES and IS_ON_DIAGONAL.
Dispatch product_dispatch(const Problem& problem, const Gpu& gpu, const Plan& plan,
                          const Views& views, const Extents& size, uint flags);
// Here K counts the slices of partial sums.
Dispatch finish_dispatch(const Problem& problem, const Gpu& gpu, const Plan& plan,
                         const Views& views, const Extents& size);
// It may swap the axes of both views, to write along the lines of `to`, or of quantised weights.
Dispatch copy_dispatch(View& from, View& to, Extents size, DType through, const Gpu& gpu);
// For a block of the result, and the `groups` items of `from` that start with number `first_group`.
Dispatch take_dispatch(const View& from, const View& rows, const View& to, const Extents& size,
                       Index first_group, Index groups, const Gpu& gpu);
// For the block at `start` of a copy that mirrors.
Dispatch mirror_dispatch(View& from, View& to, const Extents& start, const Extents& size,
                         Symmetry symmetry, const Gpu& gpu);

// A dispatch that gives the same bits more slowly, with a shader that serves far more shapes.
std::optional<Dispatch> generalised(Dispatch dispatch, const Gpu& gpu);

}  // namespace tilegemm::vulkan
