// Drives WorkSharing so that helpers are sure to take part, for the sanitizers to watch.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <thread>
#include <vector>

#include "core/work_sharing.hpp"

namespace tilegemm::check {

// Whether every piece is done once, and none after its owner has left with an exception.
inline bool sharing_does_each_piece_once() {
  // A piece adds one to its own count, unguarded, so that a missing handover is a data race.
  struct Counts {
    int* first;
  };
  constexpr int kHelpers = 3;
  constexpr Index kPieces = 50;
  WorkSharing<Counts> sharing(kHelpers + 1);
  std::atomic<bool> is_over{false};
  std::atomic<Index> helped{0};
  std::vector<std::thread> helpers(kHelpers);
  for (std::thread& helper : helpers) {
    helper = std::thread([&] {
      WorkSharing<Counts>::Member member(sharing);
      while (!is_over) {
        member.help([&](const Counts& counts, Index piece) {
          ++helped;
          std::this_thread::sleep_for(std::chrono::microseconds{20});
          ++counts.first[piece];
        });
        std::this_thread::yield();
      }
    });
  }

  bool passed = true;
  WorkSharing<Counts>::Member owner(sharing);
  for (int round = 0; round < 40; ++round) {
    std::vector<int> counts(kPieces);
    const Index helped_before = helped;
    Index own_pieces = 0;
    try {
      owner.share({counts.data()}, kPieces, [&](const Counts& work, Index piece) {
        while (helped == helped_before) std::this_thread::yield();
        ++work.first[piece];
        ++own_pieces;
        if (round % 2 == 1) throw std::runtime_error("cancelled");
      });
      passed = passed && std::ranges::count(counts, 1) == kPieces;
    } catch (const std::runtime_error&) {
      passed = passed && std::ranges::count(counts, 1) == own_pieces + helped - helped_before;
    }
  }
  is_over = true;
  for (std::thread& helper : helpers) helper.join();
  return passed;
}

}  // namespace tilegemm::check
