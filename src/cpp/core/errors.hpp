// The exceptions that become Python's, each under the same name.
#pragma once

#include <stdexcept>

namespace tilegemm {

struct ValueError : std::runtime_error {
  using runtime_error::runtime_error;
};

struct TypeError : std::runtime_error {
  using runtime_error::runtime_error;
};

struct DeviceError : std::runtime_error {
  using runtime_error::runtime_error;
};

struct MemoryError : std::runtime_error {
  using runtime_error::runtime_error;
};

// Becomes a RuntimeError.
struct ForkedDuringCall : std::runtime_error {
  ForkedDuringCall()
      : runtime_error(
            "a signal handler forked during this call, which only the parent can finish") {}
};

// A signal handler raised; its exception is already set in the interpreter.
struct Interrupted : std::exception {};

}  // namespace tilegemm
