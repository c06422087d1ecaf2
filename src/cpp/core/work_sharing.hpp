// Lets threads that have run out of tasks finish those of the others. Cores differ in speed, by
// design or because they are shared, and small tasks would repeat the work of setting each one up.
#pragma once

#include <atomic>
#include <vector>

#include "core/fork.hpp"
#include "core/index.hpp"
#include "core/spin.hpp"

namespace tilegemm {

// A `Work` describes pieces that can be done in any order, by any thread.
template <class Work>
class WorkSharing {
  struct alignas(2 * kCacheLine) Offer {
    std::atomic<Index> unclaimed{0};
    std::atomic<Index> done_by_helpers{0};
    std::atomic<bool> may_return{false};  // Its thread has not yet run out of tasks.
    // A helper reads these only between claiming a piece and reporting it done.
    const Work* work = nullptr;
    Index pieces = 0;

    // Takes the next piece, unless only `reserved` are left.
    bool claim(Index reserved, Index& piece) {
      Index left = unclaimed;
      while (left > reserved && !unclaimed.compare_exchange_weak(left, left - 1)) {
      }
      if (left <= reserved) return false;
      piece = pieces - left;
      return true;
    }
  };

 public:
  explicit WorkSharing(int threads) : offers_(threads) {}

  // One thread's part.
  class Member {
   public:
    explicit Member(WorkSharing& sharing)
        : offers_(sharing.offers_), own_(offers_[sharing.members_++]) {
      own_.may_return = true;
    }
    ~Member() { own_.may_return = false; }
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;

    // Calls `run(work, piece)` for each piece that no helper takes, and waits for the rest.
    template <class Run>
    void share(const Work& work, Index pieces, const Run& run) {
      own_.work = &work;
      own_.pieces = pieces;
      own_.done_by_helpers = 0;
      own_.unclaimed = pieces;
      Withdrawal withdrawal{own_, pieces};
      for (Index piece = 0; own_.claim(0, piece);) {
        --withdrawal.pieces_of_others;
        run(work, piece);
      }
    }

    // Calls `run(work, piece)` for pieces of the other threads, until they have none left.
    template <class Run>
    void help(const Run& run) {
      own_.may_return = false;
      Offer* offer = nullptr;
      Index piece = 0;
      while (spin_until([&] { return find_piece(offer, piece); }) && offer != nullptr) {
        const Report report{*offer};
        run(*offer->work, piece);
      }
    }

   private:
    // The work must outlive its helpers, even if `run` throws.
    struct Withdrawal {
      Offer& offer;
      Index pieces_of_others;
      ForkWatch watch{};

      ~Withdrawal() {
        const Index helped = pieces_of_others - offer.unclaimed.exchange(0);
        while (!spin_until([&] { return offer.done_by_helpers == helped; }) &&
               !watch.has_forked()) {
          std::this_thread::sleep_for(std::chrono::microseconds{100});
        }
      }
    };

    struct Report {
      Offer& offer;

      ~Report() { ++offer.done_by_helpers; }
    };

    // Returns false if it is worth asking again. Leaves `offer` null if all the work is taken.
    bool find_piece(Offer*& offer, Index& piece) {
      if (offer != nullptr && offer->claim(0, piece)) return true;
      offer = nullptr;
      // A newcomer's cache is cold, so the owner would be done with a last piece sooner.
      constexpr Index kReserved = 1;
      Offer* fullest = &own_;
      bool may_come = false;
      for (Offer& other : offers_) {
        may_come = may_come || other.may_return;
        if (other.unclaimed > fullest->unclaimed) fullest = &other;
      }
      if (fullest->claim(kReserved, piece)) offer = fullest;
      return offer != nullptr || !may_come;
    }

    std::vector<Offer>& offers_;
    Offer& own_;
  };

 private:
  std::vector<Offer> offers_;
  std::atomic<int> members_{0};
};

}  // namespace tilegemm
