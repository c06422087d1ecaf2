"""GPT-2 with a key-value cache, written once over either tilegemm or NumPy."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import tilegemm as tg

Floats = NDArray[np.float32]
DEFAULT_MODEL = "distilbert/distilgpt2"


class Checkpoint:
    """A GPT-2 model's files, from a folder or from Hugging Face."""

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        def locate(name: str) -> str:
            return str(Path(model, name)) if Path(model).is_dir() else hf_hub_download(model, name)

        self.config = json.loads(Path(locate("config.json")).read_bytes())
        self.tokenizer = Tokenizer.from_file(locate("tokenizer.json")).compile()
        self.tensors: dict[str, Floats] = {
            name.removeprefix("transformer."): tensor.astype(np.float32, copy=False)
            for name, tensor in load_file(locate("model.safetensors")).items()
        }


class Products(Protocol):
    """All that the model needs of a matrix library."""

    def load(self, weights: Floats) -> Any:
        """Prepares an inputs by outputs matrix for `multiply`."""

    def place(self, array: Floats) -> Any:
        """Puts a bias or a cache where the products run."""

    def multiply(self, a: Any, b: Any, **epilogue: Any) -> Floats:
        """As tilegemm.gemm."""


class TilegemmProducts:
    def __init__(self, weights: str, device: str) -> None:
        self.weights = weights
        self.device = device

    def load(self, weights: Floats) -> Any:
        if self.weights == "q8_0":
            return tg.to_device(tg.quantize(weights.T), self.device).T
        if self.device == "cpu":
            return tg.pack(weights.astype(self.weights))
        return tg.to_device(np.asfortranarray(weights, self.weights), self.device)

    def place(self, array: Floats) -> Any:
        return tg.to_device(array, self.device)

    def multiply(self, a: Any, b: Any, **epilogue: Any) -> Floats:
        return np.asarray(tg.gemm(a, b, **epilogue))


class NumpyProducts:
    def load(self, weights: Floats) -> Any:
        return weights

    def place(self, array: Floats) -> Any:
        return array

    def multiply(self, a: Any, b: Any, **epilogue: Any) -> Floats:
        y: Floats = a @ b
        if "alpha" in epilogue:
            y *= epilogue["alpha"]
        for term in ("c", "bias"):
            if term in epilogue:
                y += epilogue[term]
        if "activation" in epilogue:
            y *= 0.5 + 0.5 * np.tanh(math.sqrt(2 / math.pi) * (y + 0.044715 * y * y * y))
        return y


def log_softmax(x: Floats) -> Floats:
    shifted: Floats = x - x.max(-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(-1, keepdims=True))
    return shifted


class Gpt2:
    def __init__(self, checkpoint: Checkpoint, products: Products) -> None:
        self.config, self.tensors, self.products = checkpoint.config, checkpoint.tensors, products
        self.linears = {
            name.removesuffix(".weight"): (
                products.load(weights),
                products.place(self.tensors[name.replace(".weight", ".bias")]),
            )
            for name, weights in self.tensors.items()
            if name.startswith("h.") and name.endswith(".weight") and weights.ndim == 2
        }
        self.unembedding = products.load(self.tensors["wte.weight"].T)
        layers, heads = self.config["n_layer"], self.config["n_head"]
        shape = (layers, 2, heads, self.config["n_positions"], self.config["n_embd"] // heads)
        self.cache = products.place(np.zeros(shape, np.float32))

    def linear(self, name: str, x: Floats, **epilogue: Any) -> Floats:
        weights, bias = self.linears[name]
        return self.products.multiply(x, weights, bias=bias, **epilogue)

    def normalise(self, name: str, x: Floats) -> Floats:
        centred = x - x.sum(-1, keepdims=True) / x.shape[-1]
        variance = (centred * centred).sum(-1, keepdims=True) / x.shape[-1]
        centred /= np.sqrt(variance + self.config["layer_norm_epsilon"])
        scaled: Floats = centred * self.tensors[f"{name}.weight"] + self.tensors[f"{name}.bias"]
        return scaled

    def attend(self, layer: int, x: Floats, start: int, mask: Floats) -> Floats:
        end = start + len(x)
        projected = self.linear(f"h.{layer}.attn.c_attn", x)
        by_head = projected.reshape(len(x), 3, self.config["n_head"], -1).transpose(1, 2, 0, 3)
        self.cache[layer, :, :, start:end] = by_head[1:]
        keys, values = self.cache[layer, 0, :, :end], self.cache[layer, 1, :, :end]
        scale = 1 / math.sqrt(by_head.shape[-1])
        scores = self.products.multiply(by_head[0], keys.transpose(0, 2, 1), alpha=scale, c=mask)
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        mixed: Floats = self.products.multiply(weights, values) / weights.sum(-1, keepdims=True)
        return mixed.transpose(1, 0, 2).reshape(x.shape)

    def read(self, tokens: Sequence[int], start: int = 0) -> Floats:
        """The final states of `tokens`, which follow the first `start` tokens in the cache."""
        end = start + len(tokens)
        x: Floats = self.tensors["wte.weight"][list(tokens)] + self.tensors["wpe.weight"][start:end]
        mask = np.triu(np.full((len(tokens), end), -np.inf, np.float32), start + 1)
        for layer in range(self.config["n_layer"]):
            name = f"h.{layer}"
            attended = self.attend(layer, self.normalise(f"{name}.ln_1", x), start, mask)
            x = self.linear(f"{name}.attn.c_proj", attended, c=x)
            hidden = self.linear(
                f"{name}.mlp.c_fc", self.normalise(f"{name}.ln_2", x), activation="gelu_tanh"
            )
            x = self.linear(f"{name}.mlp.c_proj", hidden, c=x)
        return self.normalise("ln_f", x)

    def generate(self, prompt: Sequence[int], count: int) -> Iterator[int]:
        """Greedy decoding."""
        unread, start = list(prompt), 0
        for _ in range(count):
            logits = self.products.multiply(self.read(unread, start)[-1], self.unembedding)
            unread, start = [int(logits.argmax())], start + len(unread)
            yield unread[0]

    def perplexity(self, tokens: Sequence[int]) -> float:
        logits = self.products.multiply(self.read(tokens[:-1]), self.unembedding)
        return math.exp(-log_softmax(logits)[np.arange(len(logits)), tokens[1:]].mean())
