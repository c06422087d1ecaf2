"""Q8_0 weights: their bytes, and products with them on every kernel."""

import itertools
from types import SimpleNamespace

import gguf
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_calls import disguise, pick
from reference import ACTIVATIONS, BFLOAT16, assert_product, random_array, relative_error
from sweeps import sweep

import tilegemm as tg

Q8_0 = gguf.GGMLQuantizationType.Q8_0


def awkward_weights(rng):
    w = random_array(rng, (70, 4384)) * 10 ** rng.uniform(-9, 3, (70, 1)).astype("f4")
    w[0] = 0
    w[1, :32] = [*np.arange(-15, 16) + 0.5, 127]  # Ties.
    w[2, :32] = [*np.nextafter(np.arange(-15, 16, dtype="f4") + 0.5, 0), -127]
    w[3] *= 1e-30
    w[4] = 1e-40
    return w


@pytest.mark.parametrize("dtype", ["f4", "f2", BFLOAT16, "f8"], ids=str)
def test_quantize_gives_the_bytes_of_gguf(cpu, dtype):
    rng = np.random.default_rng(0)
    for _ in range(9):
        w = disguise(rng, awkward_weights(rng).astype(dtype))
        with np.errstate(all="ignore"):
            expected = gguf.quants.quantize(np.ascontiguousarray(w, "f4"), Q8_0)
        q = tg.quantize(w)
        assert_array_equal(q.to_gguf(), expected, strict=True)
        assert_array_equal(q.dequantize(), gguf.quants.dequantize(expected, Q8_0), strict=True)
        assert (q.shape, q.T.shape, q.nbytes) == (w.shape, w.shape[::-1], expected.nbytes)


def test_float32_scales_keep_what_float16_cannot():
    w = random_array(np.random.default_rng(0), (2, 64)) * np.float32([[1e-12], [1e12]])
    q = tg.quantize(w, scale_dtype=np.float32)
    assert (abs(q.dequantize() - w) <= abs(w).max(1, keepdims=True) / 253).all()
    with pytest.raises(ValueError, match="past the range of float16"):
        q.to_gguf()


@pytest.mark.parametrize(
    ("error", "message", "w", "options"),
    [
        (ValueError, r"shape \(32, 33\).*multiple of 32", np.ones((32, 33)), {}),
        (ValueError, r"shape \(\)", 1.0, {}),
        (ValueError, "NaN", [1.0] * 63 + [np.nan], {}),
        (ValueError, "infinity", [-np.inf] + [1.0] * 31, {"scale_dtype": "f4"}),
        (ValueError, "range of float32", [1e300] * 32, {"scale_dtype": "f4"}),
        (ValueError, "too large for a float16 scale", [1e7] * 32, {}),
        (ValueError, "scale_dtype.*float64", np.ones(32), {"scale_dtype": "f8"}),
        (TypeError, "complex64", np.ones(32, "c8"), {}),
        (TypeError, "object", np.ones(32, object), {}),
    ],
)
def test_what_cannot_be_quantized(error, message, w, options):
    with pytest.raises(error, match=message):
        tg.quantize(w, **options)


