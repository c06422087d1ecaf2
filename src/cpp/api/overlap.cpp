#include <algorithm>
#include <cstdlib>
#include <vector>

#include "api/rules.hpp"
#include "core/errors.hpp"

namespace tilegemm::api {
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

// Looks for two elements that share a byte, as a number of steps along each axis that takes one to
// the other. It tries the coarsest axis first, and only the steps that the finer ones could undo.
class CollisionSearch {
 public:
  explicit CollisionSearch(const Array& array) : tries_left_(kTriesPerElement * array.size()) {
    for (int axis = 0; axis < array.ndim; ++axis) {
      if (array.shape[axis] > 1)
        axes_.push_back({std::abs(array.strides[axis]), array.shape[axis] - 1});
    }
    std::ranges::sort(axes_, {}, &Axis::stride);
    Index reach = size_of(array.type) - 1;
    for (Axis& axis : axes_) {
      axis.finer_reach = reach;
      reach += axis.stride * axis.most_steps;
    }
  }

  bool finds_one() { return axes_.front().stride == 0 || search(axes_.size() - 1, 0, false); }

 private:
  // Enough for any array of up to eight axes.
  static constexpr Index kTriesPerElement = 128;

  struct Axis {
    Index stride;
    Index most_steps;
    Index finer_reach = 0;
  };

  // NOLINTNEXTLINE(misc-no-recursion): once for each axis.
  bool search(std::size_t level, Index distance, bool has_moved) {
    if (--tries_left_ < 0) {
      throw ValueError("the strides of out are too tangled to tell whether it overlaps itself");
    }
    const Axis& axis = axes_[level];
    // Counted from the farthest step back, so that the divisions round the right way.
    const Index start = distance - axis.most_steps * axis.stride;
    if (start > axis.finer_reach) return false;
    const Index first = greater(ceil_div(-axis.finer_reach - start, axis.stride), 0);
    const Index last = lesser((axis.finer_reach - start) / axis.stride, 2 * axis.most_steps);
    // Either element may come first, so the first move may as well be forwards.
    for (Index at = has_moved ? first : axis.most_steps; at <= last; ++at) {
      const bool moves = has_moved || at != axis.most_steps;
      if (level == 0 ? moves : search(level - 1, start + at * axis.stride, moves)) return true;
    }
    return false;
  }

  std::vector<Axis> axes_;
  Index tries_left_;
};

bool overlaps_itself(const Array& array) {
  const ByteRange range = byte_range(array);
  if (range.begin == range.end || axes_nest(array)) return false;
  return array.size() * size_of(array.type) > range.end - range.begin ||
         CollisionSearch(array).finds_one();
}

}  // namespace

void require_distinct_elements(const Array& out) {
  if (overlaps_itself(out)) {
    throw ValueError("out overlaps itself: shape " + out.shape_text() + " with strides " +
                     out.text_of(out.strides));
  }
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

bool may_overlap(const Array& x, const Array& y) {
  // Nothing but `pack` writes to weights, and they belong to no other array.
  if (x.memory != y.memory || has_blocks(x.type) || has_blocks(y.type)) return false;
  const ByteRange of_x = byte_range(x);
  const ByteRange of_y = byte_range(y);
  return of_x.begin < of_y.end && of_y.begin < of_x.end;
}

bool out_may_clobber_input(const Call& call) {
  const Array& out = call.out;
  return may_overlap(out, call.a) || may_overlap(out, call.b) ||
         std::ranges::any_of(kEpilogueInputs, [&](Role role) {
           return call.epilogue.reads(role) && may_overlap(out, call.array(role)) &&
                  (role != kC || !same_elements(out, call.c));
         });
}

}  // namespace tilegemm::api
