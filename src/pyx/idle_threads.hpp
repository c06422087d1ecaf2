// Tells whether the program's other threads are outside native code that computes.
#pragma once

#include <Python.h>

#include <fstream>
#include <string>
#include <vector>

namespace tilegemm::bridge {

// `others` are the system's numbers for the other Python threads. The caller holds the
// interpreter's lock, so one that is asleep now starts nothing new until that is given up. Only
// Linux tells.
inline bool other_threads_sleep(const std::vector<long>& others) {
  std::size_t count = 0;
  for (PyThreadState* state = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
       state != nullptr; state = PyThreadState_Next(state)) {
    ++count;
  }
  if (count != others.size() + 1) return false;
#ifdef Py_GIL_DISABLED
  if (!others.empty()) return false;  // With no lock to hold them back, any may wake at once.
#endif
  // A thread may sleep on a lock just as its holder is looked at, so all are looked at twice.
  for (std::size_t turn = 0; turn < 2 * others.size(); ++turn) {
    std::ifstream file("/proc/self/task/" + std::to_string(others[turn % others.size()]) + "/stat");
    std::string line;
    std::getline(file, line);
    const std::size_t name_end = line.rfind(')');
    if (name_end == std::string::npos || line.compare(name_end, 3, ") S") != 0) return false;
  }
  return true;
}

}  // namespace tilegemm::bridge
