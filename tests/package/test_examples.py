"""The examples, on distilgpt2's real weights."""

import re
import subprocess
import sys
from pathlib import Path

import gguf
import pytest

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
def gpt2():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLES)
        import gpt2

        yield gpt2


@pytest.fixture(scope="module")
def checkpoint(gpt2):
    return gpt2.Checkpoint()


@pytest.fixture(scope="module")
def on_numpy(gpt2, checkpoint):
    return gpt2.Gpt2(checkpoint, gpt2.NumpyProducts())


def test_float32_decoding_gives_the_tokens_of_numpy(gpt2, checkpoint, on_numpy, device):
    prompt = checkpoint.tokenizer.encode(PARAGRAPH).ids[:12]
    count = 30 if device == "cpu" else 4
    ours = gpt2.Gpt2(checkpoint, gpt2.TilegemmProducts("float32", device))
    assert list(ours.generate(prompt, count)) == list(on_numpy.generate(prompt, count))


def test_the_cache_changes_nothing(checkpoint, on_numpy):
    tokens = checkpoint.tokenizer.encode(PARAGRAPH).ids[:12]
    at_once = on_numpy.read(tokens)[-1]
    on_numpy.read(tokens[:-1])
    assert on_numpy.read(tokens[-1:], len(tokens) - 1)[0] == pytest.approx(at_once, abs=1e-3)


@pytest.mark.parametrize(
    ("weights", "change"), [("float32", 1e-4), ("float16", 2e-3), ("q8_0", 5e-2)]
)
def test_perplexity_hardly_changes(gpt2, checkpoint, on_numpy, weights, change):
    tokens = checkpoint.tokenizer.encode(PARAGRAPH).ids
    expected = on_numpy.perplexity(tokens)
    assert expected < 60  # A broken model would be in the thousands.
    ours = gpt2.Gpt2(checkpoint, gpt2.TilegemmProducts(weights, "cpu"))
    assert ours.perplexity(tokens) == pytest.approx(expected, rel=change)


def test_the_change_in_perplexity_is_that_of_ggufs_own_rounding(gpt2, checkpoint):
    class RoundedWeights(gpt2.NumpyProducts):
        def load(self, weights):
            kind = gguf.GGMLQuantizationType.Q8_0
            return gguf.quants.dequantize(gguf.quants.quantize(weights.T.copy(), kind), kind).T

    tokens = checkpoint.tokenizer.encode(PARAGRAPH).ids
    ours, theirs = (
        gpt2.Gpt2(checkpoint, products).perplexity(tokens)
        for products in (gpt2.TilegemmProducts("q8_0", "cpu"), RoundedWeights())
    )
    assert ours == pytest.approx(theirs, rel=1e-4)


def run_example(name, *arguments):
    command = [sys.executable, EXAMPLES / name, *arguments]
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout


def test_generate():
    printed = run_example("generate.py", "One, two, three,", "--tokens", "2")
    assert printed.count("One, two, three, four,") == printed.count("tokens a second") == 2


def test_projections_on_the_cpu_and_vulkan():
    printed = run_example("projections.py")
    errors = [float(error) for error in re.findall(r"\d\.\de-\d\d", printed)]
    assert printed.count("vulkan:0") == 4
    assert len(errors) >= 12
    assert max(errors) < 2e-6


def test_dask_cluster():
    printed = run_example("dask_cluster.py", "--rows", "64", "--depth", "256", "--chunk", "64")
    assert float(re.search(r"differ by at most (\S+),", printed)[1]) < 1e-5
