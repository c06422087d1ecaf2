// The CPU back end, as api/ sees it. No problem or copy may be empty.
#pragma once

#include "core/explanation.hpp"
#include "core/layers.hpp"
#include "cpu/plan/tiny.hpp"

namespace tilegemm::cpu {

// These may restate `problem` in an equivalent form.
void multiply(Problem& problem);
Explanation explain(Problem& problem);
double estimate_seconds(Problem problem);

// For a caller to whom even stating a Problem would cost too much. The items are `steps` bytes
// apart in `a`, `b` and `out`. False, with nothing written, unless the product is tiny and plain.
bool multiply_if_tiny(const TinyProduct& product, Index items, const std::array<Index, 3>& steps);

void copy(const Copy& copy);
void take(const Take& take);
void mirror(const Copy& copy);  // For a copy that `mirrors`.

void attend(const Attention& attention);
void transform_rows(const RowWork& work);

// The sums are matrix `kA` of the batch.
void apply_epilogue(const Batch<kRoleCount>& batch, const Epilogue& epilogue);

// Whether a cast to `accumulator` would neither wrap any source value nor make it infinite.
bool values_fit(const Copy& values, DType accumulator);

// These take quantised weights from the start of a group, with their blocks along the rows. `gguf`
// is rows of bytes.
void quantise(const Matrix& from, const Matrix& weights, Index rows, Index cols);
float largest_scale(const Matrix& weights, Index rows, Index cols);
void from_gguf(const Matrix& gguf, const Matrix& weights, Index rows, Index cols);
void to_gguf(const Matrix& weights, const Matrix& gguf, Index rows, Index cols);

// The width of panel in which the kernels read a packed `b` of this type.
Index panel_cols(DType type);

// The float32 multiply-adds a second that all the threads reach with no memory in the way.
double measure_peak();

// The bytes a second at which all the threads read this memory.
double measure_read_rate(const void* data, Index bytes);

}  // namespace tilegemm::cpu
