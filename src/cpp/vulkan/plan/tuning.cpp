#include "vulkan/plan/tuning.hpp"

namespace tilegemm::vulkan {
namespace {

constexpr NamedNumber<Profile> kTunable[]{
    TILEGEMM_NAMED(gemv_rows),           TILEGEMM_NAMED(rows_without_matrix_units),
    TILEGEMM_NAMED(threads_per_unit),    TILEGEMM_NAMED(bytes_per_nanosecond),
    TILEGEMM_NAMED(matrix_unit_speedup), TILEGEMM_NAMED(multiply_adds_per_unit),
    TILEGEMM_NAMED(wide_slowness),       TILEGEMM_NAMED(transfer_bytes_per_second),
    TILEGEMM_NAMED(round_trip_seconds)};

constexpr std::pair<const char*, std::vector<TimedTile> Profile::*> kTables[]{
    TILEGEMM_NAMED(register_tiles),        TILEGEMM_NAMED(wide_register_tiles),
    TILEGEMM_NAMED(widest_register_tiles), TILEGEMM_NAMED(coopmat_tiles),
    TILEGEMM_NAMED(fragments_tiles),       TILEGEMM_NAMED(quantised_fragments_tiles),
    TILEGEMM_NAMED(split_fragments_tiles)};

}  // namespace

Tuning tuning_of(const Profile& profile) {
  Tuning tuning{numbers_of<Profile>(profile, kTunable)};
  for (const auto& [name, table] : kTables) tuning.tiles[name] = profile.*table;
  return tuning;
}

void apply(const Tuning& tuning, Profile& profile) {
  set_numbers<Profile>(profile, kTunable, tuning.numbers);
  for (const auto& [name, table] : kTables) {
    if (tuning.tiles.contains(name)) profile.*table = tuning.tiles.at(name);
  }
}

}  // namespace tilegemm::vulkan
