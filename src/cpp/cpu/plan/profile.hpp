// All the numbers about a CPU that the planner uses. The defaults were timed on Zen 5 and Xeon
// cores.
#pragma once

#include <algorithm>

#include "core/index.hpp"

namespace tilegemm::cpu {

struct Profile {
  Index cores = 1;
  Index level1_bytes = 32 * kKiB;  // One core's data caches, with values for CPUs that do not tell.
  Index level2_bytes = 512 * kKiB;

  // Costs in cycles, for ranking plans and sharing out work.
  double cycles_per_second = 2.5e9;
  double copy_byte = 1.0 / 16;
  double transpose_element = 0.25;
  double across_transpose_byte = 0.08;  // Between a batch and the lanes, with their short runs.
  double gather_element = 1;
  double unpack_weight = 0.12;  // With the time that memory takes.
  double round_element = 1;     // To a byte, for precision="fast".
  double pack_call = 150;
  double kernel_call = 15;
  double tile_call = 8;
  double masked_store = 2;
  double scalar_multiply_add = 0.55;
  double scalar_sum = 1.2;
  double lane_reduction = 3;
  double multiply_add_latency = 4;
  double load_bound_slowness = 1.4;  // Of a dot product, or a tile one vector wide.
  double thread_cycles = 12'000;     // The least work that repays handing it to a thread.
  double task_cycles = 30'000;  // Short enough to even out threads, long enough to hide its cost.

  Index few_rows = 18;                // Up to here, reading `b` costs more than multiplying by it.
  Index most_rows_to_prefetch = 192;  // With more, reading `b` is a small share of the time.
  Index most_dot_cols = 16;
  Index most_strided_cols = 4;
  Index least_rows_to_align_b = 96;  // Of a dot product with several columns.
  Index least_triangle_side = 32;    // Below these two, mirroring costs more than it saves.
  Index least_triangle_depth = 16;
  Index strip_rows = 48;
  Index weights_strip_rows = 96;    // Quantised weights are unpacked again for each such strip.
  Index most_b_bytes = 512 * kKiB;  // Of a block of `b`; twice this if `a` is packed too.
  Index least_prefetched_depth = 64;
  Index prefetched_b_bytes = 256 * kKiB;

  // Rows of `b` that the stream path reads side by side. Rows a power of two apart share a cache
  // set, so some of these follow its number of ways.
  Index stream_depth = 16;
  Index prefetched_stream_depth = 32;
  Index conflicting_stream_depth = 12;

  bool prefetches_out = false;  // The core does not fetch the lines of cold stores by itself.
  Index store_bound_depth = 8;  // Up to this K, storing the result is most of the work.

  [[nodiscard]] int threads_for(double cycles, int max_threads) const {
    return static_cast<int>(std::clamp(cycles / thread_cycles, 1.0, 1.0 * max_threads));
  }
};

}  // namespace tilegemm::cpu
