"""The examples, on real weights."""

import itertools
import json
import re
import subprocess
import sys
from pathlib import Path

import gguf
import layers
import numpy as np
import pytest

import tilegemm as tg

pytestmark = pytest.mark.interop

EXAMPLES = Path(__file__).parents[2] / "examples"
PARAGRAPH = (
    "The ferry leaves the harbour at six in the morning, when the water is still dark and the "
    "market has not yet opened. Most of the passengers work on the island, and they know each "
    "other well enough to say nothing. Halfway across, the captain slows the engine to let a "
    "fishing boat pass. By the time they reach the other side, the sun has come up over the hills "
    "and the first bus of the day is waiting at the end of the pier."
)


@pytest.fixture(scope="module")
def generate():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLES)
        import generate

        yield generate


@pytest.fixture(scope="module")
def checkpoint(generate):
    return generate.load(generate.DEFAULT_MODEL, "float32")


def test_float32_agrees_with_transformers(generate, checkpoint):
    import torch
    import transformers

    config, tensors, tokenizer = checkpoint
    prompt, count = tokenizer.encode(PARAGRAPH)[:40], 12
    theirs = transformers.AutoModelForCausalLM.from_pretrained(
        generate.DEFAULT_MODEL, dtype=torch.float32
    )
    with torch.inference_mode():
        text = theirs.generate(torch.tensor([prompt]), max_new_tokens=count, do_sample=False)
        logits = theirs(text).logits[0].numpy()
    ours = generate.Llama(config, tensors, len(prompt) + count)
    assert list(itertools.islice(ours.generate(prompt), count)) == text[0, -count:].tolist()
    np.testing.assert_allclose(ours.logits(ours.read(text[0].tolist())), logits, rtol=0, atol=1e-3)


def write_gguf(path, config, tensors, tokenizer):
    """As llama.cpp's converter would, with the formats mixed as its quantiser mixes them."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.layers)
    writer.add_embedding_length(tensors["token_embd.weight"].shape[1])
    writer.add_head_count(config.heads)
    writer.add_head_count_kv(config.groups)
    writer.add_layer_norm_rms_eps(config.eps)
    writer.add_rope_freq_base(config.rope_base)
    vocabulary = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(vocabulary)
    writer.add_token_types([3 if token.startswith("<|") else 1 for token in vocabulary])
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    for name, tensor in tensors.items():
        if tensor.ndim == 1:
            writer.add_tensor(name, tensor)
            continue
        if heads := {"attn_q": config.heads, "attn_k": config.groups}.get(name.split(".")[-2]):
            halves = tensor.reshape(heads, 2, -1, tensor.shape[1])
            tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
        format = "Q8_0" if "attn_v" in name or "embd" in name else "Q5_0"
        blocks = tg.quantize(tensor, format=format).to_gguf()
        writer.add_tensor(name, blocks, raw_dtype=gguf.GGMLQuantizationType[format])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture(scope="module")
def gguf_path(checkpoint, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "smol.gguf"
    write_gguf(path, *checkpoint)
    yield path
    path.unlink()


def numpy_logits(path, config, tokens):
    """With no cache, from the weights as the gguf package decodes them."""
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}

    def get(name):
        tensor = tensors[f"{name}.weight"]
        return gguf.quants.dequantize(tensor.data, tensor.tensor_type)

    def norm(x, name):
        return layers.norm(x, get(name), eps=config.eps, centres=False).astype("f4")

    def heads(x, name, count):
        return (x @ get(name).T).reshape(len(x), count, -1).swapaxes(0, 1)

    def turned(x):
        return layers.rope(x, 0, base=config.rope_base, interleaved=True)

    x = get("token_embd")[tokens]
    for layer in (f"blk.{number}" for number in range(config.layers)):
        y = norm(x, f"{layer}.attn_norm")
        q = turned(heads(y, f"{layer}.attn_q", config.heads))
        k, v = (heads(y, f"{layer}.attn_{name}", config.groups) for name in "kv")
        attended = layers.attention(q, turned(k), v, causal=True)[0].astype("f4")
        x = x + attended.swapaxes(0, 1).reshape(len(x), -1) @ get(f"{layer}.attn_output").T
        y = norm(x, f"{layer}.ffn_norm")
        gate = y @ get(f"{layer}.ffn_gate").T
        hidden = gate * (1 + np.tanh(gate / 2)) / 2 * (y @ get(f"{layer}.ffn_up").T)
        x = x + hidden @ get(f"{layer}.ffn_down").T
    return norm(x, "output_norm") @ get("token_embd").T


def test_a_gguf_file_gives_the_tokens_of_numpy_on_the_cpu_and_vulkan(generate, gguf_path):
    config, tensors, tokenizer = generate.load(str(gguf_path))
    prompt = tokenizer.encode("One, two, three, four")
    written = {
        (device, dtype): list(
            generate.Llama(config, tensors, len(prompt) + count - 1, device, dtype).generate(prompt)
        )
        for device, dtype, count in (("cpu", "f4", 10), ("vulkan", "f4", 3), ("vulkan", "f2", 2))
    }
    assert tokenizer.decode(written["cpu", "f4"]).startswith(", five, six")
    logits = numpy_logits(gguf_path, config, prompt + written["cpu", "f4"])
    expected = logits[len(prompt) - 1 :].argmax(-1).tolist()
    assert written == {way: expected[: len(tokens)] for way, tokens in written.items()}


def test_rounded_weights_and_activations_hardly_change_the_perplexity(generate, checkpoint):
    config, tensors, tokenizer = checkpoint
    tokens = tokenizer.encode(PARAGRAPH)

    def perplexity(tensors, precision):
        model = generate.Llama(config, tensors, len(tokens), precision=precision)
        logits = model.logits(model.read(tokens[:-1])).astype(float)
        chosen = logits[np.arange(len(logits)), tokens[1:]]
        return np.exp((np.log(np.exp(logits).sum(-1)) - chosen).mean())

    expected = perplexity(tensors, "full")
    assert expected < 40  # A broken model would be in the thousands.
    rounded = {name: generate.convert(tensor, "Q8_0") for name, tensor in tensors.items()}
    assert perplexity(rounded, "fast") == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize(
    "keys",
    [
        {"general.architecture": "gemma"},
        {"llama.rope.scaling.type": "yarn"},
        {"llama.rope.dimension_count": 4},
    ],
)
def test_a_model_that_the_example_would_get_wrong_is_refused(generate, keys):
    file = tg.GGUFModel(
        {"blk.0.attn_q.weight": np.ones((8, 8))},
        {"general.architecture": "llama", "llama.attention.head_count": 1} | keys,
    )
    with pytest.raises(ValueError, match="this "):
        generate.Config.of_gguf(file)


def run_example(name, *arguments):
    command = [sys.executable, EXAMPLES / name, *arguments]
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout


def test_generate():
    printed = run_example("generate.py", "What is the capital of France?", "--tokens", "12")
    assert "Paris" in printed
    assert printed.count("a second") == 2


def test_projections_on_the_cpu_and_vulkan():
    printed = run_example("projections.py")
    errors = [float(error) for error in re.findall(r"\d\.\de-\d\d", printed)]
    assert printed.count("vulkan:0") == 4
    assert len(errors) >= 12
    assert max(errors) < 2e-6


def test_dask_cluster():
    printed = run_example("dask_cluster.py", "--rows", "64", "--depth", "256", "--chunk", "64")
    assert float(re.search(r"differ by at most (\S+),", printed)[1]) < 1e-5
