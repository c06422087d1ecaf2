"""ggml, the engine of llama.cpp, as a peer for quantised weights. It is driven through ctypes.

It gets its best case: its repacked weights where it has them, float32 activations, no allocation
for results, and all the products between two waits in one graph.
"""

import ctypes
import functools
import importlib.util
import itertools
import os
import sys
import weakref
from collections.abc import Iterator
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tilegemm
from tilegemm._bench.cases import Case
from tilegemm._bench.library import Library, Method, Unsupported
from tilegemm._bench.operands import random_weights
from tilegemm._bench.tasks import Calls

_FLOAT32 = 0
_FOR_WEIGHTS = 1
_MOST_NODES = 2048
_SUFFIX = {"darwin": "dylib", "win32": "dll"}.get(sys.platform, "so")


class _ContextOptions(ctypes.Structure):
    _fields_ = (("bytes", c_size_t), ("memory", c_void_p), ("holds_no_data", c_bool))


_P = c_void_p
# The type of each function's result, and then those of its arguments.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "version": (c_char_p,),
    "log_set": (None, _P, _P),
    "type_name": (c_char_p, c_int),
    "init": (_P, _ContextOptions),
    "free": (None, _P),
    "new_tensor_2d": (_P, _P, c_int, c_int64, c_int64),
    "mul_mat": (_P, _P, _P, _P),
    "new_graph": (_P, _P),
    "graph_clear": (None, _P),
    "build_forward_expand": (None, _P, _P),
    "backend_dev_count": (c_size_t,),
    "backend_dev_get": (_P, c_size_t),
    "backend_dev_name": (c_char_p, _P),
    "backend_dev_description": (c_char_p, _P),
    "backend_dev_init": (_P, _P, c_char_p),
    "backend_dev_buffer_type": (_P, _P),
    "backend_dev_backend_reg": (_P, _P),
    "backend_dev_supports_op": (c_bool, _P, _P),
    "backend_reg_get_proc_address": (_P, _P, c_char_p),
    "backend_buft_name": (c_char_p, _P),
    "backend_alloc_ctx_tensors_from_buft": (_P, _P, _P),
    "backend_buffer_set_usage": (None, _P, c_int),
    "backend_buffer_get_base": (_P, _P),
    "backend_buffer_free": (None, _P),
    "backend_tensor_alloc": (c_int, _P, _P, _P),
    "backend_tensor_set": (None, _P, _P, c_size_t, c_size_t),
    "backend_tensor_get": (None, _P, _P, c_size_t, c_size_t),
    "backend_graph_compute": (c_int, _P, _P),
}
_IGNORE_MESSAGE = ctypes.CFUNCTYPE(None, c_int, _P, _P)(lambda *_: None)


def find_folder() -> Path | None:
    """That of TILEGEMM_GGML_DIR, or else of the libraries that llama-cpp-python builds."""
    if folder := os.environ.get("TILEGEMM_GGML_DIR"):
        return Path(folder)
    package = importlib.util.find_spec("llama_cpp")
    return Path(package.origin).parent / "lib" if package and package.origin else None


@functools.cache
def _function(name: str) -> Any:
    function = ctypes.CDLL(f"{find_folder()}/libggml.{_SUFFIX}")[f"ggml_{name}"]
    function.restype, *function.argtypes = _SIGNATURES[name]
    return function


def _call(name: str, *arguments: Any) -> Any:
    return _function(name)(*arguments)


