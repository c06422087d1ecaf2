#include "core/overlap.hpp"

#include <algorithm>
#include <cstdlib>
#include <vector>

namespace tilegemm {
namespace {

struct ByteRange {
  Index begin;
  Index end;
};

ByteRange byte_range(const Array& array) {
  ByteRange range{array.address, array.address + size_of(array.type)};
  for (int axis = 0; axis < array.ndim; ++axis) {
    if (array.shape[axis] == 0) return {0, 0};
    const Index reach = (array.shape[axis] - 1) * array.strides[axis];
    (reach < 0 ? range.begin : range.end) += reach;
  }
  return range;
}

// Whether each axis steps over everything that the finer axes reach. Any slice or transpose of a
// contiguous array does.
bool axes_nest(const Array& array) {
  for (int axis = 0; axis < array.ndim; ++axis) {
    if (array.shape[axis] == 1) continue;
    const Index step = std::abs(array.strides[axis]);
    Index reach = size_of(array.type);
    for (int other = 0; other < array.ndim; ++other) {
      const Index other_step = std::abs(array.strides[other]);
      if (other != axis && other_step <= step) reach += (array.shape[other] - 1) * other_step;
    }
    if (step < reach) return false;
  }
  return true;
}

bool elements_collide(const Array& array) {
  std::vector<Index> offsets{0};
  for (int axis = 0; axis < array.ndim; ++axis) {
    const std::size_t finer = offsets.size();
    for (Index position = 1; position < array.shape[axis]; ++position) {
      for (std::size_t i = 0; i < finer; ++i) {
        offsets.push_back(offsets[i] + position * array.strides[axis]);
      }
    }
  }
  std::ranges::sort(offsets);
  const auto collide = [&](Index x, Index y) { return y - x < size_of(array.type); };
  return std::ranges::adjacent_find(offsets, collide) != offsets.end();
}

bool same_elements(const Array& x, const Array& y) {
  if (x.address != y.address || x.ndim != y.ndim || size_of(x.type) != size_of(y.type)) {
    return false;
  }
  for (int axis = 0; axis < x.ndim; ++axis) {
    if (x.shape[axis] != y.shape[axis]) return false;
    if (x.shape[axis] > 1 && x.strides[axis] != y.strides[axis]) return false;
  }
  return true;
}

}  // namespace

bool overlaps_itself(const Array& array) {
  const ByteRange range = byte_range(array);
  if (range.begin == range.end || axes_nest(array)) return false;
  Index bytes = size_of(array.type);
  for (int axis = 0; axis < array.ndim; ++axis) bytes *= array.shape[axis];
  return bytes > range.end - range.begin || elements_collide(array);
}

bool may_overlap(const Array& x, const Array& y) {
  if (x.memory != y.memory) return false;
  const ByteRange of_x = byte_range(x);
  const ByteRange of_y = byte_range(y);
  return of_x.begin < of_y.end && of_y.begin < of_x.end;
}

bool out_may_clobber_input(const Call& call) {
  const Array& out = call.out;
  return may_overlap(out, call.a) || may_overlap(out, call.b) ||
         (call.epilogue.has_bias && may_overlap(out, call.bias)) ||
         (call.epilogue.has_c && may_overlap(out, call.c) && !same_elements(out, call.c));
}

}  // namespace tilegemm
