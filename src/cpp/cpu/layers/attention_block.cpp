#include "cpu/layers/attention_block.hpp"

#include <limits>

#include "cpu/pack/copy_matrix.hpp"

namespace tilegemm::cpu {
namespace {

constexpr float kHidden = -std::numeric_limits<float>::infinity();
constexpr Index kLineFloats = kCacheLine / 4;

// An odd number of cache lines, so that rows fall in different cache sets.
constexpr Index pitch_for(Index cols) { return (ceil_div(cols, kLineFloats) | 1) * kLineFloats; }

std::byte* as_bytes(float* floats) { return reinterpret_cast<std::byte*>(floats); }
float* as_floats(const Matrix& matrix) { return reinterpret_cast<float*>(matrix.data()); }

Matrix rows_of_floats(float* floats, Index pitch) {
  return Matrix::rows_at(as_bytes(floats), 4 * pitch, DType::F32);
}

// The loop that can read this matrix where it lies, as the operand that `input` names, or null.
const Loop* loop_that_reads(std::span<const Loop> loops, Input Loop::* input,
                            const Matrix& matrix) {
  if (!matrix.holds_rows_of(matrix.type)) return nullptr;
  const auto found = std::ranges::find_if(loops, [&](const Loop& loop) {
    return ((loop.*input).unpacked_types & set_of(matrix.type)) != 0;
  });
  return found != loops.end() ? &*found : nullptr;
}

}  // namespace

AttentionBlock::AttentionBlock(const Attention& attention, const AttentionPlan& plan,
                               const Kernel& kernel, TaskSource& source)
    : attention_(attention),
      plan_(plan),
      kernel_(kernel),
      softmax_(plan.has_queries_in_lanes ? vectors->layers->by_columns : vectors->layers->by_rows),
      source_(source),
      strip_rows_(plan.has_queries_in_lanes ? kernel.tile_cols : attention.group_rows()),
      scratch_(scratch_bytes()) {
  std::ranges::transform(buffer_floats(), buffers_.begin(), [&](Index floats) {
    return reinterpret_cast<float*>(scratch_.take(4 * floats));
  });
  // Vectors also pass over the parts of these that are never written.
  std::fill_n(buffers_[kScores], strip_floats(kBlockKeys), 0);
  std::fill_n(buffers_[kMaskFloats], strip_floats(kBlockKeys), 0);
}

std::array<Index, AttentionBlock::kBufferCount> AttentionBlock::buffer_floats() const {
  const Index most_strips = ceil_div(plan_.block_heads * plan_.block_queries, strip_rows_);
  const Index sums = most_strips * strip_floats(attention_.n);
  const Index values =
      greater(attention_.n * pitch_for(kBlockKeys), kBlockKeys * pitch_for(attention_.n));
  return {most_strips * strip_floats(attention_.head_size),
          sums,
          sums,
          kBlockKeys * pitch_for(attention_.head_size),
          values,
          strip_floats(kBlockKeys),
          strip_floats(kBlockKeys),
          most_strips * strip_rows_,
          most_strips * strip_rows_};
}

Index AttentionBlock::scratch_bytes() const {
  Index bytes = 0;
  for (const Index floats : buffer_floats()) bytes += Scratch::footprint(4 * floats);
  return bytes;
}

Index AttentionBlock::rows_in(Index strip) const {
  return lesser(strip_rows_, rows() - strip * strip_rows_);
}

Index AttentionBlock::strip_floats(Index cols) const {
  return strip_rows_ * (plan_.has_queries_in_lanes ? cols : round_up(cols, kLineFloats));
}

Matrix AttentionBlock::view(Buffer buffer, Index strip, Index cols) const {
  float* first = buffers_[buffer] + strip * strip_floats(cols);
  return plan_.has_queries_in_lanes ? rows_of_floats(first, strip_rows_).transposed()
                                    : rows_of_floats(first, round_up(cols, kLineFloats));
}

SoftmaxState AttentionBlock::state_of(Index strip) const {
  const bool is_turned = plan_.has_queries_in_lanes;
  const Index size = attention_.n;
  return {is_turned ? round_up(rows_in(strip), kernel_.vector_lanes) : rows_in(strip),
          buffers_[kScores],
          is_turned ? strip_rows_ : kBlockKeys,
          buffers_[kSums] + strip * strip_floats(size),
          is_turned ? strip_rows_ : round_up(size, kLineFloats),
          size,
          buffers_[kLargest] + strip * strip_rows_,
          buffers_[kTotals] + strip * strip_rows_};
}

template <class Action>
void AttentionBlock::for_each_run(Index strip, const Action& action) const {
  const Index height = rows_in(strip);
  Index head = strip * strip_rows_ / task_.queries;
  Index query = strip * strip_rows_ % task_.queries;
  for (Index row = 0; row < height; ++head, query = 0) {
    const Index count = lesser(task_.queries - query, height - row);
    action(Run{head, task_.first_query + query, row, count});
    row += count;
  }
}

void AttentionBlock::load_queries() {
  const Index size = attention_.head_size;
  const Index floats = strip_floats(size);
  std::fill_n(buffers_[kQueryFloats] + (strips() - 1) * floats, floats, 0);
  const Scalar scale = Scalar::of(attention_.scale);
  for (Index strip = 0; strip < strips(); ++strip) {
    const Matrix to = view(kQueryFloats, strip, size);
    for_each_run(strip, [&](const Run& run) {
      Matrix from = task_.matrices[kQueries].at(run.query, 0);
      from.address += run.head * attention_.head_strides[kQueries];
      copy_matrix(from, to.at(run.row, 0), run.count, size);
    });
    vectors->sum_functions(DType::F32).scale(to.data(), floats, scale);
  }
}

AttentionBlock::Loaded AttentionBlock::load_keys(Index key, Index count) const {
  const Matrix keys = task_.matrices[kKeys].at(key, 0);
  const std::span loops = plan_.has_queries_in_lanes ? kernel_.outer : kernel_.dot;
  // Rows far apart would push each other out of the cache before the next strip came to them.
  const bool is_compact = strips() == 1 || keys.row_stride == 4 * attention_.head_size;
  if (const Loop* loop = loop_that_reads(loops, &Loop::a, keys); loop != nullptr && is_compact) {
    return {loop, keys};
  }
  const Matrix floats = rows_of_floats(buffers_[kKeyFloats], pitch_for(attention_.head_size));
  copy_matrix(keys, floats, count, attention_.head_size);
  return {loops.data(), floats};
}

AttentionBlock::Loaded AttentionBlock::load_values(Index key, Index count) const {
  const Matrix values = task_.matrices[kValues].at(key, 0);
  const bool is_turned = plan_.has_queries_in_lanes;
  if (const Loop* loop = loop_that_reads(kernel_.outer, &Loop::b, values);
      loop != nullptr && !is_turned && !minds_strays_) {
    return {loop, values};
  }
  const Matrix floats =
      is_turned ? rows_of_floats(buffers_[kValueFloats], pitch_for(kBlockKeys)).transposed()
                : rows_of_floats(buffers_[kValueFloats], pitch_for(attention_.n));
  copy_matrix(values, floats, count, attention_.n);
  return {kernel_.outer.data(), floats};
}

void AttentionBlock::load_mask(Index strip, Index key, Index count) const {
  const Matrix to = view(kMaskFloats, 0, kBlockKeys);
  for_each_run(strip, [&](const Run& run) {
    Matrix from = task_.matrices[kMask].at(run.query, key);
    from.address += run.head * attention_.head_strides[kMask];
    if (from.row_stride != 0 || !plan_.has_queries_in_lanes) {
      copy_matrix(from, to.at(run.row, 0), run.count, count);
      return;
    }
    // A mask for padding is the same for every query, and has nothing to transpose.
    std::array<float, kBlockKeys> line;
    copy_matrix(from, rows_of_floats(line.data(), 0), 1, count);
    for (Index i = 0; i < count; ++i) std::fill_n(as_floats(to.at(run.row, i)), run.count, line[i]);
  });
}

void AttentionBlock::score(Index strip, Index count, const Loaded& keys) const {
  const SoftmaxState state = state_of(strip);
  const Matrix queries = view(kQueryFloats, strip, attention_.head_size);
  KernelCall call{.rows = count,
                  .cols = state.queries,
                  .depth = attention_.head_size,
                  .a = {keys.matrix.data(), keys.matrix.row_stride},
                  .b = {queries.data(), greater(queries.row_stride, queries.col_stride)},
                  .sums = as_bytes(state.scores),
                  .sums_stride = 4 * strip_rows_};
  if (plan_.has_queries_in_lanes || state.queries == 1) {
    keys.loop->multiply(call);
    return;
  }
  // The loop that streams the keys gives each of them a row of scores.
  alignas(kCacheLine) std::array<float, kBlockKeys * kMostQueriesAlongKeys> by_key;
  call.sums = as_bytes(by_key.data());
  keys.loop->multiply(call);
  copy_matrix(rows_of_floats(by_key.data(), strip_rows_).transposed(), view(kScores, 0, kBlockKeys),
              state.queries, count);
}

void AttentionBlock::add_weighted_values(Index strip, Index key, Index count,
                                         const Loaded& values) const {
  const SoftmaxState state = state_of(strip);
  const Matrix& matrix = values.matrix;
  const Operand weights{as_bytes(state.scores), 4 * state.scores_stride};
  KernelCall call{.rows = state.queries,
                  .cols = attention_.n,
                  .depth = count,
                  .a = weights,
                  .b = {matrix.data(), matrix.row_stride, kernel_.tile_cols * matrix.col_stride},
                  .addend = as_bytes(state.sums),
                  .addend_stride = 4 * state.sums_stride,
                  .sums = as_bytes(state.sums),
                  .sums_stride = 4 * state.sums_stride};
  if (plan_.has_queries_in_lanes) {
    std::swap(call.rows, call.cols);
    call.a = {matrix.data(), matrix.col_stride};
    call.b = weights;
  } else if (matrix.address == task_.matrices[kValues].at(key, 0).address &&
             matrix.row_stride == attention_.n * matrix.col_stride) {
    // The tiles read down the columns, which the processor cannot foresee. So meanwhile they fetch
    // the next block from end to end.
    call.ahead = {matrix.at(kBlockKeys, 0).data(), 4 * kernel_.tile_cols,
                  count * call.b.panel_stride, 0, call.rows * 4 / matrix.col_stride};
  }
  values.loop->multiply(call);
}

void AttentionBlock::add_block(Index strip, Index key, Index count, const Loaded& keys,
                               const Loaded& values) {
  Index end = 0;
  for_each_run(strip, [&](const Run& run) {
    end = greater(end, attention_.end_of_keys(run.query + run.count - 1));
  });
  count = lesser(count, end - key);
  if (count <= 0) return;
  const LayerFunctions& functions = *vectors->layers;
  const bool has_flags = task_.matrices[kMask].type == DType::Bool;
  const Index mask_floats = strip_floats(plan_.has_queries_in_lanes ? count : kBlockKeys);
  if (attention_.uses[kMask]) {
    load_mask(strip, key, count);
    if (functions.hides_all(buffers_[kMaskFloats], mask_floats, has_flags)) return;
  }
  score(strip, count, keys);
  if (attention_.uses[kMask]) {
    functions.apply_mask(buffers_[kScores], buffers_[kMaskFloats], mask_floats, has_flags);
  }
  const Matrix scores = view(kScores, 0, kBlockKeys);
  for_each_run(strip, [&](const Run& run) {
    // Each later key is hidden from one more of the run's queries.
    const Index first_hidden = attention_.end_of_keys(run.query) - key;
    for (Index i = greater(first_hidden, 0); i < count; ++i) {
      for (Index row = 0; row < lesser(i - first_hidden + 1, run.count); ++row) {
        *as_floats(scores.at(run.row + row, i)) = kHidden;
      }
    }
  });
  if (minds_strays_) add_strays(strip, key, count);
  softmax_.weigh(state_of(strip), count);
  add_weighted_values(strip, key, count, values);
}

// False if any result is not finite.
bool AttentionBlock::sum_values() {
  std::fill_n(buffers_[kSums], strips() * strip_floats(attention_.n), 0);
  std::fill_n(buffers_[kLargest], strips() * strip_rows_, kHidden);
  std::fill_n(buffers_[kTotals], strips() * strip_rows_, 0);
  const Index last_query = task_.first_query + task_.queries - 1;
  const Index end = lesser(task_.end_key, attention_.end_of_keys(last_query));
  for (Index key = task_.first_key; key < end; key += kBlockKeys) {
    const Index count = lesser(kBlockKeys, end - key);
    const Loaded keys = load_keys(key, count);
    const Loaded values = load_values(key, count);
    if (minds_strays_) set_strays_aside(values.matrix, count);
    for (Index strip = 0; strip < strips(); ++strip) add_block(strip, key, count, keys, values);
    source_.checkpoint((rows() + 16) * count * (attention_.head_size + attention_.n + 32));
  }
  bool is_finite = true;
  for (Index strip = 0; strip < strips(); ++strip) is_finite &= softmax_.divide(state_of(strip));
  return is_finite;
}

void AttentionBlock::set_strays_aside(const Matrix& values, Index count) {
  for (Index key = 0; key < count; ++key) {
    has_stray_[key] = false;
    for (Index col = 0; col < attention_.n; ++col) {
      float& value = *as_floats(values.at(key, col));
      if (std::isfinite(value)) continue;
      has_stray_[key] = true;
      value = 0;
    }
  }
}

void AttentionBlock::add_strays(Index strip, Index key, Index count) const {
  const Matrix scores = view(kScores, 0, kBlockKeys);
  const Matrix strays = view(kStrays, strip, attention_.n);
  std::array<float, kMaxChunkDepth> values;
  for (Index i = 0; i < count; ++i) {
    if (!has_stray_[i]) continue;
    copy_matrix(task_.matrices[kValues].at(key + i, 0), rows_of_floats(values.data(), 0), 1,
                attention_.n);
    for (Index row = 0; row < rows_in(strip); ++row) {
      if (*as_floats(scores.at(row, i)) == kHidden) continue;
      for (Index col = 0; col < attention_.n; ++col) {
        if (!std::isfinite(values[col])) *as_floats(strays.at(row, col)) += values[col];
      }
    }
  }
}

void AttentionBlock::run(const AttentionTask& task, const AttentionTarget& target) {
  task_ = task;
  load_queries();
  minds_strays_ = false;
  if (!sum_values()) {
    const Index floats = strips() * strip_floats(attention_.n);
    std::fill_n(buffers_[kStrays], floats, 0);
    minds_strays_ = true;
    sum_values();
    vectors->sum_functions(DType::F32)
        .add(as_bytes(buffers_[kSums]), floats, as_bytes(buffers_[kStrays]), {});
  }
  for (Index strip = 0; strip < strips(); ++strip) {
    const SoftmaxState state = state_of(strip);
    for_each_run(strip, [&](const Run& run) {
      const auto place_in = [&](Matrix matrix) {
        matrix.address += run.head * target.head_stride;
        return matrix.at(run.query, 0);
      };
      copy_matrix(view(kSums, strip, attention_.n).at(run.row, 0), place_in(target.rows), run.count,
                  attention_.n);
      for (Index row = 0; target.weights && row < run.count; ++row) {
        float* weights = as_floats(place_in(*target.weights).at(row, 0));
        weights[0] = state.largest[run.row + row];
        weights[1] = state.totals[run.row + row];
      }
    });
  }
  source_.checkpoint(16 * rows() * (attention_.head_size + attention_.n));
}

}  // namespace tilegemm::cpu
