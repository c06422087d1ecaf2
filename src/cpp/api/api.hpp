// The operations, for callers in any language. Each checks its arguments, normalises them, chooses
// the device, goes through a temporary where arrays overlap, and runs. All may wait for a device,
// and throw the exceptions of core/errors.hpp.
#pragma once

#include <memory>

#include "api/call.hpp"
#include "core/explanation.hpp"

namespace tilegemm::api {

// Checks the shapes and chooses the types. If the call has no `out`, that becomes a dense layout
// for the result, which the caller must then give memory on `result_device`.
void prepare(Call& call);

// Whether a prepared call is sure to be over in microseconds.
bool is_brief(const Call& call);

// These take a prepared call, whose scalars have been set in the type of its accumulator.
void gemm(Call& call);
Explanation explain(Call& call);

// For a caller with another way to multiply, such as NumPy. It takes a prepared call on the CPU,
// and never throws. It is false, and leaves `out` to be written
// again, if anything failed or if the arithmetic overflowed or was invalid.
bool try_gemm(const Call& call) noexcept;
bool try_gemm(const Stack& stack) noexcept;

// The end of `gemm` alone, for sums that were added up elsewhere. They are in `a`, and all the
// arrays are on the host and have one shape.
void apply_epilogue(const Call& call);

// to[...] = from, on the GPU that holds one or both, or else on the CPU.
void copy(const Array& from, const Array& to);

// Both have three axes, one type and one device, and the last two of one length: see `Take`.
void take(const Array& from, const std::uint32_t* rows, const Array& to);

// These take matrices on the host. The weights start a group, and are not transposed; `gguf` has a
// contiguous row of bytes for each of their rows.
void quantise(const Array& from, const Array& weights);
void from_gguf(const Array& gguf, const Array& weights);
void to_gguf(const Array& weights, const Array& gguf);
// The largest magnitude of any scale or offset. After `quantise`, it is NaN if a weight was not
// finite, and infinite if one was past the format's range.
float largest_scale(const Array& weights);

// Gives `array` dense strides, and new memory that lasts as long as the result.
std::shared_ptr<void> allocate(Array& array, int device, bool zeroed = false);

}  // namespace tilegemm::api
