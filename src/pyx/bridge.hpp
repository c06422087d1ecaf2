// The few things that need both Python's C API and C++.
#pragma once

#include <Python.h>

#include <atomic>
#include <new>

#include "core/errors.hpp"
#include "core/fork.hpp"
#include "core/interrupt.hpp"

namespace tilegemm::bridge {

inline PyObject* device_error = nullptr;

inline unsigned long main_thread = 0;

// While it is set, long work on other threads ends in SystemExit.
inline std::atomic<bool> is_exiting{false};
inline void set_exiting(bool exiting) { is_exiting = exiting; }

inline void install(PyObject* device_error_type, unsigned long main_thread_id) {
  main_thread = main_thread_id;
  in_forked_child([] { main_thread = PyThread_get_thread_ident(); });
  Py_INCREF(device_error_type);
  device_error = device_error_type;
  signal_raised = [] {
    // Only the main thread runs handlers, and a daemon thread that asked for the lock during
    // shutdown would be ended in the middle of a call.
    if (PyThread_get_thread_ident() != main_thread) return is_exiting.load();
    const PyGILState_STATE state = PyGILState_Ensure();
    const bool raised = PyErr_CheckSignals() != 0;
    PyGILState_Release(state);
    return raised;
  };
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
