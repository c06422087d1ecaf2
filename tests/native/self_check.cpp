// Random products and layers on every CPU kernel, against guard pages and a plain loop. It needs no
// Python, so it runs under the sanitizers and on emulated processors.
//
// Usage: self_check PRODUCTS [INSTRUCTION_SET...], where the sets are those that must be found.
#include <algorithm>
#include <future>
#include <iostream>
#include <numbers>

#include "api/api.hpp"
#include "core/thread_pool.hpp"
#include "cpu/machine.hpp"
#include "hybrid_check.hpp"
#include "lane_check.hpp"
#include "layers_check.hpp"
#include "operand.hpp"
#include "sharing_check.hpp"

namespace tilegemm::check {
namespace {

using api::Call;

struct Sizes {
  Index items;
  Index m;
  Index n;
  Index k;
};

// Sides of every magnitude, so that each path is taken.
Sizes draw_sizes(Random& random, Index multiple) {
  const auto side = [&](Index step) {
    return round_up(1 + random.below(Index{2} << random.below(13)), step);
  };
  if (multiple == 1 && random.one_in(8)) {  // Many tiny matrices.
    return {16 + random.below(200), 1 + random.below(5), 1 + random.below(5), 1 + random.below(9)};
  }
  while (true) {
    const Sizes sizes{random.one_in(5) ? 2 + random.below(5) : 1, side(1), side(multiple),
                      side(multiple)};
    if (sizes.items * (sizes.m + 2) * (sizes.n + 2) * (sizes.k + 2) < 3'000'000) return sizes;
  }
}

DType draw_type(Random& random) {
  using enum DType;
  constexpr std::array kCommon{F32, F32, F64, F16, BF16, I8, U8};
  return random.one_in(2) ? kCommon[random.below(kCommon.size())]
                          : static_cast<DType>(random.below(kElementTypeCount));
}

// The sums are exact, which leaves the rounding of the result and of the activation.
double allowed_error(const Call& call, double expected) {
  const DType result = call.epilogue.result;
  if (result == DType::F16) return std::ldexp(expected, -10) + 1e-6;
  return call.epilogue.activation == Activation::None ? 0 : 1e-6 * (1 + expected);
}

// Gives a description of the product if it came out wrong.
std::string check_product(unsigned seed) {
  Random random(seed);
  const Storage storage = random.one_in(3)
                              ? (random.one_in(2) ? Storage::Quantised : Storage::Packed)
                              : Storage::Strided;
  const bool is_quantised = storage == Storage::Quantised;
  const auto format = static_cast<DType>(kFirstBlockFormat + random.below(kBlockFormatCount));
  const Sizes sizes = draw_sizes(random, is_quantised && format_of(format).has_factors() ? 256 : 1);
  const bool is_gram =
      storage == Storage::Strided && sizes.m < 100 && sizes.k < 300 && random.one_in(5);
  const auto [items, m, n, k] = Sizes{sizes.items, sizes.m, is_gram ? sizes.m : sizes.n, sizes.k};
  const DType a_type = is_quantised ? DType::F32 : draw_type(random);
  const DType b_type = is_quantised ? format : random.one_in(4) ? draw_type(random) : a_type;
  const Operand a(random, a_type, {items, m, k});
  const bool shares_b = storage != Storage::Strided || random.one_in(3);
  const Operand b(random, b_type, {shares_b ? 1 : items, k, n}, storage);

  Call call{.a = a.array(), .b = is_gram ? a.array() : b.array(shares_b ? 2 : 3)};
  call.trans_b = is_gram;
  call.conj_a = random.one_in(3);
  call.conj_b = random.one_in(3);
  call.allows_shortcuts = is_quantised && random.one_in(2);
  api::prepare(call);
  // Sums of products of bytes soon pass what a narrow float holds exactly.
  if (is_floating(call.epilogue.result) && (is_byte(call.a.type) || is_byte(call.b.type))) {
    call.dtype = is_complex(call.epilogue.result) ? DType::C128 : DType::F64;
  }
  const DType result = call.dtype.value_or(call.epilogue.result);
  const Operand c(random, result, {items, m, n});
  const Operand bias(random, result, {1, 1, n});
  const Operand out(random, result, {items, m, n});
  call.c = c.array();
  call.bias = bias.array(1);
  call.out = out.array();
  call.has_out = true;
  for (const Role role : {kC, kBias}) {
    if (random.one_in(5)) call.give(role);
  }
  if (kind_of(result) == Kind::Real && random.one_in(5)) {
    call.epilogue.activation = Activation::Gelu;
  }

  api::prepare(call);
  Call explained = call;
  api::gemm(call);

  for (Index index = 0; index < items * m * n; ++index) {
    const Index item = index / n / m;
    const Index row = index / n % m;
    const Index col = index % n;
    Number sum = 0;
    double rounded_activations = 0;
    for (Index step = 0; step < k; ++step) {
      const Number x = a.drawn(item, row, step);
      const Number y = is_gram ? a.drawn(item, col, step) : b.drawn(item, step, col);
      sum += (call.conj_a ? std::conj(x) : x) * (call.conj_b ? std::conj(y) : y);
      if (call.allows_shortcuts) {
        rounded_activations += std::abs(b.drawn(item, step, col).real()) * 4 / 254;
      }
    }
    if (call.has(kC)) sum += c.drawn(item, row, col);
    if (call.has(kBias)) sum += bias.drawn(0, 0, col);
    if (call.epilogue.activation == Activation::Gelu) {
      sum *= std::erfc(-sum.real() / std::numbers::sqrt2) / 2;
    }
    if (result == DType::Bool) sum = sum != 0.0 ? 1 : 0;
    if (!(std::abs(out.stored(item, row, col) - sum) <=
          allowed_error(call, std::abs(sum)) + 1.2 * rounded_activations)) {
      return "seed " + std::to_string(seed) + ": " + api::explain(explained).kernel +
             " is wrong for " + name_of(a_type) + call.a.shape_text() + " by " + name_of(b_type) +
             call.b.shape_text() + "\n";
    }
  }
  return "";
}

std::string check_products(unsigned first_seed, unsigned count) {
  std::string failures;
  for (unsigned seed = first_seed; seed < first_seed + count; ++seed) {
    set_thread_count(1 + static_cast<int>(seed % 5));
    failures += check_product(seed * 2654435761U);
    if (seed % 4 == 0 && !LayerCheck(seed * 2654435761U).passes()) {
      failures += "seed " + std::to_string(seed) + ": a layer is wrong\n";
    }
  }
  return failures;
}

int run(unsigned products, const std::vector<std::string>& expected_sets) {
  const std::vector<std::string> sets = cpu::instruction_sets();
  bool passed = expected_sets.empty() || sets == expected_sets;
  if (!passed) std::cout << "found other instruction sets than expected\n";
  if (!sharing_does_each_piece_once()) {
    std::cout << "work sharing: FAILED\n";
    passed = false;
  }
  if (!every_core_gives_the_same_caches()) {
    std::cout << "hybrid processors: FAILED\n";
    passed = false;
  }
  if (!lane_layouts_are_recognised()) {
    std::cout << "layouts of fragments: FAILED\n";
    passed = false;
  }
  for (const std::string& name : sets) {
    cpu::select_instruction_set(name);
    // Two callers compete for the pool.
    auto other = std::async(std::launch::async, check_products, products / 2, products / 2);
    std::string failures = check_products(0, products / 2);
    failures += other.get();
    std::cout << failures << name << (failures.empty() ? ": passed\n" : ": FAILED\n");
    passed = passed && failures.empty();
  }
  return passed ? 0 : 1;
}

}  // namespace
}  // namespace tilegemm::check

// NOLINTNEXTLINE(bugprone-exception-escape): the runtime prints it and fails the check.
int main(int count, char** arguments) {
  const std::vector<std::string> words(arguments + 1, arguments + count);
  return tilegemm::check::run(std::stoul(words.at(0)), {words.begin() + 1, words.end()});
}