class _Tensor:
    """A matrix in a buffer of its own. Its context also holds the products that read it."""

    def __init__(self, place: int, kind: int, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self.context = _call("init", _ContextOptions(2**20, None, True))
        self.pointer = _call("new_tensor_2d", self.context, kind, *reversed(shape))
        self.buffer = _call("backend_alloc_ctx_tensors_from_buft", self.context, place)
        self.products: list[int] = []
        self.queued = 0
        weakref.finalize(self, _call, "free", self.context).atexit = False
        weakref.finalize(self, _call, "backend_buffer_free", self.buffer).atexit = False

    def fill(self, data: NDArray[Any]) -> None:
        _call("backend_tensor_set", self.pointer, data.ctypes.data, 0, data.nbytes)


class Ggml(Library):
    def __init__(self, device: str, threads: int) -> None:
        super().__init__(device)
        tilegemm.set_num_threads(threads)  # A model's task reads it from there.
        _call("log_set", _IGNORE_MESSAGE, None)
        self.hardware = self._same_hardware()
        self.backend = _call("backend_dev_init", self.hardware, None)
        self.places = [_call("backend_dev_buffer_type", self.hardware)]
        if device == "cpu":
            self._extension(b"ggml_backend_set_n_threads", None, _P, c_int)(self.backend, threads)
            more = self._extension(b"ggml_backend_dev_get_extra_bufts", ctypes.POINTER(_P), _P)
            self.places += itertools.takewhile(bool, more(self.hardware))
        self.graph = _call("new_graph", _call("init", _ContextOptions(2**20, None, True)))
        self.queue: list[_Tensor] = []

    def _same_hardware(self) -> int:
        wanted = next(found.name for found in tilegemm.devices() if found.id == self.device)
        for index in range(_call("backend_dev_count")):
            hardware: int = _call("backend_dev_get", index)
            name = _call("backend_dev_name", hardware).decode()
            is_our_gpu = _call("backend_dev_description", hardware).decode() == wanted
            if name == "CPU" if self.device == "cpu" else name.startswith("Vulkan") and is_our_gpu:
                return hardware
        raise Unsupported

    def _extension(self, name: bytes, *signature: Any) -> Any:
        registry = _call("backend_dev_backend_reg", self.hardware)
        return ctypes.CFUNCTYPE(*signature)(_call("backend_reg_get_proc_address", registry, name))

    def describe(self) -> str:
        places = (_call("backend_buft_name", place).decode() for place in self.places)
        return ", ".join([_call("version").decode(), *places])

    def calls(self) -> Calls:
        """Its only tasks are whole models, which need just to know who runs them."""
        if not importlib.util.find_spec("llama_cpp"):
            raise Unsupported
        os.environ["LLAMA_CPP_LIB_PATH"] = str(find_folder())
        return Calls("ggml", np.asarray, np.matmul, np.einsum, self.device)

    def takes(self, case: Case) -> bool:
        # With many rows at full precision, it is a product of floats that we have to beat.
        rounds_fairly = case.precision == "fast" or case.m <= 16 or self.device != "cpu"
        return case.is_quantized and rounds_fairly

    def load(self, array: NDArray[Any], case: Case) -> Any:
        tensor = _Tensor(self.places[0], _FLOAT32, array.shape)
        tensor.fill(np.ascontiguousarray(array, np.float32))
        self.a, self.result = tensor, _Tensor(self.places[0], _FLOAT32, (case.m, case.n))
        return tensor

    def methods(self, case: Case, bias: Any) -> Iterator[Method]:
        name = case.weights.lower().encode()
        kind = next(n for n in itertools.count() if _call("type_name", n).lower() == name)
        blocks = random_weights(case).to_gguf()

        def load_weights(place: int, _: object) -> _Tensor:
            weights = _Tensor(place, kind, (case.n, case.k))
            _call("backend_buffer_set_usage", weights.buffer, _FOR_WEIGHTS)
            if not _call("backend_dev_supports_op", self.hardware, self._new_product(weights)):
                raise RuntimeError("it has no such layout of this format")
            weights.fill(blocks)
            return weights

        for place in self.places:
            label = _call("backend_buft_name", place).decode()
            yield Method(label, self._enqueue, functools.partial(load_weights, place), True, 2e-2)

    def _new_product(self, weights: _Tensor) -> int:
        product: int = _call("mul_mat", weights.context, weights.pointer, self.a.pointer)
        buffer = self.result.buffer
        _call("backend_tensor_alloc", buffer, product, _call("backend_buffer_get_base", buffer))
        weights.products.append(product)
        return product

    def _enqueue(self, _: _Tensor, weights: _Tensor) -> _Tensor:
        # A graph runs each of its nodes once, so every use of the weights needs its own.
        if weights.queued == len(weights.products):
            self._new_product(weights)
        _call("build_forward_expand", self.graph, weights.products[weights.queued])
        weights.queued += 1
        self.queue.append(weights)
        if len(self.queue) == _MOST_NODES // 2:
            self.wait()
        return self.result

    def wait(self) -> None:
        if self.queue:
            _call("backend_graph_compute", self.backend, self.graph)
            _call("graph_clear", self.graph)
        while self.queue:
            self.queue.pop().queued = 0

    def to_numpy(self, result: Any) -> NDArray[Any]:
        if isinstance(result, np.ndarray):
            return result
        self.wait()
        array = np.empty(result.shape, np.float32)
        _call("backend_tensor_get", result.pointer, array.ctypes.data, 0, array.nbytes)
        return array
