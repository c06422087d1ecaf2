"""How each library is asked for a product. Peers are imported only in their own processes."""

import abc
import functools
import importlib
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import threadpoolctl
from numpy.typing import NDArray

import tilegemm
from tilegemm import _tilegemm
from tilegemm._bench.cases import Case

Product = Callable[[Any, Any], Any]


class Unsupported(Exception):
    """The library has no way to run this case."""


class Library(abc.ABC):
    def __init__(self, device: str, threads: int) -> None:
        self.device = device
        self.threads = threads

    @abc.abstractmethod
    def describe(self) -> str:
        """The version, and the kernels in use."""

    @abc.abstractmethod
    def product(self, case: Case, bias: Any) -> Product:
        """The public call that a user would make."""

    def load(self, array: NDArray[Any], case: Case) -> Any:
        """A fresh copy, where the case wants it to start."""
        return array.copy()

    def load_weights(self, b: NDArray[Any], case: Case) -> Any:
        loaded = self.load(b, case)
        return loaded.swapaxes(-1, -2) if case.trans_b else loaded

    def to_numpy(self, result: Any) -> NDArray[Any]:
        return np.asarray(result)

    def wait(self) -> None:  # noqa: B027
        """Waits for queued work, if the library queues any."""


class Tilegemm(Library):
    def __init__(self, device: str, threads: int) -> None:
        super().__init__(device, threads)
        tilegemm.set_num_threads(threads)

    def describe(self) -> str:
        kernel = _tilegemm.cpu_kernel() if self.device == "cpu" else "Vulkan"
        return f"{tilegemm.__version__}, {kernel}"

    def product(self, case: Case, bias: Any) -> Product:
        options: dict[str, Any] = {"bias": bias, "activation": "gelu"} if case.bias_gelu else {}
        if case.style == "host":
            options["device"] = self.device
        if case.precision != "full":
            options["precision"] = case.precision
        return functools.partial(tilegemm.gemm, **options) if options else tilegemm.gemm

    def load(self, array: NDArray[Any], case: Case) -> Any:
        stays = self.device == "cpu" or case.style == "host"
        return array.copy() if stays else tilegemm.to_device(array, self.device)

    def load_weights(self, b: NDArray[Any], case: Case) -> Any:
        if case.weights == "packed":
            return tilegemm.pack(b.T if case.trans_b else b)
        if case.weights == "Q8_0":
            quantized = tilegemm.to_device(tilegemm.quantize(b), self.device)
            return quantized.T if case.trans_b else quantized
        loaded = self.load(b, case)
        if not case.trans_b:
            return loaded
        return loaded.transpose(*range(b.ndim - 2), -1, -2)

    def wait(self) -> None:
        tilegemm.synchronize()


class Numpy(Library):
    # Without BLAS it does about a billion operations a second.
    MOST_SCALAR_OPERATIONS = 1e9

    def __init__(self, device: str, threads: int) -> None:
        super().__init__(device, threads)
        threadpoolctl.threadpool_limits(threads)

    def describe(self) -> str:
        pools = [p for p in threadpoolctl.threadpool_info() if p["internal_api"] != "tilegemm"]
        blas = [f"{p['internal_api']} {p['version']} {p.get('architecture', '')}" for p in pools]
        return ", ".join([np.__version__, *blas])

    def product(self, case: Case, bias: Any) -> Product:
        has_blas = case.dtype != "float16" and not case.dtype.startswith("int")
        if case.bias_gelu or (not has_blas and case.operations > self.MOST_SCALAR_OPERATIONS):
            raise Unsupported
        # Its own int8 product wraps to 8 bits, which is another job.
        return functools.partial(np.matmul, dtype=np.int32) if case.dtype == "int8" else np.matmul


class Torch(Library):
    """MKL and oneDNN on the CPU; cuBLAS, without TF32, on a GPU."""

    def __init__(self, device: str, threads: int) -> None:
        super().__init__(device, threads)
        self.torch = importlib.import_module("torch")
        self.torch.set_num_threads(threads)
        self.torch.set_float32_matmul_precision("highest")
        self.place = "cpu" if device == "cpu" else self._same_card()

    def _same_card(self) -> str:
        wanted = next(found.name for found in tilegemm.devices() if found.id == self.device)
        for index in range(self.torch.cuda.device_count()):
            if self.torch.cuda.get_device_name(index) == wanted:
                self.torch.cuda.set_device(index)
                return f"cuda:{index}"
        raise Unsupported

    def describe(self) -> str:
        if self.place != "cpu":
            return f"{self.torch.__version__}, cuBLAS of CUDA {self.torch.version.cuda}"
        blas = re.findall(r"BLAS_INFO=(\w+)", self.torch.__config__.show())
        return ", ".join(
            [self.torch.__version__, *blas, self.torch.backends.cpu.get_cpu_capability()]
        )

    def product(self, case: Case, bias: Any) -> Product:
        torch = self.torch
        if case.bias_gelu:
            return lambda a, b: torch.nn.functional.gelu(torch.addmm(bias, a, b))
        if case.style == "host":
            return lambda a, b: (a.to(self.place) @ b.to(self.place)).cpu()
        call: Product = torch._int_mm if case.dtype == "int8" else torch.matmul
        return call

    def load(self, array: NDArray[Any], case: Case) -> Any:
        is_bfloat16 = case.dtype == "bfloat16"
        tensor = self.torch.from_numpy(array.astype(np.float32) if is_bfloat16 else array)
        place = "cpu" if case.style == "host" else self.place
        return tensor.to(place, getattr(self.torch, case.dtype), copy=True)

    def to_numpy(self, result: Any) -> NDArray[Any]:
        is_bfloat16 = result.dtype == self.torch.bfloat16
        return np.asarray((result.float() if is_bfloat16 else result).cpu().numpy())

    def wait(self) -> None:
        if self.place != "cpu":
            self.torch.cuda.synchronize()


LIBRARIES: dict[str, type[Library]] = {"tilegemm": Tilegemm, "NumPy": Numpy, "PyTorch": Torch}
