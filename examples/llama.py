"""A model of the Llama family with a key-value cache, which runs whole on one device."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

import tilegemm as tg
from tilegemm import nn


class Config(NamedTuple):
    layers: int
    heads: int
    groups: int
    eps: float
    rope_base: float
    interleaved: bool

    @classmethod
    def of_gguf(cls, file: tg.GGUFModel) -> "Config":
        if (kind := file.metadata.get("general.architecture")) != "llama":
            raise ValueError(f"this is a model of the kind {kind!r}, not 'llama'")
        keys = {key.removeprefix("llama."): value for key, value in file.metadata.items()}
        heads = keys["attention.head_count"]
        head_size = file["blk.0.attn_q.weight"].shape[0] // heads
        plain = {"scaling.type": "none", "scale_linear": 1, "dimension_count": head_size}
        if "rope_freqs.weight" in file or any(
            keys.get(f"rope.{k}", v) != v for k, v in plain.items()
        ):
            raise ValueError("this model has a variant of RoPE that the example lacks")
        return cls(
            keys["block_count"],
            heads,
            keys.get("attention.head_count_kv", heads),
            keys["attention.layer_norm_rms_epsilon"],
            keys.get("rope.freq_base", 10000),
            interleaved=True,  # GGUF's converter reorders the rows of the queries and the keys.
        )


class Llama:
    """`tensors` have GGUF's names. `dtype` is that of the cache, and of each product's input."""

    def __init__(
        self,
        config: Config,
        tensors: Mapping[str, Any],
        capacity: int,
        device: str = "cpu",
        dtype: DTypeLike = np.float32,
        precision: Literal["full", "fast"] = "full",
    ) -> None:
        if any(name.endswith((".bias", "_exps.weight")) for name in tensors):
            raise ValueError("this model has biases or experts, which the example lacks")
        self.config, self.device, self.dtype, self.precision = config, device, dtype, precision
        self.embedding = tg.to_device(tensors["token_embd.weight"], device)
        self.output = self.prepare(tensors.get("output.weight", self.embedding))
        self.output_norm = tg.to_device(tensors["output_norm.weight"], device)
        self.layers = [self.load_layer(tensors, number) for number in range(config.layers)]
        head_size = tensors["blk.0.attn_q.weight"].shape[0] // config.heads
        self.cache = tg.empty((config.layers, 2, config.groups, capacity, head_size), dtype, device)

    def prepare(self, *matrices: Any) -> Any:
        """Joins matrices that are outputs by inputs, and lays them out for `x @ weights`."""
        joined = matrices[0]
        if isinstance(joined, tg.QuantizedMatrix):
            return tg.to_device(tg.concatenate(matrices) if matrices[1:] else joined, self.device).T
        return tg.pack((np.concatenate(matrices) if matrices[1:] else joined).T, self.device)

    def load_layer(self, tensors: Mapping[str, Any], number: int) -> dict[str, Any]:
        def get(name: str) -> Any:
            return tensors[f"blk.{number}.{name}.weight"]

        layer = {name: tg.to_device(get(name), self.device) for name in ("attn_norm", "ffn_norm")}
        for name in ("attn_output", "ffn_gate", "ffn_up", "ffn_down"):
            layer[name] = self.prepare(get(name))
        # Queries, keys and values are one product, as far as they share a format.
        parts = map(get, ("attn_q", "attn_k", "attn_v"))
        runs = itertools.groupby(parts, lambda matrix: getattr(matrix, "format", matrix.dtype))
        return layer | {"attn_qkv": [self.prepare(*run) for _, run in runs]}

    def read(self, tokens: Sequence[int], start: int = 0) -> Any:
        """The states of `tokens`, which follow the first `start` tokens in the cache."""
        config, count, end = self.config, len(tokens), start + len(tokens)
        _, _, groups, capacity, head_size = self.cache.shape
        if end > capacity:
            raise ValueError(f"the cache has room for {capacity} tokens, not {end}")

        def buffer(width: int) -> Any:
            return tg.empty((count, width), self.dtype, self.device)

        def by_head(rows: Any) -> Any:
            return rows.reshape(count, -1, head_size).transpose(1, 0, 2)

        # The sum that runs through the layers stays in float32, whose range it needs.
        x = tg.empty((count, self.embedding.shape[1]), np.float32, self.device)
        rows = self.embedding[list(tokens)]
        x[...] = rows.dequantize() if isinstance(rows, tg.QuantizedMatrix) else rows
        normed, attended = buffer(x.shape[1]), buffer(config.heads * head_size)
        gate, hidden = (buffer(self.layers[0]["ffn_up"].shape[1]) for _ in range(2))
        projected = buffer((config.heads + 2 * groups) * head_size)
        heads, attended_heads = by_head(projected), by_head(attended)
        q, q_and_k = heads[: config.heads], heads[:-groups]
        k_and_v = heads[config.heads :].reshape(2, groups, count, head_size)
        new = self.cache[:, :, :, start:end]
        keys, values = self.cache[:, 0, :, :end], self.cache[:, 1, :, :end]
        base, interleaved, precision = config.rope_base, config.interleaved, self.precision

        for number, layer in enumerate(self.layers):
            nn.rms_norm(x, layer["attn_norm"], eps=config.eps, out=normed)
            first = 0
            for weights in layer["attn_qkv"]:
                columns = projected[:, first : (first := first + weights.shape[1])]
                tg.gemm(normed, weights, out=columns, precision=precision)
            nn.rope(q_and_k, start, base=base, interleaved=interleaved, out=q_and_k)
            new[number] = k_and_v
            nn.attention(q, keys[number], values[number], causal=True, out=attended_heads)
            tg.gemm(attended, layer["attn_output"], c=x, out=x, precision=precision)

            nn.rms_norm(x, layer["ffn_norm"], eps=config.eps, out=normed)
            tg.gemm(normed, layer["ffn_gate"], activation="silu", out=gate, precision=precision)
            tg.gemm(normed, layer["ffn_up"], gate=gate, out=hidden, precision=precision)
            tg.gemm(hidden, layer["ffn_down"], c=x, out=x, precision=precision)
        return nn.rms_norm(x, self.output_norm, eps=config.eps, out=normed)

    def logits(self, states: Any) -> NDArray[np.float32]:
        return np.asarray(tg.gemm(states, self.output, dtype=np.float32, precision=self.precision))

    def generate(self, prompt: Sequence[int]) -> Iterator[int]:
        """Greedy decoding, until the cache is full."""
        unread, start = prompt, 0
        while start + len(unread) <= self.cache.shape[3]:
            token = int(self.logits(self.read(unread, start)[-1]).argmax())
            unread, start = [token], start + len(unread)
            yield token
