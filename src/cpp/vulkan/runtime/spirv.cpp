#include "vulkan/runtime/spirv.hpp"

#include <algorithm>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string_view>

namespace tilegemm::vulkan {
namespace {

struct EmbeddedShader {
  Shader shader;
  std::span<const std::uint32_t> words;
};

// Defines kEmbeddedShaders.
#include "embedded_shaders.inc"

using Words = std::vector<std::uint32_t>;

// Numbers from the SPIR-V specification.
constexpr std::uint32_t kOpExtension = 10;
constexpr std::uint32_t kOpEntryPoint = 15;
constexpr std::uint32_t kOpExecutionMode = 16;
constexpr std::uint32_t kOpCapability = 17;
constexpr std::uint32_t kOpTypeInt = 21;
constexpr std::uint32_t kOpTypeFloat = 22;
constexpr std::uint32_t kOpConstant = 43;
constexpr std::uint32_t kOpDecorate = 71;
constexpr std::uint32_t kOpExecutionModeId = 331;
// OpSpecConstantOp, and then negation, addition, subtraction, products, quotients and remainders.
constexpr std::uint32_t kIntegerOpcodes[]{52, 126, 128, 130, 132, 134, 135, 137, 138, 139};
constexpr std::uint32_t kFastMathModeDecoration = 40;
constexpr std::uint32_t kNoContractionDecoration = 42;
constexpr Index kIdBoundWord = 3;
constexpr Index kHeaderWords = 5;

struct Mode {
  std::uint32_t capability;
  std::uint32_t execution_mode;
};
constexpr Mode kDenormPreserve{4464, 4459};
constexpr Mode kSignedZeroInfNanPreserve{4466, 4461};
constexpr Mode kRoundingModeRte{4467, 4462};
constexpr Mode kFastMathDefault{6029, 6028};

// AllowRecip, AllowContract, AllowReassoc and AllowTransform: all that Vulkan allows by default,
// but for assuming that numbers are finite and that zero has no sign.
constexpr std::uint32_t kMayRearrange = 0x70008;

Words::iterator next_instruction(Words::iterator at) { return at + (*at >> 16); }

Words::iterator find_instruction(Words& module, std::uint32_t opcode) {
  auto at = module.begin() + kHeaderWords;
  while ((*at & 0xFFFF) != opcode) at = next_instruction(at);
  return at;
}

void insert_instruction(Words& module, Words::iterator at, std::uint32_t opcode, Words operands) {
  operands.insert(operands.begin(), static_cast<std::uint32_t>(operands.size() + 1) << 16 | opcode);
  module.insert(at, operands.begin(), operands.end());
}

void require_capability(Words& module, Mode mode) {
  insert_instruction(module, module.begin() + kHeaderWords, kOpCapability, {mode.capability});
}

void add_execution_mode(Words& module, std::uint32_t opcode, Words operands) {
  const auto entry_point = find_instruction(module, kOpEntryPoint);
  operands.insert(operands.begin(), entry_point[2]);
  insert_instruction(module, next_instruction(entry_point), opcode, std::move(operands));
}

void require_mode(Words& module, Mode mode, const Words& widths) {
  if (!widths.empty()) require_capability(module, mode);
  for (const std::uint32_t width : widths) {
    add_execution_mode(module, kOpExecutionMode, {mode.execution_mode, width});
  }
}

void require_extension(Words& module, std::string_view name) {
  Words text(name.size() / 4 + 1);
  std::memcpy(text.data(), name.data(), name.size());
  auto at = module.begin() + kHeaderWords;
  while ((*at & 0xFFFF) == kOpCapability) at = next_instruction(at);
  insert_instruction(module, at, kOpExtension, text);
}

// For each id, whether it names the result of arithmetic on integers.
std::vector<bool> find_integer_results(Words& module) {
  std::vector<bool> found(module[kIdBoundWord]);
  for (auto at = module.begin() + kHeaderWords; at != module.end(); at = next_instruction(at)) {
    if (std::ranges::count(kIntegerOpcodes, *at & 0xFFFF) > 0) found[at[2]] = true;
  }
  return found;
}

// SignedZeroInfNanPreserve leaves out many instructions, such as fused multiply-adds and vectors
// times scalars. Its successor covers them all, and has its own way to say `precise`.
void preserve_special_values_everywhere(Words& module) {
  const std::vector<bool> is_integer = find_integer_results(module);
  const std::uint32_t flags = module[kIdBoundWord]++;
  Words patched(module.begin(), module.begin() + kHeaderWords);
  Words float_types;
  for (auto at = module.begin() + kHeaderWords; at != module.end(); at = next_instruction(at)) {
    const std::uint32_t opcode = *at & 0xFFFF;
    if (opcode == kOpDecorate && at[2] == kNoContractionDecoration) {
      // The compiler also marks the integers in a precise expression, which have no such mode.
      if (is_integer[at[1]]) continue;
      insert_instruction(patched, patched.end(), kOpDecorate, {at[1], kFastMathModeDecoration, 0});
      continue;
    }
    patched.insert(patched.end(), at, next_instruction(at));
    // bfloat16 has a fourth word, and no arithmetic.
    if (opcode == kOpTypeFloat && *at >> 16 == 3) float_types.push_back(at[1]);
    if (opcode == kOpTypeInt && at[2] == 32 && at[3] == 0) {
      insert_instruction(patched, patched.end(), kOpConstant, {at[1], flags, kMayRearrange});
    }
  }
  module = std::move(patched);
  require_capability(module, kFastMathDefault);
  for (const std::uint32_t type : float_types) {
    add_execution_mode(module, kOpExecutionModeId, {kFastMathDefault.execution_mode, type, flags});
  }
  require_extension(module, "SPV_KHR_float_controls2");
}

}  // namespace

// Execution modes cannot be specialised, and a device refuses one that it lacks. Patching them in
// saves compiling every shader once for each combination.
std::vector<std::uint32_t> load_shader(const Shader& wanted, const FloatControls& controls) {
  const auto* shader = std::ranges::find(kEmbeddedShaders, wanted, &EmbeddedShader::shader);
  if (shader == std::end(kEmbeddedShaders))
    throw std::logic_error("no such variant of " + std::string(wanted.name));
  Words module(shader->words.begin(), shader->words.end());
  if (!controls.covers_every_instruction) {
    require_mode(module, kSignedZeroInfNanPreserve, controls.preserves_special_values);
  }
  require_mode(module, kDenormPreserve, controls.keeps_subnormals);
  require_mode(module, kRoundingModeRte, controls.rounds_to_nearest);
  if (module.size() > shader->words.size()) require_extension(module, "SPV_KHR_float_controls");
  if (controls.covers_every_instruction) preserve_special_values_everywhere(module);
  return module;
}

}  // namespace tilegemm::vulkan
