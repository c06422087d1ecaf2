// Shares attention out among the threads, and merges what the slices of the keys gave.
#include <limits>

#include "cpu/backend.hpp"
#include "cpu/layers/attention_block.hpp"
#include "cpu/machine.hpp"
#include "cpu/pack/copy_matrix.hpp"
#include "cpu/run/float_mode.hpp"

namespace tilegemm::cpu {
namespace {

// Heads are counted across the whole batch.
Matrices matrices_of(const Attention& attention, Index head) {
  const Index heads = attention.groups * attention.group_heads;
  Matrices matrices = attention.item(head / heads);
  for (const Role role : kLayerRoles) {
    const Index sharers = role == kKeys || role == kValues ? attention.group_heads : 1;
    matrices[role].address += head % heads / sharers * attention.head_strides[role];
  }
  return matrices;
}

// Each slice's result for each query, followed by its largest score and its total weight.
class SliceResults {
 public:
  SliceResults(const Attention& attention, Index slices)
      : attention_(attention),
        slices_(slices),
        pitch_(attention.n + 2),
        heads_(attention.batch_count() * attention.groups * attention.group_heads),
        floats_(slices > 1 ? new float[heads_ * attention.m * slices * pitch_] : nullptr) {}

  [[nodiscard]] AttentionTarget target(Index head, Index slice) const {
    const Matrix rows = rows_of(head, slice);
    return {rows, attention_.m * rows.row_stride, rows.at(0, attention_.n)};
  }

  // The merged rows take the place of the first slice's.
  void merge() const {
    for (Index head = 0; head < heads_; ++head) {
      const Matrix rows = rows_of(head, 0);
      for (Index query = 0; query < attention_.m; ++query) {
        merge_row(reinterpret_cast<float*>(rows.at(query, 0).data()));
      }
      copy_matrix(rows, matrices_of(attention_, head)[kOut], attention_.m, attention_.n);
    }
  }

 private:
  [[nodiscard]] Matrix rows_of(Index head, Index slice) const {
    const float* first = floats_.get() + (head * attention_.m * slices_ + slice) * pitch_;
    return Matrix::rows_at(reinterpret_cast<const std::byte*>(first), 4 * slices_ * pitch_,
                           DType::F32);
  }

  void merge_row(float* row) const {
    const Index size = attention_.n;
    const auto largest_of = [&](Index slice) { return row[slice * pitch_ + size]; };
    const auto weight_of = [&](Index slice) -> float& { return row[slice * pitch_ + size + 1]; };
    float largest = std::numeric_limits<float>::lowest();
    for (Index slice = 0; slice < slices_; ++slice) largest = std::max(largest, largest_of(slice));
    float total = 0;
    for (Index slice = 0; slice < slices_; ++slice) {
      total += weight_of(slice) *= std::exp(largest_of(slice) - largest);
    }
    if (total == 0) return;
    const SumFunctions& arithmetic = vectors->sum_functions(DType::F32);
    auto* merged = reinterpret_cast<std::byte*>(row);
    for (Index slice = 0; slice < slices_; ++slice) {
      const Scalar factor = Scalar::of(weight_of(slice) / total);
      slice == 0 ? arithmetic.scale(merged, size, factor)
                 : arithmetic.add(merged, size, merged + 4 * slice * pitch_, factor);
    }
  }

  const Attention& attention_;
  Index slices_;
  Index pitch_;
  Index heads_;
  std::unique_ptr<float[]> floats_;
};

}  // namespace

void attend(const Attention& attention) {
  const StandardFloatMode callers_mode;
  const Kernel& kernel = plain_kernel(DType::F32);
  const AttentionPlan plan = plan_attention(attention, kernel, profile(), thread_count());
  const SliceResults slices(attention, plan.slices);
  const Index query_blocks = ceil_div(attention.m, plan.block_queries);
  const Index head_blocks = ceil_div(attention.group_heads, plan.block_heads);
  const Index tasks =
      attention.batch_count() * attention.groups * head_blocks * plan.slices * query_blocks;
  run_parallel(tasks, plan.threads, [&](TaskSource& source) {
    const StandardFloatMode mode;
    AttentionBlock block(attention, plan, kernel, source);
    for (Index task = 0; source.next(task);) {
      // Later queries see more keys, and long tasks are best started first.
      const Index query = (query_blocks - 1 - task % query_blocks) * plan.block_queries;
      task /= query_blocks;
      const Index slice = task % plan.slices;
      task /= plan.slices;
      const Index in_group = task % head_blocks * plan.block_heads;
      const Index head = task / head_blocks * attention.group_heads + in_group;
      const Matrices matrices = matrices_of(attention, head);
      block.run({matrices, lesser(plan.block_heads, attention.group_heads - in_group), query,
                 lesser(plan.block_queries, attention.m - query), slice * plan.slice_keys,
                 (slice + 1) * plan.slice_keys},
                plan.slices > 1 ? slices.target(head, slice)
                                : AttentionTarget{matrices[kOut], attention.head_strides[kOut]});
    }
  });
  if (plan.slices > 1) slices.merge();
}

}  // namespace tilegemm::cpu
