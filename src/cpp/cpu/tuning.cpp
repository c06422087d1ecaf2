#include "cpu/tuning.hpp"

#include "cpu/machine.hpp"

namespace tilegemm::cpu {
namespace {

constexpr NamedNumber<Profile> kTunable[]{TILEGEMM_NAMED(level2_bytes),
                                          TILEGEMM_NAMED(most_b_bytes),
                                          TILEGEMM_NAMED(strip_rows),
                                          TILEGEMM_NAMED(weights_strip_rows),
                                          TILEGEMM_NAMED(few_rows),
                                          TILEGEMM_NAMED(most_rows_to_prefetch),
                                          TILEGEMM_NAMED(least_prefetched_depth),
                                          TILEGEMM_NAMED(prefetched_b_bytes),
                                          TILEGEMM_NAMED(stream_depth),
                                          TILEGEMM_NAMED(prefetched_stream_depth),
                                          TILEGEMM_NAMED(conflicting_stream_depth),
                                          TILEGEMM_NAMED(prefetches_out),
                                          TILEGEMM_NAMED(thread_cycles),
                                          TILEGEMM_NAMED(cycles_per_second)};

}  // namespace

Numbers tunable_numbers() { return numbers_of<Profile>(profile(), kTunable); }

void tune(const Numbers& numbers) {
  profile() = host().profile;
  set_numbers<Profile>(profile(), kTunable, numbers);
}

}  // namespace tilegemm::cpu
