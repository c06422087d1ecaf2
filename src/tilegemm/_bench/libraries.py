"""How each library is asked for a product. Peers are imported only in their own processes."""

import functools
import importlib
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import threadpoolctl
from numpy.typing import NDArray

import tilegemm
from tilegemm import _tilegemm
from tilegemm._bench.cases import Case
from tilegemm._bench.ggml import Ggml
from tilegemm._bench.library import Library, Method, Unsupported
from tilegemm._bench.operands import random_weights
from tilegemm._bench.tasks import Calls

# BLAS has no product of these types, so its users convert to the one that holds them exactly.
_STAND_INS = {"float16": "float32", "bfloat16": "float32"} | {
    f"int{bits}": "float64" for bits in (8, 32, 64)
}


NUMPY_CALLS = Calls("NumPy", np.asarray, np.matmul, functools.partial(np.einsum, optimize=True))


def _is_left_to_ggml(case: Case) -> bool:
    """On the CPU, the others would run the same floats for each format, so Q8_0 stands for all."""
    return case.is_quantized and case.weights != "Q8_0"


class Tilegemm(Library):
    def __init__(self, device: str, threads: int) -> None:
        super().__init__(device)
        tilegemm.set_num_threads(threads)
        _tilegemm.force_compiling("at once")  # What is timed is the steady state.

    def describe(self) -> str:
        kernel = _tilegemm.cpu_kernel() if self.device == "cpu" else "Vulkan"
        return f"{tilegemm.__version__}, {kernel}"

    def calls(self) -> Calls:
        load = functools.partial(tilegemm.to_device, device=self.device)
        return Calls("tilegemm", load, tilegemm.gemm, tilegemm.einsum, self.device)

    def methods(self, case: Case, bias: Any) -> Iterator[Method]:
        options: dict[str, Any] = {"bias": bias, "activation": "gelu"} if case.bias_gelu else {}
        if case.style == "host":
            options["device"] = self.device
        if case.precision != "full":
            options["precision"] = case.precision
        loaders: dict[str, Callable[[NDArray[Any]], Any]] = {
            "plain": lambda b: self.load(b, case),
            "packed": functools.partial(tilegemm.pack, device=self.device),
        }
        if case.is_quantized:
            loaders[case.weights] = lambda _: random_weights(case)._moved_to(self.device).T
        gemm = functools.partial(tilegemm.gemm, **options) if options else tilegemm.gemm
        yield Method("gemm", gemm, loaders[case.weights])

    def load(self, array: NDArray[Any], case: Case) -> Any:
        if self.device == "cpu" or case.style == "host":
            return array.copy("K")
        if array.ndim > 2 and not array.flags.c_contiguous:
            return tilegemm.to_device(array.swapaxes(-1, -2), self.device).mT
        return tilegemm.to_device(array, self.device)

    def wait(self) -> None:
        if self.device != "cpu":
            tilegemm.synchronize()


class Numpy(Library):
    def __init__(self, device: str, threads: int) -> None:
        super().__init__(device)
        threadpoolctl.threadpool_limits(threads)

    def describe(self) -> str:
        pools = [p for p in threadpoolctl.threadpool_info() if p["internal_api"] != "tilegemm"]
        blas = [f"{p['internal_api']} {p['version']} {p.get('architecture', '')}" for p in pools]
        return ", ".join([np.__version__, *blas])

    def calls(self) -> Calls:
        return NUMPY_CALLS

    def takes(self, case: Case) -> bool:
        return not (case.bias_gelu or _is_left_to_ggml(case))  # It has no erf.

    def methods(self, case: Case, bias: Any) -> Iterator[Method]:
        if case.dtype not in _STAND_INS:
            yield from self.in_each_layout(case, "matmul", np.matmul, not case.is_quantized)
            return
        # Its own loops for these types are hundreds of times slower.
        wide = _STAND_INS[case.dtype]
        result = {"int8": "int32", "bfloat16": "float32"}.get(case.dtype, case.dtype)
        yield Method(
            f"through {wide}",
            lambda a, b: (a.astype(wide) @ b.astype(wide)).astype(result, copy=False),
            lambda b: self.load(b, case),
            has_kernel=False,
        )


