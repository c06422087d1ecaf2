// Reads and writes some members of a profile by name, for `tilegemm tune`.
#pragma once

#include <map>
#include <span>
#include <string>
#include <variant>

#include "core/index.hpp"

namespace tilegemm {

using Numbers = std::map<std::string, double>;

template <class Profile>
struct NamedNumber {
  const char* name;
  std::variant<Index Profile::*, double Profile::*, bool Profile::*> member;
};

#define TILEGEMM_NAMED(member) {#member, &Profile::member}

template <class Profile>
Numbers numbers_of(const Profile& profile, std::span<const NamedNumber<Profile>> names) {
  Numbers numbers;
  for (const auto& named : names) {
    numbers[named.name] =
        std::visit([&](auto member) { return static_cast<double>(profile.*member); }, named.member);
  }
  return numbers;
}

// Members that have no number keep their value.
template <class Profile>
void set_numbers(Profile& profile, std::span<const NamedNumber<Profile>> names,
                 const Numbers& numbers) {
  for (const auto& named : names) {
    const auto found = numbers.find(named.name);
    if (found == numbers.end()) continue;
    std::visit(
        [&]<class T>(T Profile::* member) { profile.*member = static_cast<T>(found->second); },
        named.member);
  }
}

}  // namespace tilegemm
