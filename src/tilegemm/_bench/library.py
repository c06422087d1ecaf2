"""What the benchmark needs from each library that it times."""

import abc
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilegemm import _tilegemm
from tilegemm._bench.cases import Case
from tilegemm._bench.tasks import Calls


class Unsupported(Exception):
    """The library has no way to run this case."""


class Method(NamedTuple):
    """One way of doing a case. A library is timed with the fastest of its methods."""

    name: str
    multiply: Callable[[Any, Any], Any]
    load_weights: Callable[[NDArray[Any]], Any]
    """Makes the right operand from a K by N array, before the clock starts."""
    has_kernel: bool = True
    """False if it gets by with the product of another type."""
    error_limit: float = 0
    """For a method that rounds more than the case otherwise allows."""


class Library(abc.ABC):
    def __init__(self, device: str) -> None:
        self.device = device

    @abc.abstractmethod
    def describe(self) -> str:
        """The version, and the kernels in use."""

    @abc.abstractmethod
    def methods(self, case: Case, bias: Any) -> Iterator[Method]: ...

    @abc.abstractmethod
    def calls(self) -> Calls: ...

    def takes(self, case: Case) -> bool:
        return True

    def load(self, array: NDArray[Any], case: Case) -> Any:
        """A fresh copy in the same layout, where the case wants it to start."""
        return array.copy("K")

    def keeps_weights_quantized(self, case: Case, method: Method) -> bool:
        return case.is_quantized and method.has_kernel

    def to_numpy(self, result: Any) -> NDArray[Any]:
        return np.asarray(result)

    def wait(self) -> None:  # noqa: B027
        """Waits for queued work, if the library queues any."""

    def in_each_layout(
        self, case: Case, name: str, multiply: Callable[[Any, Any], Any], has_kernel: bool = True
    ) -> Iterator[Method]:
        """Stored weights may lie whichever way suits a peer, and so may int8, which has no BLAS."""
        yield Method(name, multiply, lambda b: self.load(b, case), has_kernel)
        if case.weights != "plain" or case.dtype == "int8":
            reordered: dict[int, NDArray[Any]] = {}

            def load_reordered(b: NDArray[Any]) -> Any:
                if id(b) not in reordered:
                    reordered[id(b)] = np.empty_like(b, order="C" if case.trans_b else "F")
                    _tilegemm.copy(b, reordered[id(b)])
                return self.load(reordered[id(b)], case)

            other = "C" if case.trans_b else "F"
            yield Method(f"{name}, b in {other} order", multiply, load_reordered, has_kernel)