def read_back(path, tensors, **options):
    writer = gguf.GGUFWriter(path, "llama", **options)
    for name, (w, kind) in tensors.items():
        writer.add_tensor(name, gguf.quants.quantize(w, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return gguf.GGUFReader(path).tensors


def test_from_a_gguf_file(tmp_path):
    w = random_array(np.random.default_rng(0), (3, 5, 64))
    q4_0 = gguf.GGMLQuantizationType.Q4_0
    tensors = {"matrix": (w[0], Q8_0), "experts": (w, Q8_0), "small": (w[0], q4_0)}
    matrix, experts, small = read_back(tmp_path / "model.gguf", tensors)
    for tensor in (matrix, experts):
        q = tg.QuantizedMatrix.from_gguf(tensor)
        assert_array_equal(q.dequantize(), gguf.quants.dequantize(tensor.data, Q8_0), strict=True)
    with pytest.raises(ValueError, match="'small' has type Q4_0"):
        tg.QuantizedMatrix.from_gguf(small)
    with pytest.raises(ValueError, match=r"272 bytes, but Q8_0 of shape \(5, 64\) takes 340"):
        tg.QuantizedMatrix.from_gguf(matrix._replace(data=matrix.data[:4]))
    with pytest.raises(ValueError, match="a scale is NaN"):
        tg.QuantizedMatrix.from_gguf(matrix._replace(data=np.full_like(matrix.data, 255)))
    with pytest.raises(TypeError, match=r"GGUFReader\.tensors"):
        tg.QuantizedMatrix.from_gguf(matrix.data)
    [swapped] = read_back(tmp_path / "big.gguf", {"w": (w, Q8_0)}, endianess=gguf.GGUFEndian.BIG)
    with pytest.raises(ValueError, match="byte order"):
        tg.QuantizedMatrix.from_gguf(swapped)


@pytest.mark.sampled_on_gpu("coopmat", "gemv")
def test_the_byte_minus_128_is_read_as_it_is(backend):
    block = np.frombuffer(np.float16(0.5).tobytes() + b"\x80" * 32, "u1")
    data = np.tile(block, (40, 1))
    q = tg.QuantizedMatrix.from_gguf(
        SimpleNamespace(name="w", tensor_type=Q8_0, shape=(32, 40), data=data)
    )
    for rows in (1, 40):
        for precision in ["fast"] + ["full"] * (backend.kernel != "coopmat"):
            got = backend.gemm(np.full((rows, 32), 127, "f2"), q.T, dtype="f4", precision=precision)
            assert_array_equal(got, np.full((rows, 40), -64 * 32 * 127))


def draw_quantized_call(rng, device):
    """Gives the arguments, and the same with the weights as floats."""
    sizes = [1, 2, 3, 5, 8, 17, 33, 130]
    blocked, lines, other = (
        32 * pick(rng, [1, 2, 3, 9, 35, 150]),
        pick(rng, sizes),
        pick(rng, sizes),
    )
    stack = pick(rng, [(), (), (), (2,)])
    q = tg.quantize(random_array(rng, (*stack, 2 * lines + 1, blocked)), pick(rng, ["f2", "f4"]))
    if rng.random() < 0.6:
        q = tg.to_device(q, device)
    if not stack:
        q = q[pick(rng, [np.s_[:lines], np.s_[1 : lines + 1], np.s_[-2::-2]])]
    if rng.random() < 0.5:
        q = q.mT
    dtype = np.dtype(pick(rng, ["f4", "f4", "f4", "f2", "f2", BFLOAT16, "f8", "c8"]))
    name, transposed = pick(rng, "ab"), rng.random() < 0.5
    k = q.shape[-1 if (name == "a") != transposed else -2]
    batch = pick(rng, [(), (), (2,), (3, 1)])
    x = disguise(
        rng, random_array(rng, (*batch, k, other) if name == "a" else (*batch, other, k), dtype)
    )
    arguments = {
        "a": x,
        "b": x,
        name: q,
        f"trans_{name}": transposed,
        "trans_out": rng.random() < 0.2,
    }
    if rng.random() < 0.4 and dtype.kind != "c":
        shape = tg.explain(**arguments).shape
        arguments |= {
            "alpha": 0.5,
            "c": random_array(rng, shape, dtype),
            "bias": random_array(rng, shape[-1], dtype),
            "activation": pick(rng, list(ACTIVATIONS)),
        }
    result = np.dtype("f4") if dtype == BFLOAT16 else dtype
    return arguments, arguments | {name: np.asarray(q.dequantize()), "dtype": result}


@pytest.mark.operands("f4")
@pytest.mark.parametrize("part", sweep([0], range(1, 4)))
@pytest.mark.sampled_on_gpu("register", "gemv")
def test_random_products_equal_those_of_the_dequantized_weights(backend, part):
    count = 130 if backend.device == "cpu" else 3
    for seed in range(count * part, count * (part + 1)):
        rng = np.random.default_rng([seed, *backend.kernel.encode()])
        arguments, plain = draw_quantized_call(rng, backend.device)
        try:
            assert_product(backend.gemm(**arguments), **plain)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {backend.explain(**arguments)}") from error


def test_fast_random_products_stay_within_their_bound(cpu):
    shortcuts = 0
    for seed in range(300):
        arguments, _ = draw_quantized_call(np.random.default_rng([seed, 1]), "cpu")
        shortcuts += "q8x" in cpu.explain(**arguments, precision="fast").kernel
        got, full = (cpu.gemm(**arguments, precision=p).astype("c16") for p in ("fast", "full"))
        assert np.linalg.norm(got - full) <= 0.02 * np.linalg.norm(full), seed
    assert (shortcuts > 0) == (cpu.kernel not in ("generic", "neon"))


@pytest.mark.parametrize("picks", sweep([range(1)], [range(1, 5)]))
def test_fast_random_products_on_vulkans_coopmat(picks):
    calls = (draw_quantized_call(np.random.default_rng([n, 1]), "vulkan") for n in range(1000))
    on_matrix_units = (
        arguments
        for arguments, _ in calls
        if "coopmat" in tg.explain(**arguments, device="vulkan", precision="fast").kernel
    )
    picked = list(itertools.islice(on_matrix_units, picks.start, picks.stop))
    assert len(picked) == len(picks)
    for arguments in picked:
        got, full = (
            np.asarray(tg.gemm(**arguments, device="vulkan", precision=p)).astype("f8")
            for p in ("fast", "full")
        )
        assert np.linalg.norm(got - full) <= 0.005 * np.linalg.norm(full)


def test_fast_rounds_activations_exactly_as_quantize_does(cpu):
    rng = np.random.default_rng(0)
    x, q = random_array(rng, (150, 2080)), tg.quantize(random_array(rng, (203, 2080)))
    rounds = "q8x" in cpu.explain(x, q.T, precision="fast").kernel
    assert rounds == cpu.kernel.startswith("a")
    rounded = tg.quantize(x, "f4").dequantize() if rounds else x
    assert relative_error(cpu.gemm(x, q.T, precision="fast"), rounded, q.dequantize().T) < 2e-6
    x[3, 5], x[7, 100] = np.nan, np.inf
    spoiled = ~np.isfinite(cpu.gemm(x, q.T, precision="fast"))
    assert_array_equal(
        spoiled, np.broadcast_to(np.isin(range(150), [3, 7])[:, None], spoiled.shape)
    )


def test_weights_are_not_rounded_to_float16(device):
    rng = np.random.default_rng(0)
    q = tg.quantize(random_array(rng, (70, 256)))
    for rows in (1, 70):
        x = random_array(rng, (rows, 256), "f2")
        assert (
            relative_error(tg.gemm(x, q.T, dtype="f4", device=device), x, q.dequantize().T) < 2e-6
        )


@pytest.mark.parametrize(
    ("rows", "trans_b"), [(1, True), (4, True), (1, False), (9, False), (100, True)]
)
def test_large_weights_give_the_same_bits_on_any_threads(cpu, rows, trans_b):
    rng = np.random.default_rng(0)
    x, q = random_array(rng, (rows, 2080)), tg.quantize(random_array(rng, (2080, 2080)))
    for precision in ("fast", "full"):
        results = []
        for threads in (1, 7):
            tg.set_num_threads(threads)
            results.append(cpu.gemm(x, q, trans_b=trans_b, precision=precision))
        assert_array_equal(*results)
    assert_product(results[0], x, q.dequantize(), trans_b=trans_b)


@pytest.mark.parametrize(
    "rows",
    [3, -1, np.s_[1:7:2], np.s_[5:2], [4, -1, 4], [[0, 1], [2, 3]], [], np.arange(9) % 2 == 0],
    ids=str,
)
def test_rows(device, rows):
    q = tg.quantize(random_array(np.random.default_rng(0), (9, 64)))
    taken = tg.to_device(q, device)[rows]
    assert taken.device.startswith(device)
    assert_array_equal(np.asarray(taken.dequantize()), q.dequantize()[rows], strict=True)
    assert_array_equal(tg.to_device(taken, "cpu").dequantize(), q.dequantize()[rows])


def test_operators_and_refusals(device):
    rng = np.random.default_rng(0)
    x, q = random_array(rng, (3, 64)), tg.to_device(tg.quantize(random_array(rng, (5, 64))), device)
    w = np.asarray(q.dequantize())
    assert_product(x @ q.T, x, w.T)
    assert_product(q @ x[0], w, x[0])
    assert_product(q @ np.ones(64, "i1"), w, np.ones(64, "i1"))
    assert isinstance(x @ q.T, tg.DeviceArray) == (device != "cpu")
    for bad_rows in ([5], [0.5], (0, 1), [True]):
        with pytest.raises(IndexError):
            q[bad_rows]
    with pytest.raises(IndexError, match="blocks whole"):
        q.T[:32]
    assert_array_equal([np.asarray(row.dequantize()) for row in reversed(q)], w[::-1])
    for iterate, weights in ((list, q.T), (reversed, q.T), (list, q[0])):
        with pytest.raises(TypeError, match="dequantize"):
            iterate(weights)
    with pytest.raises(TypeError, match="both quantised"):
        q @ q.T
    with pytest.raises(TypeError, match="dequantize"):
        tg.gemm(np.ones((5, 1), "f4"), x[:1], c=q)
