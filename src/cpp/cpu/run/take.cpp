// Gathers rows that lie in groups.
#include "core/thread_pool.hpp"
#include "cpu/backend.hpp"
#include "cpu/pack/copy_matrix.hpp"

namespace tilegemm::cpu {

void take(const Take& take) {
  constexpr Index kElementsForAThread = Index{1} << 14;
  const Index groups = take.batch_count();
  const auto threads =
      std::clamp<Index>(groups * take.m * take.n / kElementsForAThread, 1, thread_count());
  run_parallel(groups, static_cast<int>(threads), [&](TaskSource& source) {
    for (Index group = 0; source.next(group); source.checkpoint(take.m * take.n)) {
      for (Index col = 0; col < take.n; ++col) {
        const Index row = take.rows[group * take.n + col];
        if (row >= take.source_groups * take.n) continue;
        Matrix from = take.matrices[Copy::kFrom].at(0, row % take.n);
        from.address += row / take.n * take.batch[0].strides[Copy::kFrom];
        copy_matrix(from, take.item(group)[Copy::kTo].at(0, col), take.m, 1);
      }
    }
  });
}

}  // namespace tilegemm::cpu
