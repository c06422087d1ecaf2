"""Stops OpenBLAS's idle threads from taking the cores that our next product needs.

They spin for about 0.1 s after each call. OpenBLAS has a setting for that, but reads it only as it
starts its threads. So each copy that is loaded is told to read it again and to end them, as it does
for a fork; its next call starts new ones. Copies that are loaded later find the setting themselves.
"""

import functools
import os
import sys
import threading
import time
import warnings

import threadpoolctl

from tilegemm._integrations import symbols

_SETTING = "OPENBLAS_THREAD_TIMEOUT"
# 2 to this power of cycles, about 0.1 ms, still spans the gaps between the calls inside LAPACK.
_SHORT_TIMEOUT = "18"
_USUAL_TIMEOUT = "28"
_RETRY_SECONDS = 1.0
# Newer builds do not export these two. Each build exports one of the names after them.
_PROCEDURES = ("openblas_read_env", "blas_thread_shutdown_")
_EXPORTED = [
    f"{prefix}openblas_get_config{suffix}" for prefix in ("scipy_", "") for suffix in ("64_", "")
]

is_due = True
"""Whether gemm should call `shorten_spin_for_good`."""
_is_short_for_good = False
_next_try = 0.0


def set_short_spin(is_short: bool) -> bool:
    """False if another thread may be inside OpenBLAS, which then keeps its threads as they are."""
    from tilegemm import _tilegemm

    if _SETTING in os.environ or (_is_short_for_good and not is_short):
        return True
    procedures = _restart_procedures(len(sys.modules))
    os.putenv(_SETTING, _SHORT_TIMEOUT if is_short else _USUAL_TIMEOUT)
    try:
        for _ in range(3):
            own = threading.current_thread()
            others = [
                thread.native_id or 0 for thread in threading.enumerate() if thread is not own
            ]
            if _tilegemm.call_while_threads_sleep(procedures, others):
                return True
            time.sleep(0)  # A thread that was only asking for the interpreter's lock gets its turn.
        return False
    finally:
        if not is_short:
            os.unsetenv(_SETTING)


def shorten_spin_for_good() -> None:
    global is_due, _is_short_for_good, _next_try
    if time.monotonic() < _next_try:
        return
    _next_try = time.monotonic() + _RETRY_SECONDS
    _is_short_for_good = True
    is_due = not set_short_spin(True)


@functools.lru_cache(1)
def _restart_procedures(module_count: int) -> list[int]:
    """The search takes milliseconds, so it is repeated only after an import."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They would be about other libraries' OpenMP.
        libraries = threadpoolctl.ThreadpoolController().select(internal_api="openblas")
    return [
        address
        for library in libraries.lib_controllers
        if library.threading_layer == "pthreads"
        for address in symbols.addresses(library.dynlib, _PROCEDURES, _EXPORTED)
    ]
