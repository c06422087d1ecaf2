// The sums of each slice of K, which wait until all can be added up in order.
#pragma once

#include "cpu/plan/plan.hpp"
#include "cpu/run/scratch.hpp"

namespace tilegemm::cpu {

struct Place {
  Index item;
  Index slice;
  Index row;
  Index col;
};

// Takes no memory if the plan has a single slice.
class SliceSums {
 public:
  SliceSums(const Problem& problem, const Plan& plan);

  [[nodiscard]] std::byte* at(const Place& place) const;
  [[nodiscard]] Index row_stride() const { return problem_.n * size_of(problem_.accumulator); }

  // Adds the slices up, and takes the totals through the epilogue to the result.
  void finish(const VectorFunctions& functions) const;

 private:
  const Problem& problem_;
  const Plan& plan_;
  Index slice_bytes_;
  Scratch memory_;
  std::byte* sums_;
};

}  // namespace tilegemm::cpu
