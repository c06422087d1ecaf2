"""Routes NumPy's own products through tilegemm."""

from __future__ import annotations

import os
import threading

import numpy as np

from tilegemm import _tilegemm
from tilegemm._integrations import openblas

_STAND_INS = (_tilegemm.StandIn(np.dot, False), _tilegemm.StandIn(np.inner, True))
_active: set[Acceleration] = set()
# It is re-entrant for the sake of signal handlers.
_lock = threading.RLock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


def _route(is_ours: bool) -> None:
    _tilegemm.route_matmul(is_ours)
    for stand_in in _STAND_INS:
        stand_in.route(is_ours)
    openblas.set_short_spin(is_ours)


class Acceleration:
    """What `accelerate` returns. NumPy is itself again once every one of these has been stopped."""

    __module__ = "tilegemm"

    def __init__(self) -> None:
        _tilegemm.cpu_kernel()  # A bad TILEGEMM_CPU_KERNEL could not be reported later.
        self._first = _tilegemm.served_products()
        self._last: int | None = None
        try:
            with _lock:
                _active.add(self)
                if len(_active) == 1:
                    _route(True)
        except BaseException:  # After Ctrl-C nobody would have a handle to stop it with.
            self.stop()
            raise

    @property
    def calls(self) -> int:
        """The products that tilegemm has done for NumPy, on any thread, while this was on."""
        return (_tilegemm.served_products() if self._last is None else self._last) - self._first

    def stop(self) -> None:
        """Doing it again changes nothing."""
        with _lock:
            if _active == {self}:
                _route(False)
            _active.discard(self)
            if self._last is None:
                self._last = _tilegemm.served_products()

    def __enter__(self) -> Acceleration:  # noqa: PYI034
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<tilegemm acceleration, {'on' if self in _active else 'off'}, {self.calls} calls>"


def accelerate() -> Acceleration:
    """Makes NumPy's ``@``, `matmul`, `dot`, `inner`, `tensordot` and optimised `einsum` run on
    tilegemm, in the whole process and inside other libraries. Only their rounding changes.

    >>> with tilegemm.accelerate() as acceleration:
    ...     y = numpy.ones((2, 3)) @ numpy.ones(3)
    >>> y, acceleration.calls
    (array([3., 3.]), 1)
    """
    return Acceleration()
