// A plan in the terms that both back ends share, for people to read.
#pragma once

#include <string>
#include <vector>

#include "core/problem.hpp"

namespace tilegemm {

// M and N are those of the problem as the kernel sees it: folded and, if `transposed`, swapped.
struct Explanation {
  std::string kernel;
  std::vector<Index> tile;   // M, N and K of the kernel's innermost loop.
  std::vector<Index> block;  // M, N and K of one task or dispatch.
  Index slices = 1;          // Parts of K that are summed side by side.
  Index threads = 1;         // CPU threads, or threads in a workgroup.
  bool transposed = false;
  bool mirrored = false;  // One triangle is computed, and the other copied from it.
  std::vector<std::string> copies;
  std::string device;
};

// The caller's name for a matrix of a problem that may have been transposed.
inline std::string argument_name(Role role, bool transposed) {
  constexpr std::array kNames{"a", "b", "c", "bias", "alpha", "gate", "out"};
  return kNames[transposed && role <= kB ? kB - role : role];
}

}  // namespace tilegemm
