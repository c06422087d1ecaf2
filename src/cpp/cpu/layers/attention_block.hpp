// One thread's share of attention: a block of queries, which meets the keys a few at a time.
#pragma once

#include <optional>

#include "core/thread_pool.hpp"
#include "cpu/layers/attention_plan.hpp"
#include "cpu/layers/functions.hpp"
#include "cpu/run/scratch.hpp"

namespace tilegemm::cpu {

struct AttentionTask {
  Matrices matrices;  // Those of its first head. Their rows still count from the first query.
  Index heads;
  Index first_query;
  Index queries;
  Index first_key;
  Index end_key;
};

// Where a task's rows go: one head's after another. A slice of the keys also gives the largest
// score of each row and the total of its weights, for merging.
struct AttentionTarget {
  Matrix rows;
  Index head_stride;
  std::optional<Matrix> weights;  // Two columns, with the same stride from head to head.
};

// Both products are calls of the float32 kernel. With many queries they are transposed, so that
// each lane is a query: the softmax then needs no sum across lanes. A strip is the queries that one
// call takes, which is a tile's width of them, or all of the few.
class AttentionBlock {
 public:
  AttentionBlock(const Attention& attention, const AttentionPlan& plan, const Kernel& kernel,
                 TaskSource& source);

  void run(const AttentionTask& task, const AttentionTarget& target);

 private:
  // Neighbouring queries of one head, in one strip.
  struct Run {
    Index head;
    Index query;  // Among all of the head's.
    Index row;    // In the strip.
    Index count;
  };

  // A block of keys or values, as a loop of the kernel reads it.
  struct Loaded {
    const Loop* loop;
    Matrix matrix;
  };

  enum Buffer : std::uint8_t {
    kQueryFloats,
    kSums,
    kStrays,
    kKeyFloats,
    kValueFloats,
    kScores,
    kMaskFloats,
    kLargest,
    kTotals,
    kBufferCount
  };

  [[nodiscard]] std::array<Index, kBufferCount> buffer_floats() const;
  [[nodiscard]] Index scratch_bytes() const;

  [[nodiscard]] Index rows() const { return task_.heads * task_.queries; }
  [[nodiscard]] Index strips() const { return ceil_div(rows(), strip_rows_); }
  [[nodiscard]] Index rows_in(Index strip) const;
  [[nodiscard]] Index strip_floats(Index cols) const;
  // A strip's part of a buffer, with a row for each query.
  [[nodiscard]] Matrix view(Buffer buffer, Index strip, Index cols) const;
  [[nodiscard]] SoftmaxState state_of(Index strip) const;
  template <class Action>
  void for_each_run(Index strip, const Action& action) const;

  void load_queries();
  [[nodiscard]] Loaded load_keys(Index key, Index count) const;
  [[nodiscard]] Loaded load_values(Index key, Index count) const;
  void load_mask(Index strip, Index key, Index count) const;

  bool sum_values();
  void add_block(Index strip, Index key, Index count, const Loaded& keys, const Loaded& values);
  void score(Index strip, Index count, const Loaded& keys) const;
  void add_weighted_values(Index strip, Index key, Index count, const Loaded& values) const;

  void set_strays_aside(const Matrix& values, Index count);
  void add_strays(Index strip, Index key, Index count) const;

  const Attention& attention_;
  const AttentionPlan& plan_;
  const Kernel& kernel_;
  const SoftmaxFunctions& softmax_;
  TaskSource& source_;
  Index strip_rows_;
  Scratch scratch_;
  std::array<float*, kBufferCount> buffers_{};
  AttentionTask task_{};

  // A weight of zero does not cancel a value that is infinite or NaN. So if a result is not finite,
  // it is redone with such strays set to zero, and added only for the queries that see them.
  bool minds_strays_ = false;
  std::array<bool, kBlockKeys> has_stray_{};
};

}  // namespace tilegemm::cpu
