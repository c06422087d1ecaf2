"""GGUF files, whole and damaged."""

import gguf
import numpy as np
import pytest
from blocks import FORMATS, dequantized, random_blocks, write_file
from numpy.testing import assert_array_equal
from processes import run_python
from reference import BFLOAT16, random_array

import tilegemm as tg


def describe(writer):
    writer.add_name("模型")
    writer.add_block_count(2)
    writer.add_token_list(["a", "b c", "é"])
    writer.add_token_scores([0.5, 1.0, 2.0])


@pytest.fixture
def tensors():
    rng = np.random.default_rng(0)
    plain = random_array(rng, (3, 10))
    return {name: (random_blocks(rng, name, (5, 2)), name) for name in FORMATS} | {
        "experts": (random_blocks(rng, "Q4_K", (3, 5, 1)), "Q4_K"),
        "norm": plain[0],
        "half": plain.astype("f2"),
        "brain": (plain.astype(BFLOAT16).view("u1"), "BF16"),
    }


@pytest.fixture
def path(tmp_path, tensors):
    return write_file(tmp_path / "modèle 1.gguf", tensors, describe)


def test_a_whole_file(device, path, tensors):
    model = tg.load_gguf(path, device)
    path.write_bytes(bytes(path.stat().st_size))
    assert list(model) == list(tensors)
    for name, written in tensors.items():
        assert getattr(model[name], "device", "cpu").startswith(device)
        got = tg.to_device(model[name], "cpu")
        if name == "brain":
            assert_array_equal(got, written[0].view(BFLOAT16), strict=True)
        elif isinstance(written, tuple):
            assert_array_equal(got.dequantize(), dequantized(*written), strict=True)
        else:
            assert_array_equal(got, written, strict=True)
    assert model.metadata["general.name"] == "模型"
    assert model.metadata["llama.block_count"] == 2
    assert model.metadata["tokenizer.ggml.tokens"] == ["a", "b c", "é"]
    assert model.metadata["tokenizer.ggml.scores"] == [0.5, 1.0, 2.0]


def test_single_tensors(path, tensors):
    by_name = {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}
    q = tg.QuantizedMatrix.from_gguf(by_name["experts"])
    assert_array_equal(q.dequantize(), dequantized(*tensors["experts"]), strict=True)
    matrix = by_name["Q8_0"]
    with pytest.raises(ValueError, match=r"'half' has type F16.*only Q4_0, Q4_1"):
        tg.QuantizedMatrix.from_gguf(by_name["half"])
    with pytest.raises(ValueError, match=r"272 bytes, but Q8_0 of shape \(5, 64\) takes 340"):
        tg.QuantizedMatrix.from_gguf(matrix._replace(data=matrix.data[:4]))
    with pytest.raises(ValueError, match="'Q8_0' is damaged: a scale is NaN"):
        tg.QuantizedMatrix.from_gguf(matrix._replace(data=np.full_like(matrix.data, 255)))
    with pytest.raises(TypeError, match=r"GGUFReader\.tensors"):
        tg.QuantizedMatrix.from_gguf(matrix.data)


def test_a_file_cut_anywhere_is_refused(path):
    whole = path.read_bytes()
    last = gguf.GGUFReader(path).tensors[-1]
    end = last.data_offset + last.n_bytes
    for length in [*range(0, 1200, 13), end // 2, end - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"modèle 1\.gguf: it is (cut short|not a GGUF)"):
            tg.load_gguf(path)


def test_any_damage_to_the_header_loads_or_names_the_file(path):
    whole = path.read_bytes()
    header = gguf.GGUFReader(path).data_offset
    refusals = []
    for place in range(0, header, 3):
        damaged = bytearray(whole)
        damaged[place] ^= 0xFF if place % 2 else 0x09
        path.write_bytes(damaged)
        try:
            tg.load_gguf(path)
        except ValueError as error:
            refusals.append(str(error))
    assert len(refusals) > header / 4
    assert all(refusal.startswith(str(path)) for refusal in refusals)


def test_files_that_we_cannot_use(tmp_path, tensors):
    def split(writer):
        writer.add_uint16("split.no", 0)
        writer.add_uint16("split.count", 3)

    q8_0 = {"w": tensors["Q8_0"]}
    with pytest.raises(ValueError, match=r"part\.gguf: .*split set of 3"):
        tg.load_gguf(write_file(tmp_path / "part.gguf", q8_0, split))
    tiny = {"w": (np.zeros((2, 66), "u1"), "IQ2_XXS")}
    with pytest.raises(ValueError, match=r"tiny\.gguf: tensor 'w' has type IQ2_XXS"):
        tg.load_gguf(write_file(tmp_path / "tiny.gguf", tiny))
    swapped = write_file(tmp_path / "big.gguf", q8_0, endianess=gguf.GGUFEndian.BIG)
    with pytest.raises(ValueError, match=r"big\.gguf: .*byte order"):
        tg.load_gguf(swapped)
    with pytest.raises(ValueError, match="byte order"):
        tg.QuantizedMatrix.from_gguf(gguf.GGUFReader(swapped).tensors[0])
    with pytest.raises(FileNotFoundError, match=r"absent\.gguf"):
        tg.load_gguf(tmp_path / "absent.gguf")


@pytest.mark.linux
def test_loading_needs_the_memory_of_the_weights_and_one_tensor(tmp_path):
    blocks = random_blocks(np.random.default_rng(0), "Q4_K", (2048, 16)), "Q4_K"
    path = write_file(tmp_path / "large.gguf", {f"w{n}": blocks for n in range(16)})
    grown = run_python(
        f"""
        import re, gguf, tilegemm
        peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        before = peak()
        model = tilegemm.load_gguf({str(path)!r})
        print(1024 * (peak() - before))
        """
    )
    assert path.stat().st_size < int(grown) < 1.25 * path.stat().st_size
