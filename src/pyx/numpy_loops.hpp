// Stands in for the inner loops of numpy.matmul. They run without the interpreter's lock and cannot
// raise, so whatever we cannot finish goes to NumPy's own loop.
#pragma once

#include <numpy/ndarraytypes.h>
#include <numpy/ufuncobject.h>

#include <chrono>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "api/api.hpp"
#include "bridge.hpp"

namespace tilegemm::bridge {

inline std::atomic<Index> served_products{0};

// The products of one type, and one number of items, M, N and K.
struct ShapeTime {
  std::vector<Index> key;
  Index calls = 0;
  double seconds = 0;
};

class ShapeTimes {
 public:
  void add(const api::Call& call, double seconds) {
    const api::Array& a = call.a;
    const Index m = a.ndim > 1 ? a.shape[a.ndim - 2] : 1;
    const Index n = call.b.ndim > 1 ? call.b.shape[call.b.ndim - 1] : 1;
    const std::vector key{static_cast<Index>(call.out.type), call.out.size() / greater(m * n, 1), m,
                          n, a.shape[a.ndim - 1]};
    const std::scoped_lock lock(mutex_);
    ShapeTime& entry = times_.try_emplace(key, ShapeTime{key}).first->second;
    ++entry.calls;
    entry.seconds += seconds;
  }

  std::vector<ShapeTime> all() {
    const std::scoped_lock lock(mutex_);
    std::vector<ShapeTime> entries;
    for (const auto& [key, entry] : times_) entries.push_back(entry);
    return entries;
  }

 private:
  std::mutex mutex_;
  std::map<std::vector<Index>, ShapeTime> times_;
};

// Never freed, since another thread may be using it. A forked child does not report, and could find
// its mutex locked.
inline std::atomic<ShapeTimes*> shape_times{nullptr};
inline void start_timing_shapes() {
  shape_times = new ShapeTimes;
  in_forked_child([] { shape_times = nullptr; });
}
inline std::vector<ShapeTime> timed_shapes() {
  return shape_times != nullptr ? shape_times.load()->all() : std::vector<ShapeTime>{};
}

// Like NumPy's products, it lets signal handlers wait until it is over.
inline bool serve(api::Call& call) noexcept {
  using Clock = std::chrono::steady_clock;
  ShapeTimes* const times = shape_times;
  const auto start = times != nullptr ? Clock::now() : Clock::time_point{};
  const bool deferred = std::exchange(defers_signals, true);
  const bool is_done = api::try_gemm(call);
  defers_signals = deferred;
  if (!is_done) return false;
  served_products.fetch_add(1, std::memory_order_relaxed);
  try {
    if (times != nullptr)
      times->add(call, std::chrono::duration<double>(Clock::now() - start).count());
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the report goes without it.
  }
  return true;
}

// The lengths are those of the batch, M, K and N. The steps are those along the batch for each
// array, and then those of each array's rows and columns.
inline bool serve_loop(DType type, char** data, const npy_intp* lengths, const npy_intp* steps) {
  api::Call call;
  const auto describe = [&](api::Array& array, int index, Index rows, Index cols) {
    array.address = reinterpret_cast<Index>(data[index]);
    array.type = type;
    const std::array<Index, 3> shape{lengths[0], rows, cols};
    const std::array<Index, 3> strides{steps[index], steps[3 + 2 * index], steps[4 + 2 * index]};
    const int first = lengths[0] == 1 ? 1 : 0;
    array.ndim = 3 - first;
    for (int axis = first; axis < 3; ++axis) {
      array.shape[axis - first] = shape[axis];
      array.strides[axis - first] = strides[axis];
    }
  };
  describe(call.a, 0, lengths[1], lengths[2]);
  describe(call.b, 1, lengths[2], lengths[3]);
  describe(call.out, 2, lengths[1], lengths[3]);
  call.has_out = true;
  call.dtype = type;
  try {
    api::prepare(call);
  } catch (const std::exception&) {
    return false;
  }
  return serve(call);
}

// By NumPy's type number.
inline constexpr int kTypeNumbers = NPY_HALF + 1;
inline std::array<PyUFuncGenericFunction, kTypeNumbers> numpy_loops{};
inline std::array<DType, kTypeNumbers> loop_types{};

template <int Number>
void matmul_loop(char** data, const npy_intp* lengths, const npy_intp* steps, void* context) {
  if (!serve_loop(loop_types[Number], data, lengths, steps)) {
    numpy_loops[Number](data, lengths, steps, context);
  }
}

// Puts our loop for one type in NumPy's place, or NumPy's back. Either may be done twice.
inline void route_matmul(PyObject* matmul, int number, DType type, bool is_ours) {
  static constexpr auto kLoops = []<int... I>(std::integer_sequence<int, I...>) {
    return std::array{&matmul_loop<I>...};
  }(std::make_integer_sequence<int, kTypeNumbers>{});
  const PyUFuncGenericFunction wanted = is_ours ? kLoops[number] : numpy_loops[number];
  if (wanted == nullptr) return;
  loop_types[number] = type;
  const std::array signature{number, number, number};
  // A thread that has already let go of the interpreter's lock has also chosen its loop, so none
  // can reach ours before NumPy's is noted.
  PyUFuncGenericFunction previous = nullptr;
  PyUFunc_ReplaceLoopBySignature(reinterpret_cast<PyUFuncObject*>(matmul), wanted, signature.data(),
                                 &previous);
  if (is_ours && previous != wanted) numpy_loops[number] = previous;
}

}  // namespace tilegemm::bridge
