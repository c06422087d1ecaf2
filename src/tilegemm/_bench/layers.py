"""Attention and norms, beside PyTorch's."""

import functools
import importlib
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilegemm import nn
from tilegemm._bench.tasks import Calls, Task

_Rng = np.random.Generator
_ERROR_LIMITS = {"float32": 1e-5, "float16": 2e-3}


class _Attention(NamedTuple):
    kind: str  # "prompt", which is causal; "encoder"; "padded", with a mask; or "query".
    batch: int
    heads: int
    groups: int
    keys: int
    size: int
    dtype: str = "float32"

    def arrays(self, rng: _Rng) -> list[NDArray[Any]]:
        of_queries = self.heads, 1 if self.kind == "query" else self.keys
        return [
            rng.standard_normal((self.batch, *lengths, self.size), "f4").astype(self.dtype)
            for lengths in (of_queries, *[(self.groups, self.keys)] * 2)
        ]

    def mask(self) -> NDArray[np.bool_]:
        """The sequences are from all to half of the full length."""
        lengths = np.linspace(self.keys, self.keys // 2, self.batch)
        return np.arange(self.keys) < lengths.reshape(-1, 1, 1, 1)

    def set_up(self, rng: _Rng, calls: Calls) -> list[Callable[[], Any]]:
        q, k, v = map(calls.load, self.arrays(rng))
        mask = calls.load(self.mask()) if self.kind == "padded" else None
        is_causal = self.kind == "prompt"
        if calls.name == "tilegemm":
            return [functools.partial(nn.attention, q, k, v, mask=mask, causal=is_causal)]
        forms = [q]
        if self.kind == "query":  # As rows, the heads of a group share one pass over its keys.
            forms.append(q.reshape(self.batch, self.groups, -1, self.size))
        attend = functools.partial(
            importlib.import_module("torch").nn.functional.scaled_dot_product_attention,
            is_causal=is_causal,
        )
        return [
            functools.partial(attend, form, k, v, mask, enable_gqa=form.shape[1] != self.groups)
            for form in forms
        ]

    def last_head(self, rng: _Rng) -> NDArray[Any]:
        q, k, v = (x[-1, -1].astype(float) for x in self.arrays(rng))
        weights = np.exp(q @ k.T / math.sqrt(self.size))
        if self.kind in ("prompt", "padded"):
            weights *= np.tri(self.keys) if self.kind == "prompt" else self.mask()[-1, 0]
        return np.asarray(weights @ v / weights.sum(-1, keepdims=True))

    def task(self) -> Task:
        heads = f"{self.batch}x{self.heads}/{self.groups}x{self.keys}x{self.size}"
        queries = self.batch * self.heads * (1 if self.kind == "query" else self.keys)
        return Task(
            f"{self.kind} {heads} {self.dtype}",
            self.set_up,
            ("PyTorch",),
            reference=self.last_head,
            error_limit=_ERROR_LIMITS[self.dtype],
            operations=4 * queries * self.keys * self.size,
        )


class _Norm(NamedTuple):
    name: str
    rows: int
    cols: int
    dtype: str = "float32"

    def arrays(self, rng: _Rng) -> list[NDArray[Any]]:
        shapes = (self.rows, self.cols), *[(self.cols,)] * (2 if self.name == "layer_norm" else 1)
        return [rng.standard_normal(shape, "f4").astype(self.dtype) for shape in shapes]

    def set_up(self, rng: _Rng, calls: Calls) -> Callable[[], Any]:
        x, *parameters = map(calls.load, self.arrays(rng))
        if calls.name == "tilegemm":
            return functools.partial(getattr(nn, self.name), x, *parameters)
        norm = getattr(importlib.import_module("torch"), self.name)
        return functools.partial(norm, x, (self.cols,), *parameters, eps=1e-5)

    def result(self, rng: _Rng) -> NDArray[Any]:
        x, weight, *bias = (array.astype(float) for array in self.arrays(rng))
        if bias:
            x -= x.mean(-1, keepdims=True)
        return np.asarray(x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weight + sum(bias))

    def task(self) -> Task:
        label = f"{self.name} {self.rows}x{self.cols} {self.dtype}"
        limit = _ERROR_LIMITS[self.dtype]
        return Task(label, self.set_up, ("PyTorch",), reference=self.result, error_limit=limit)


_NORMS = ("rms_norm", "layer_norm")
_CPU_WORK: list[_Attention | _Norm] = [
    _Attention("prompt", 1, 9, 3, 512, 64),
    _Attention("prompt", 1, 32, 8, 2048, 128),
    _Attention("prompt", 1, 12, 12, 100, 64),
    _Attention("encoder", 1, 12, 12, 16, 32),
    _Attention("encoder", 8, 12, 12, 197, 64),
    _Attention("encoder", 1, 6, 6, 1500, 64),
    _Attention("padded", 64, 12, 12, 128, 32),
    _Attention("query", 1, 9, 3, 512, 64),
    _Attention("query", 1, 12, 12, 1024, 64),
    _Attention("query", 1, 32, 8, 8192, 128),
    _Attention("query", 1, 32, 8, 8192, 128, "float16"),
    *(_Norm(name, *shape) for name in _NORMS for shape in ((1, 4096), (512, 576), (4096, 4096))),
]
_GPU_WORK: list[_Attention | _Norm] = [
    _Attention("prompt", 1, 32, 8, 4096, 128, "float16"),
    _Attention("prompt", 1, 9, 3, 512, 64, "float16"),
    _Attention("encoder", 8, 12, 12, 197, 64),
    _Attention("query", 1, 32, 8, 8192, 128, "float16"),
    *(_Norm(name, rows, 4096, "float16") for name in _NORMS for rows in (1, 4096)),
]
CPU_TASKS = [work.task() for work in _CPU_WORK]
GPU_TASKS = [work.task() for work in _GPU_WORK]
