"""Lets threadpoolctl list and limit the pool."""

import threadpoolctl

from tilegemm import _threads, _tilegemm
from tilegemm._version import __version__


class _Controller(threadpoolctl.LibController):  # type: ignore[misc]
    user_api = "blas"
    internal_api = "tilegemm"
    filename_prefixes = ("_tilegemm",)
    check_symbols = ("tilegemm_get_num_threads",)

    def get_num_threads(self) -> int:
        return _tilegemm.get_num_threads()

    def set_num_threads(self, num_threads: int) -> None:
        _threads.set_num_threads(min(max(num_threads, 1), _threads.MAX_THREADS))

    def get_version(self) -> str:
        return __version__


def register() -> None:
    threadpoolctl.register(_Controller)
