// How attention is cut into tasks on the CPU.
#pragma once

#include "core/layers.hpp"
#include "cpu/kernels/kernel.hpp"
#include "cpu/plan/profile.hpp"

namespace tilegemm::cpu {

// The keys that the queries meet at a time. It is whole vectors of every width.
inline constexpr Index kBlockKeys = 96;

// Up to here, transposing the values for a group's queries would not repay itself.
inline constexpr Index kMostQueriesAlongKeys = 23;

// A task takes some queries of some heads of one group, through one slice of the keys.
struct AttentionPlan {
  // These three fix the order of each sum, and do not depend on the number of threads.
  bool has_queries_in_lanes;  // With few queries, the lanes run along the keys instead.
  Index slices;
  Index slice_keys;

  Index block_heads;
  Index block_queries;
  int threads;
};

AttentionPlan plan_attention(const Attention& attention, const Kernel& kernel,
                             const Profile& profile, int max_threads);

}  // namespace tilegemm::cpu
