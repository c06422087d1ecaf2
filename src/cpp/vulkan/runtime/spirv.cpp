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
constexpr Index kHeaderWords = 5;

struct Mode {
  std::uint32_t capability;
  std::uint32_t execution_mode;
};
constexpr Mode kDenormPreserve{4464, 4459};
constexpr Mode kSignedZeroInfNanPreserve{4466, 4461};
constexpr Mode kRoundingModeRte{4467, 4462};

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

void require_mode(Words& module, Mode mode, const Words& widths) {
  if (widths.empty()) return;
  insert_instruction(module, module.begin() + kHeaderWords, kOpCapability, {mode.capability});
  for (const std::uint32_t width : widths) {
    const auto entry_point = find_instruction(module, kOpEntryPoint);
    insert_instruction(module, next_instruction(entry_point), kOpExecutionMode,
                       {entry_point[2], mode.execution_mode, width});
  }
}

void require_extension(Words& module, std::string_view name) {
  Words text(name.size() / 4 + 1);
  std::memcpy(text.data(), name.data(), name.size());
  auto at = module.begin() + kHeaderWords;
  while ((*at & 0xFFFF) == kOpCapability) at = next_instruction(at);
  insert_instruction(module, at, kOpExtension, text);
}

}  // namespace

// Execution modes cannot be specialised, and a device refuses one that it lacks. Patching them in
// saves compiling every shader once for each combination.
std::vector<std::uint32_t> load_shader(const Shader& wanted, const FloatControls& controls) {
  const auto* shader = std::ranges::find(kEmbeddedShaders, wanted, &EmbeddedShader::shader);
  if (shader == std::end(kEmbeddedShaders))
    throw std::logic_error("no such variant of " + std::string(wanted.name));
  Words module(shader->words.begin(), shader->words.end());
  require_mode(module, kSignedZeroInfNanPreserve, controls.preserves_special_values);
  require_mode(module, kDenormPreserve, controls.keeps_subnormals);
  require_mode(module, kRoundingModeRte, controls.rounds_to_nearest);
  if (module.size() > shader->words.size()) require_extension(module, "SPV_KHR_float_controls");
  return module;
}

}  // namespace tilegemm::vulkan