class Torch(Library):
    """MKL, oneDNN and FBGEMM on the CPU; cuBLAS on a GPU."""

    def __init__(self, device: str, threads: int) -> None:
        super().__init__(device)
        self.torch = importlib.import_module("torch")
        self.torch.set_num_threads(threads)
        tilegemm.set_num_threads(threads)  # A model's task reads it from there.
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

    def takes(self, case: Case) -> bool:
        return self.place != "cpu" or not _is_left_to_ggml(case)

    def keeps_weights_quantized(self, case: Case, method: Method) -> bool:
        return self.place == "cpu" and super().keeps_weights_quantized(case, method)

    def methods(self, case: Case, bias: Any) -> Iterator[Method]:
        on_cpu = self.place == "cpu"
        return self._cpu_methods(case, bias) if on_cpu else self._gpu_methods(case)

    def calls(self) -> Calls:
        torch = self.torch
        return Calls(
            "PyTorch",
            lambda x: torch.from_numpy(x).to(self.place),
            torch.matmul,
            torch.einsum,
            self.place,
        )

    def _gpu_methods(self, case: Case) -> Iterator[Method]:
        torch = self.torch
        # TF32 is to cuBLAS what precision="fast" is to us, though it keeps fewer bits.
        uses_tf32 = (case.dtype, case.precision) == ("float32", "fast")
        torch.set_float32_matmul_precision("high" if uses_tf32 else "highest")
        if case.style == "host":
            yield from self.in_each_layout(case, "pinned memory", self._multiply_from_host)
        elif uses_tf32:
            yield Method("TF32", torch.matmul, lambda b: self.load(b, case), error_limit=2e-3)
        elif case.dtype == "int8":
            yield from self.in_each_layout(case, "_int_mm", torch._int_mm)
        else:
            yield from self.in_each_layout(case, f"{case.dtype} matmul", torch.matmul)

    def _multiply_from_host(self, a: Any, b: Any) -> Any:
        product = a.to(self.place, non_blocking=True) @ b.to(self.place, non_blocking=True)
        return self.torch.empty_like(product, device="cpu", pin_memory=True).copy_(product)

    def _cpu_methods(self, case: Case, bias: Any) -> Iterator[Method]:
        torch = self.torch
        if case.bias_gelu:
            gelu = torch.nn.functional.gelu
            yield from self.in_each_layout(
                case, "addmm", lambda a, b: gelu(torch.addmm(bias, a, b))
            )
        elif case.dtype == "int8":
            yield from self.in_each_layout(case, "_int_mm", torch._int_mm)
        else:
            yield from self.in_each_layout(case, "matmul", torch.matmul, not case.is_quantized)
        if case.dtype in _STAND_INS:
            wide = getattr(torch, _STAND_INS[case.dtype])
            result = getattr(torch, "int32" if case.dtype == "int8" else case.dtype)
            yield Method(
                f"through {_STAND_INS[case.dtype]}",
                lambda a, b: (a.to(wide) @ b.to(wide)).to(result),
                lambda b: self.load(b, case),
                has_kernel=False,
            )
        if case.batch == 1 and case.dtype in ("float32", "float16", "bfloat16"):
            yield from self._linear_layers(case, bias)
        if case.weights == "Q8_0":
            yield from self._int8_layers(case)

    def _linear_layers(self, case: Case, bias: Any) -> Iterator[Method]:
        """What torch.compile makes of a linear layer."""
        ops = self.torch.ops
        fused: tuple[Any, ...] = ("gelu", [], "none") if case.bias_gelu else ("none", [], "")
        has_kernel = not case.is_quantized

        def linear(a: Any, w: Any) -> Any:
            return ops.mkldnn._linear_pointwise(a, w, bias, *fused)

        yield Method("oneDNN", linear, lambda b: self.load(b, case).T, has_kernel)
        if case.weights == "plain":
            return

        def by_rows(b: NDArray[Any]) -> Any:
            return self.load(b, case).T.contiguous()

        yield Method(
            "oneDNN, packed",
            linear,
            lambda b: ops.mkldnn._reorder_linear_weight(by_rows(b), case.m),
            has_kernel,
        )
        yield Method(
            "MKL, packed",
            lambda a, w: ops.mkl._mkl_linear(a, *w, None, case.m),
            lambda b: (ops.mkl._mkl_reorder_linear_weight(w := by_rows(b), case.m), w),
            has_kernel,
        )

    def _int8_layers(self, case: Case) -> Iterator[Method]:
        """Its own 8-bit weights, which have one scale for a whole row."""
        torch = self.torch

        def rounded(b: NDArray[Any]) -> tuple[Any, Any]:
            w = self.load(b, case).T.contiguous()
            scales = w.abs().amax(1) / 127
            return (w / scales[:, None]).round().to(torch.int8), scales

        def prepacked(b: NDArray[Any]) -> Any:
            values, scales = rounded(b)
            zeros = torch.zeros(len(scales), dtype=torch.int64)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)  # That the call is deprecated.
                w = torch._make_per_channel_quantized_tensor(values, scales.double(), zeros, 0)
            return torch.ops.quantized.linear_prepack(w, None)

        yield Method(
            "int8 weights", lambda a, w: torch._weight_int8pack_mm(a, *w), rounded, error_limit=2e-2
        )
        # This one rounds the activations too, as only our "fast" may.
        if case.precision == "fast":
            dynamic = torch.ops.quantized.linear_dynamic
            yield Method("dynamic int8", lambda a, w: dynamic(a, w), prepacked, error_limit=3e-2)

    def load(self, array: NDArray[Any], case: Case) -> Any:
        is_bfloat16 = case.dtype == "bfloat16"
        tensor = self.torch.from_numpy(array.astype(np.float32) if is_bfloat16 else array)
        if case.style == "host":
            return tensor.pin_memory()
        return tensor.to(self.place, getattr(self.torch, case.dtype), copy=True)

    def to_numpy(self, result: Any) -> NDArray[Any]:
        is_bfloat16 = result.dtype == self.torch.bfloat16
        return np.asarray((result.float() if is_bfloat16 else result).cpu().numpy())

    def wait(self) -> None:
        if self.place != "cpu":
            self.torch.cuda.synchronize()


LIBRARIES: dict[str, Callable[[str, int], Library]] = {
    "tilegemm": Tilegemm,
    "NumPy": Numpy,
    "PyTorch": Torch,
    "ggml": Ggml,
}
