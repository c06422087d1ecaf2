// The few things that need both Python's C API and C++.
#pragma once

#include <Python.h>

#include <atomic>
#include <new>

#include "core/errors.hpp"
#include "core/fork.hpp"
#include "core/interrupt.hpp"
#include "core/thread_storage.hpp"
#include "vulkan/backend.hpp"

namespace tilegemm::bridge {

inline PyObject* device_error = nullptr;

inline unsigned long main_thread = 0;

// While it is set, long work on other threads ends in SystemExit.
inline std::atomic<bool> is_exiting{false};
inline void set_exiting(bool exiting) { is_exiting = exiting; }

// Set on a thread that is in a destructor or one of NumPy's loops, which have no way to pass a
// signal's exception on.
inline thread_local bool defers_signals = false;

inline bool is_in_main_interpreter() {
  return PyInterpreterState_Get() == PyInterpreterState_Main();
}

inline void install(PyObject* device_error_type, unsigned long main_thread_id) {
  main_thread = main_thread_id;
  claim_thread_storage();
  in_forked_child([] { main_thread = PyThread_get_thread_ident(); });
  Py_INCREF(device_error_type);
  device_error = device_error_type;
  signal_raised = [] {
    if (defers_signals) return false;
    // Only the main thread runs handlers, and a daemon thread that asked for the lock during
    // shutdown would be ended in the middle of a call.
    if (PyThread_get_thread_ident() != main_thread) return is_exiting.load();
    const PyGILState_STATE state = PyGILState_Ensure();
    const bool raised = PyErr_CheckSignals() != 0;
    PyGILState_Release(state);
    return raised;
  };
}

// For the destructor of a device array.
inline void release_freed_memory(int device) {
  if (!vulkan::should_release_memory(device)) return;
  defers_signals = true;
  PyThreadState* const state = PyEval_SaveThread();
  try {
    vulkan::release_memory(device);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // A lost device is reported by the next call that uses it.
  }
  PyEval_RestoreThread(state);
  defers_signals = false;
}

// Sets the Python exception that matches the C++ one in flight.
inline void raise_in_python() {
  try {
    throw;
  } catch (const Interrupted&) {
    if (PyErr_Occurred() == nullptr) PyErr_SetNone(PyExc_SystemExit);
  } catch (const ValueError& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const TypeError& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const DeviceError& error) {
    PyErr_SetString(device_error, error.what());
  } catch (const MemoryError& error) {
    PyErr_SetString(PyExc_MemoryError, error.what());
  } catch (const std::bad_alloc&) {
    PyErr_SetString(PyExc_MemoryError, "cannot allocate working memory for the product");
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

}  // namespace tilegemm::bridge
