"""Streams the answer of a Llama-family model, and prints its speed."""

import argparse
import json
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (it teaches NumPy the type of most checkpoints)
import numpy as np
import transformers
from huggingface_hub import snapshot_download
from llama import Config, Llama
from safetensors.numpy import load_file

import tilegemm as tg

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def load(model: str, weights: str = "stored") -> tuple[Config, Mapping[str, Any], Any]:
    """The sizes, tensors and tokenizer of a GGUF file, a folder, or a name on Hugging Face."""
    path = Path(model)
    tokenizers: Any = transformers.AutoTokenizer
    if path.suffix == ".gguf":
        file = tg.load_gguf(path)
        config = Config.of_gguf(file)
        return config, file, tokenizers.from_pretrained(path.parent, gguf_file=path.name)
    if not path.is_dir():
        path = Path(snapshot_download(model, allow_patterns=["model*.safetensors", "*.json"]))
    keys = json.loads((path / "config.json").read_bytes())
    rope = keys.get("rope_parameters") or keys.get("rope_scaling") or keys
    if (keys["model_type"], keys.get("hidden_act", "silu")) != ("llama", "silu") or rope.get(
        "rope_type", rope.get("type")
    ) not in (
        None,
        "default",
    ):
        raise ValueError(f"{model} is not a Llama model with SiLU and plain RoPE")
    layers, heads = keys["num_hidden_layers"], keys["num_attention_heads"]
    groups, base = keys.get("num_key_value_heads", heads), (keys | rope).get("rope_theta", 10000)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    tensors = {
        names.get_name(name, (".weight", ".bias")) or name: convert(tensor, weights)
        for part in path.glob("model*.safetensors")
        for name, tensor in load_file(part).items()
    }
    config = Config(layers, heads, groups, keys["rms_norm_eps"], base, interleaved=False)
    return config, tensors, tokenizers.from_pretrained(path)


def convert(tensor: Any, weights: str) -> Any:
    if tensor.ndim == 1 or weights == "float32":
        return tensor.astype(np.float32)
    return tensor if weights == "stored" else tg.quantize(tensor, format=weights)


def encode(tokenizer: Any, prompt: str) -> list[int]:
    """As a question, if the model was trained to chat."""
    if tokenizer.chat_template is None:
        return list(tokenizer.encode(prompt))
    question = [{"role": "user", "content": prompt}]
    return list(tokenizer.apply_chat_template(question, add_generation_prompt=True)["input_ids"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="Why is the sky blue?")
    parser.add_argument("--model", default=DEFAULT_MODEL, help=load.__doc__)
    choices = ["stored", "float32", "Q8_0", "Q5_0", "Q4_0"]
    parser.add_argument("--weights", choices=choices, default="Q8_0", help="unless it is GGUF")
    parser.add_argument("--device", default="cpu", help="cpu, vulkan or vulkan:N")
    parser.add_argument("--precision", choices=["full", "fast"], default="fast")
    parser.add_argument("--tokens", type=int, default=128, help="the most to write")
    arguments = parser.parse_args()
    try:
        config, tensors, tokenizer = load(arguments.model, arguments.weights)
        prompt = encode(tokenizer, arguments.prompt)
        if not prompt or arguments.tokens < 1:
            raise ValueError("give a prompt, and at least one token to write")
        # Matrix units want 16 bits, and a CPU's kernels float32.
        is_narrow = arguments.device != "cpu" and arguments.precision == "fast"
        dtype, capacity = (
            np.float16 if is_narrow else np.float32,
            len(prompt) + arguments.tokens - 1,
        )
        model = Llama(config, tensors, capacity, arguments.device, dtype, arguments.precision)
    except (tg.DeviceError, ValueError, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")

    streamer: Any = transformers.TextStreamer(tokenizer, skip_special_tokens=True)
    seconds, start = [], time.perf_counter()
    for token in model.generate(prompt):
        seconds.append(time.perf_counter() - start)
        if token == tokenizer.eos_token_id:
            break
        streamer.put(np.array([token]))
        start = time.perf_counter()
    streamer.end()
    print(f"\nRead {len(prompt)} tokens at {len(prompt) / seconds[0]:.1f} a second.")
    if later := seconds[1:]:
        print(f"Wrote {len(later)} more at {len(later) / sum(later):.1f} a second.")


if __name__ == "__main__":
    main()
