// The packers that kernels share. Each converts to the kernel's element type as it goes, and pads
// K with zeros to whole lanes. Lines and panels have one spare lane along K, for a kernel's own
// use.
#pragma once

#include "cpu/kernels/kernel.hpp"

namespace tilegemm::cpu {

Index bytes_of_lines(const Kernel& kernel, Index lines, Index depth);
Index bytes_of_panels(const Kernel& kernel, Index lines, Index depth);

Operand pack_lines(const PackJob& job);
Operand pack_panels(const PackJob& job);
// For lanes that hold several neighbours along K.
Operand pack_grouped_panels(const PackJob& job);

inline constexpr Packer kLines{&bytes_of_lines, &pack_lines};
inline constexpr Packer kPanels{&bytes_of_panels, &pack_panels};
inline constexpr Packer kGroupedPanels{&bytes_of_panels, &pack_grouped_panels};

}  // namespace tilegemm::cpu
