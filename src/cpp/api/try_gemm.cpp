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

bool runs(const Call& call) noexcept {
  try {
    Problem problem;
    normalise(call, problem);
    if (problem.is_empty()) return true;
    cpu::multiply(problem);
    return !has_infinite_float16(problem);
  } catch (...) {
    return false;
  }
}

}  // namespace

bool try_gemm(Call& call) noexcept {
  if (call.has_out && out_may_clobber_input(call)) return false;
  constexpr int kErrors = FE_INVALID | FE_OVERFLOW;
  const int earlier = std::fetestexcept(kErrors);
  if (earlier != 0) std::feclearexcept(kErrors);
  const bool has_run = runs(call);
  // These may come from lanes that only pad a vector, so they are dropped either way.
  const bool has_errors = std::fetestexcept(kErrors) != 0;
  if (has_errors) std::feclearexcept(kErrors);
  if (earlier != 0) std::feraiseexcept(earlier);
  return has_run && !has_errors;
}

}  // namespace tilegemm::api
