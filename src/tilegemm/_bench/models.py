"""Whole models: the example's Llama beside llama.cpp, and an encoder with and without `convert`."""

import functools
import importlib
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import tilegemm
from tilegemm._bench.operands import random_blocks
from tilegemm._bench.tasks import Calls, Task

_Rng = np.random.Generator
_Run = Callable[[], Any]
_PROMPT = 512
_DECODED = 32
_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def _example() -> Any:
    """The build installs examples/llama.py under this name."""
    return importlib.import_module("tilegemm._bench.llama")


def _eight_billion() -> tuple[Any, Mapping[str, Any]]:
    """Random Q4_K blocks. Each layer has the same ones, which a GPU holds in its own memory."""
    width, hidden, words = 4096, 14336, 128256
    shapes = {
        **dict.fromkeys(("attn_q", "attn_output"), (width, width)),
        **dict.fromkeys(("attn_k", "attn_v"), (1024, width)),
        **dict.fromkeys(("ffn_gate", "ffn_up"), (hidden, width)),
        "ffn_down": (width, hidden),
    }
    # Random blocks are far from zero on average. Small norms keep the states within float16.
    norm = np.full(width, 1e-3, "f4")
    layer = {name: random_blocks("Q4_K", *shape) for name, shape in shapes.items()}
    named = layer | {"attn_norm": norm, "ffn_norm": norm}
    tensors = {f"blk.{n}.{name}.weight": named[name] for n in range(32) for name in named}
    tensors["token_embd.weight"] = random_blocks("Q4_K", words, width)
    tensors["output_norm.weight"] = norm
    return _example().Config(32, 32, 8, 1e-5, 5e5, True), tensors


class _Llama(NamedTuple):
    file: Path | None  # Without one, it has eight billion random weights.
    cached: int
    is_prompt: bool

    def steps(self) -> list[list[int]]:
        """The tokens of each call. They are fixed, so that every library does the same work."""
        if self.is_prompt:
            return [self.tokens(0, _PROMPT)]
        return [[token] for token in self.tokens(self.cached, self.cached + _DECODED)]

    @staticmethod
    def tokens(start: int, end: int) -> list[int]:
        return [300 + position % 50 * 7 for position in range(start, end)]

    def ours(self, device: str, dtype: str, precision: str) -> Any:
        example = _example()
        if self.file is None:
            config, tensors = _eight_billion()
        else:
            tensors = tilegemm.load_gguf(self.file)
            config = example.Config.of_gguf(tensors)
        return example.Llama(config, tensors, _PROMPT + _DECODED, device, dtype, precision)

    def last_logits(self, _: _Rng) -> NDArray[Any]:
        """At full precision on the CPU, and in one step. The tests check that against NumPy."""
        model = self.ours("cpu", "float32", "full")
        end = _PROMPT if self.is_prompt else self.cached + _DECODED
        return np.asarray(model.logits(model.read(self.tokens(0, end))[-1]))

    def set_up(self, _: _Rng, calls: Calls) -> _Run | list[_Run]:
        if calls.name == "ggml":
            return [self.llama_cpp(calls.device, flash) for flash in (True, False)]
        model = self.ours(calls.device, "float32" if calls.device == "cpu" else "float16", "fast")
        return self.runner(lambda tokens, start: model.logits(model.read(tokens, start)[-1]))

    def llama_cpp(self, device: str, has_flash_attention: bool) -> _Run:
        library, threads = importlib.import_module("llama_cpp"), tilegemm.get_num_threads()
        model = library.Llama(
            str(self.file),
            n_gpu_layers=0 if device == "cpu" else -1,
            n_ctx=_PROMPT + _DECODED,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=has_flash_attention,
            verbose=False,
        )

        def step(tokens: Sequence[int], start: int) -> NDArray[Any]:
            model.n_tokens = start
            model.eval(tokens)
            return np.ctypeslib.as_array(
                library.llama_get_logits_ith(model.ctx, -1), (model.n_vocab(),)
            )

        # Left to the end of the process, it would find its own module gone.
        weakref.finalize(step, model.close)
        return self.runner(step)

    def runner(self, step: Callable[[Sequence[int], int], NDArray[Any]]) -> _Run:
        if self.cached:
            step(self.tokens(0, self.cached), 0)
        steps = self.steps()

        def run() -> NDArray[Any]:
            for position, tokens in enumerate(steps, self.cached):
                logits = step(tokens, position)
            return logits

        return run

    def task(self) -> Task:
        work = (
            f"prompt of {_PROMPT}" if self.is_prompt else f"{_DECODED} tokens after {self.cached}"
        )
        return Task(
            f"{self.file.name if self.file else '8B Q4_K'}, {work}",
            self.set_up,
            ("ggml",) if self.file else (),
            "gguf" if self.file else "numpy",
            reference=self.last_logits,
            error_limit=0.15,  # Activations in 8 bits, through every layer.
            operations=1e10,
        )


def _encoder(sentences: int, rng: _Rng, calls: Calls) -> _Run:
    torch, transformers = map(importlib.import_module, ("torch", "transformers"))
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(tilegemm.get_num_threads())
    model = transformers.AutoModel.from_pretrained(_ENCODER).eval()
    if calls.name == "tilegemm":
        importlib.import_module("tilegemm.torch").convert(model)
    tokens = torch.from_numpy(rng.integers(1000, 20000, (sentences, 24)))

    def run() -> Any:
        with torch.inference_mode():
            return model(tokens).last_hidden_state.mean(1)

    return run


def tasks(files: Sequence[Path], on_cpu: bool) -> list[Task]:
    """A GPU also gets a random model, since one of that size is too large to pass around."""
    llamas = [
        _Llama(file, cached, is_prompt).task()
        for file in (files if on_cpu else [*files, None])
        for cached, is_prompt in ((0, True), (0, False), (_PROMPT, False))
    ]
    encoders = [
        Task(
            f"MiniLM, {count} of 24 tokens",
            functools.partial(_encoder, count),
            ("PyTorch",),
            "transformers",
        )
        for count in (1, 64)
    ]
    return llamas + encoders * on_cpu
