// Stands in for the inner loops of numpy.matmul. They run without the interpreter's lock and cannot
// raise, so whatever we cannot finish goes to NumPy's own loop.
#pragma once

#include <numpy/ndarraytypes.h>
#include <numpy/ufuncobject.h>

#include <chrono>
#include <map>
#include <mutex>
#include <thread>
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
  void add(const std::vector<Index>& key, double seconds) {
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

inline std::vector<Index> key_of(const api::Stack& stack) {
  return {static_cast<Index>(stack.matrices[0].type), stack.items, stack.m, stack.n, stack.k};
}

inline std::vector<Index> key_of(const api::Call& call) {
  const api::Array& a = call.a;
  const Index m = a.ndim > 1 ? a.shape[a.ndim - 2] : 1;
  const Index n = call.b.ndim > 1 ? call.b.shape[call.b.ndim - 1] : 1;
  return {static_cast<Index>(call.out.type), call.out.size() / greater(m * n, 1), m, n,
          a.shape[a.ndim - 1]};
}

// Like NumPy's products, it lets signal handlers wait until it is over.
template <class Product>
bool serve(const Product& product) noexcept {
  using Clock = std::chrono::steady_clock;
  ShapeTimes* const times = shape_times;
  const auto start = times != nullptr ? Clock::now() : Clock::time_point{};
  bool& defers = defers_signals;
  const bool deferred = std::exchange(defers, true);
  const bool is_done = api::try_gemm(product);
  defers = deferred;
  if (!is_done) return false;
  served_products.fetch_add(1, std::memory_order_relaxed);
  if (times == nullptr) return true;
  const std::chrono::duration<double> elapsed = Clock::now() - start;
  try {
    times->add(key_of(product), elapsed.count());
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the report goes without it.
  }
  return true;
}

// By NumPy's type number.
inline constexpr int kTypeNumbers = NPY_HALF + 1;
inline std::array<std::atomic<PyUFuncGenericFunction>, kTypeNumbers> numpy_loops{};
inline std::array<DType, kTypeNumbers> loop_types{};

// The lengths are those of the batch, M, K and N. The steps are those along the batch for each
// array, and then those of each array's rows and columns.
inline api::Stack stack_of(DType type, char** data, const npy_intp* lengths,
                           const npy_intp* steps) {
  const auto matrix = [&](int index) {
    return Matrix{reinterpret_cast<Index>(data[index]), steps[3 + 2 * index], steps[4 + 2 * index],
                  type};
  };
  return {lengths[0],
          lengths[1],
          lengths[3],
          lengths[2],
          {matrix(0), matrix(1), matrix(2)},
          {steps[0], steps[1], steps[2]}};
}

template <int Number>
void matmul_loop(char** data, const npy_intp* lengths, const npy_intp* steps, void* context) {
  if (!serve(stack_of(loop_types[Number], data, lengths, steps))) {
    // In a free-threaded Python, we can be called just before NumPy's loop has been noted.
    while (numpy_loops[Number] == nullptr) std::this_thread::yield();
    numpy_loops[Number].load()(data, lengths, steps, context);
  }
}

// Puts our loop for one type in NumPy's place, or NumPy's back. Either may be done twice.
inline void route_matmul(PyObject* matmul, int number, DType type, bool is_ours) {
  static constexpr auto kLoops = []<int... I>(std::integer_sequence<int, I...>) {
    return std::array{&matmul_loop<I>...};
  }(std::make_integer_sequence<int, kTypeNumbers>{});
  const PyUFuncGenericFunction wanted = is_ours ? kLoops[number] : numpy_loops[number].load();
  if (wanted == nullptr) return;
  loop_types[number] = type;
  const std::array signature{number, number, number};
  PyUFuncGenericFunction previous = nullptr;
  PyUFunc_ReplaceLoopBySignature(reinterpret_cast<PyUFuncObject*>(matmul), wanted, signature.data(),
                                 &previous);
  if (is_ours && previous != wanted) numpy_loops[number] = previous;
}

}  // namespace tilegemm::bridge
