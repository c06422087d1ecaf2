// Making arrays, and copying between them.
#include <utility>

#include "api/api.hpp"
#include "api/rules.hpp"
#include "core/errors.hpp"
#include "cpu/backend.hpp"
#include "vulkan/backend.hpp"

namespace tilegemm::api {
namespace {

// `count` panels of a matrix from number `first` on, as a stack of plain matrices `cols` wide.
Array stack_of_panels(const Array& matrix, Index width, Index first, Index count, Index cols) {
  const Index stride = matrix.panels.cols != 0 ? matrix.panels.stride : width * matrix.strides[1];
  return {matrix.address + first * stride,
          matrix.type,
          matrix.swapped,
          matrix.memory,
          nullptr,
          {},
          3,
          {count, matrix.shape[0], cols},
          {stride, matrix.strides[0], matrix.strides[1]}};
}

Array transposed(Array matrix) {
  std::swap(matrix.shape[0], matrix.shape[1]);
  std::swap(matrix.strides[0], matrix.strides[1]);
  matrix.panels.is_transposed = !matrix.panels.is_transposed;
  return matrix;
}

void run_copy(const Array& from, const Array& to) {
  Copy copy;
  normalise(from, to, copy);
  const int device = std::max(from.device(), to.device());
  if (!copy.is_empty()) device == kCpu ? cpu::copy(copy) : vulkan::copy(device, copy);
}

}  // namespace

Index Array::make_dense() {
  Index step = size_of(type);
  bool is_empty = false;
  for (int axis = ndim - 1; axis >= 0; --axis) {
    strides[axis] = step;
    is_empty = is_empty || shape[axis] == 0;
    if (__builtin_mul_overflow(step, greater(shape[axis], 1), &step) || step > Index{1} << 62) {
      throw MemoryError("cannot allocate an array of shape " + shape_text());
    }
  }
  return is_empty ? 0 : step;
}

std::shared_ptr<void> allocate(Array& array, int device, bool zeroed) {
  const Index bytes = array.make_dense();
  array.swapped = false;
  array.panels = {};
  if (device == kCpu) {
    const std::shared_ptr<std::byte[]> memory(zeroed ? new std::byte[bytes]()
                                                     : new std::byte[bytes]);
    array.address = reinterpret_cast<Index>(memory.get());
    array.memory = nullptr;
    return memory;
  }
  const std::shared_ptr<DeviceMemory> memory = vulkan::allocate(device, bytes, zeroed);
  array.address = 0;
  array.memory = memory.get();
  return memory;
}

std::string name_of_device(int device) {
  return device == kCpu ? "cpu" : "vulkan:" + std::to_string(device);
}

void join_home(int& home, const Array& array, const char* name) {
  const int device = array.device();
  if (device != kCpu && home != kCpu && device != home) {
    throw ValueError(std::string(name) + " is on " + name_of_device(device) +
                     " but another argument is on " + name_of_device(home) +
                     "; move one with to_device");
  }
  home = std::max(home, device);
}

Array distinct_part(Array array) {
  for (int axis = 0; axis < array.ndim; ++axis) {
    if (array.strides[axis] == 0) array.shape[axis] = lesser(array.shape[axis], 1);
  }
  return array;
}

std::shared_ptr<void> move_to_dense_copy(Array& array, int device) {
  const Array original = array;
  std::shared_ptr<void> memory = allocate(array, device);
  copy(original, array);
  return memory;
}

std::shared_ptr<void> move_to_compact_copy(Array& array, int device) {
  const Array original = std::exchange(array, distinct_part(array));
  std::shared_ptr<void> memory = move_to_dense_copy(array, device);
  for (int axis = 0; axis < array.ndim; ++axis) {
    array.shape[axis] = original.shape[axis];
    if (original.strides[axis] == 0) array.strides[axis] = 0;
  }
  return memory;
}

// NOLINTNEXTLINE(misc-no-recursion): the inner call is not transposed.
void copy(const Array& from, const Array& to) {
  if (from.device() != to.device() && from.device() != kCpu && to.device() != kCpu) {
    throw ValueError("the source is on vulkan:" + std::to_string(from.device()) +
                     " and the target is not; move it with to_device");
  }
  if (from.panels.cols != 0 && from.panels.is_transposed) {
    copy(transposed(from), transposed(to));
  } else if (const Index width = greater(from.panels.cols, to.panels.cols); width != 0) {
    const Index whole = to.shape[1] / width;
    for (const auto& [first, count, cols] :
         {std::array{Index{0}, whole, width}, std::array{whole, Index{1}, to.shape[1] % width}}) {
      run_copy(stack_of_panels(from, width, first, count, cols),
               stack_of_panels(to, width, first, count, cols));
    }
  } else if (may_overlap(from, to)) {
    Array snapshot = from;
    const auto memory = allocate(snapshot, from.device());
    run_copy(from, snapshot);
    run_copy(snapshot, to);
  } else {
    run_copy(from, to);
  }
}

void take(const Array& from, const std::uint32_t* rows, const Array& to) {
  Take take;
  take.m = to.shape[1];
  take.n = to.shape[2];
  take.matrices = {from.matrix(), to.matrix()};
  take.batch[take.batch_rank++] = {to.shape[0], {from.strides[0], to.strides[0]}};
  take.source_groups = from.shape[0];
  take.rows = rows;
  if (!take.is_empty()) to.device() == kCpu ? cpu::take(take) : vulkan::take(to.device(), take);
}

void quantise(const Array& from, const Array& weights) {
  cpu::quantise(from.matrix(), weights.matrix(), weights.shape[0], weights.shape[1]);
}

void from_gguf(const Array& gguf, const Array& weights) {
  cpu::from_gguf(gguf.matrix(), weights.matrix(), weights.shape[0], weights.shape[1]);
}

float largest_scale(const Array& weights) {
  return cpu::largest_scale(weights.matrix(), weights.shape[0], weights.shape[1]);
}

void to_gguf(const Array& weights, const Array& gguf) {
  cpu::to_gguf(weights.matrix(), gguf.matrix(), weights.shape[0], weights.shape[1]);
}

}  // namespace tilegemm::api
