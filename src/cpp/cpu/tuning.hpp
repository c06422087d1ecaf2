// The numbers of the CPU's profile that `tilegemm tune` sets. None may change during a product.
#pragma once

#include "core/named_numbers.hpp"

namespace tilegemm::cpu {

Numbers tunable_numbers();

// The others go back to this machine's defaults.
void tune(const Numbers& numbers);

}  // namespace tilegemm::cpu
