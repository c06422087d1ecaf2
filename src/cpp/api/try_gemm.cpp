// A product that stands in for another library's, and leaves every error for that to report.
#include <cfenv>
#include <cstring>

#include "api/api.hpp"
#include "api/rules.hpp"
#include "cpu/backend.hpp"

namespace tilegemm::api {
namespace {

// Rounding to float16 is done on the bits, which raises no flag.
bool has_infinite_float16(const Problem& problem) {
  return problem.result == DType::F16 && problem.any_of_result([](const std::byte* element) {
    std::uint16_t bits = 0;
    std::memcpy(&bits, element, sizeof bits);
    return (bits & 0x7FFF) == 0x7C00;
  });
}

template <class Run>
bool succeeds(const Run& run) noexcept {
  constexpr int kErrors = FE_INVALID | FE_OVERFLOW;
  const int earlier = std::fetestexcept(kErrors);
  if (earlier != 0) std::feclearexcept(kErrors);
  bool has_run = false;
  try {
    has_run = run();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the caller's own way may still work.
  }
  // These may come from lanes that only pad a vector, so they are dropped either way.
  const bool has_errors = std::fetestexcept(kErrors) != 0;
  if (has_errors) std::feclearexcept(kErrors);
  if (earlier != 0) std::feraiseexcept(earlier);
  return has_run && !has_errors;
}

bool run(const Call& call) {
  if (call.has_out && out_may_clobber_input(call)) return false;
  Problem problem;
  normalise(call, problem);
  if (problem.is_empty()) return true;
  cpu::multiply(problem);
  return !has_infinite_float16(problem);
}

}  // namespace

bool try_gemm(const Call& call) noexcept {
  return succeeds([&] { return run(call); });
}

bool try_gemm(const Stack& stack) noexcept {
  return succeeds([&] {
    const auto& [a, b, out] = stack.matrices;
    if (cpu::multiply_if_tiny({stack.m, stack.n, stack.k, a, b, out}, stack.items, stack.steps)) {
      return true;
    }
    Call call;
    const auto describe = [&](Array& array, int index, Index rows, Index cols) {
      const Matrix& matrix = stack.matrices[index];
      array.address = matrix.address;
      array.type = matrix.type;
      array.ndim = 3;
      std::ranges::copy(std::array{stack.items, rows, cols}, array.shape);
      std::ranges::copy(std::array{stack.steps[index], matrix.row_stride, matrix.col_stride},
                        array.strides);
    };
    describe(call.a, 0, stack.m, stack.k);
    describe(call.b, 1, stack.k, stack.n);
    describe(call.out, 2, stack.m, stack.n);
    call.has_out = true;
    call.dtype = out.type;
    prepare(call);
    return run(call);
  });
}

}  // namespace tilegemm::api
