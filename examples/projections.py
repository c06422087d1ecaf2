"""Runs one GPT-2 layer's projections on every device, with error and speed beside NumPy."""

import argparse
import functools
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from rich.console import Console
from rich.table import Table
from safetensors.numpy import load_file

import tilegemm as tg

PROJECTIONS = ("attn.c_attn", "attn.c_proj", "mlp.c_fc", "mlp.c_proj")
ROUNDS = 5
DEFAULT_MODEL = "distilbert/distilgpt2"


def load_tensors(model: str) -> dict[str, Any]:
    file = "model.safetensors"
    path = Path(model, file) if Path(model).is_dir() else hf_hub_download(model, file)
    return {
        name.removeprefix("transformer."): tensor.astype(np.float32, copy=False)
        for name, tensor in load_file(path).items()
    }


def on_numpy(x: Any, weights: Any, bias: Any) -> Any:
    return x @ weights + bias


def on_tilegemm(x: Any, weights: Any, bias: Any) -> Any:
    return np.asarray(tg.gemm(x, weights, bias=bias))


def seconds_of(call: Callable[[], Any]) -> float:
    time.sleep(0.15)  # Lets the last library's threads go to sleep.
    return float(np.median(timeit.repeat(call, number=1, repeat=9)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a Hugging Face name or a folder")
    tensors = load_tensors(parser.parse_args().model)

    caption = "On a GPU the weights stay there; the input and the result travel."
    table = Table("Projection", "M x N x K", "Computed by", "Error", "ms", caption=caption)
    embeddings = tensors["wte.weight"][1000:1128]
    for name in PROJECTIONS:
        weights, bias = tensors[f"h.0.{name}.weight"], tensors[f"h.0.{name}.bias"]
        x = np.tile(embeddings, len(weights) // embeddings.shape[1])
        expected = x.astype(np.float64) @ weights + bias
        calls = {"NumPy": functools.partial(on_numpy, x, weights, bias)}
        for device in tg.devices():
            placed = (tg.to_device(array, device) for array in (weights, bias))
            calls[f"{device.id} ({device.kind})"] = functools.partial(on_tilegemm, x, *placed)
        rounds = [[seconds_of(call) for call in calls.values()] for _ in range(ROUNDS)]
        sizes = f"{len(x)} x {len(bias)} x {len(weights)}"
        for (label, call), seconds in zip(calls.items(), np.median(rounds, 0), strict=True):
            error = np.linalg.norm(call() - expected) / np.linalg.norm(expected)
            table.add_row(name, sizes, label, f"{error:.1e}", f"{seconds * 1e3:.2f}")
        table.add_section()
    Console().print(table)


if __name__ == "__main__":
    main()
