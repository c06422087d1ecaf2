"""Products with quantised weights, in every format and on every kernel."""

import itertools

import numpy as np
import pytest
from blocks import FORMATS, WRITTEN_FORMATS, random_weights
from numpy.testing import assert_array_equal
from random_calls import disguise, pick
from reference import ACTIVATIONS, BFLOAT16, assert_product, random_array, relative_error
from sweeps import sweep

import tilegemm as tg


def as_fast_sees(backend, x, q):
    """The operands after any shortcut's rounding, and how far a sum may then be off."""
    kernel = backend.explain(x, q.T, precision="fast").kernel
    if "q8x" in kernel:
        return tg.quantize(x, "f4").dequantize(), 2e-6
    return x, 4e-3 if "rounded_bf16" in kernel else 2e-6


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_with_any_number_of_rows(cpu, format):
    rng = np.random.default_rng(0)
    q, w = random_weights(rng, format, (75, 3 if format[-1] in "KS" else 19))
    for rows in (1, 2, 3, 5, 6, 11, 17, 101):
        x = random_array(rng, (rows, w.shape[1]))
        first = rows % 3 * 7
        assert_product(cpu.gemm(x, q[first:].T), x, w[first:].T)
        rounded, limit = as_fast_sees(cpu, x, q[first:])
        fast = cpu.gemm(x, q[first:].T, precision="fast")
        assert relative_error(fast, rounded, w[first:].T) < limit


@pytest.mark.parametrize("format", FORMATS)
def test_one_fast_row_by_long_rows_of_weights(cpu, format):
    """With AVX-512, these are read two groups at a time, and short ones a group at a time."""
    rng = np.random.default_rng(0)
    q, w = random_weights(rng, format, (40, 28 if format[-1] in "KS" else 224))
    x = random_array(rng, (1, w.shape[1]))
    rounded, limit = as_fast_sees(cpu, x, q)
    assert relative_error(cpu.gemm(x, q.T, precision="fast"), rounded, w.T) < limit


@pytest.mark.parametrize("format", FORMATS)
def test_each_weight_is_exact_with_extreme_scales(cpu, format):
    q, w = random_weights(np.random.default_rng(0), format, (20, 2), extreme=True)
    identity = np.eye(w.shape[1], dtype="f4")
    assert_array_equal(cpu.gemm(identity, q.T), w.T)
    assert_array_equal(np.stack([cpu.gemm(row, q.T) for row in identity]), w.T)


@pytest.mark.parametrize("format", FORMATS)
def test_the_largest_integer_sums_do_not_wrap(cpu, format):
    q, _ = random_weights(np.random.default_rng(0), format, (16, 1))
    # Every code at each of its ends, by activations at each of theirs.
    for byte in (0x00, 0x77, 0x80, 0xFF):
        words = q._words.copy()
        words[:, -q._words.shape[1] * 3 // 4 :] = byte * 0x01010101
        ends = q._with_rows(words, q.shape)
        for rows in (1, 2):
            x = np.float32([[1], [-1]])[:rows] * np.ones(q.shape[1], "f4")
            fast, full = (cpu.gemm(x, ends.T, precision=p) for p in ("fast", "full"))
            assert abs(fast - full).max() <= 1e-5 * abs(ends.dequantize()).sum(1).max()


@pytest.mark.parametrize("format", ["Q4_0", "Q4_K", "Q8_0", "MXFP4"])
def test_a_huge_or_infinite_activation_spoils_only_what_it_should(cpu, format):
    q, w = random_weights(np.random.default_rng(0), format, (300, 1))
    for value in (1e37, np.inf, np.nan):
        x = np.ones((1, w.shape[1]), "f4")
        x[0, 5] = value
        with np.errstate(all="ignore"):
            expected = (x.astype("f8") * w).sum(1)
        np.testing.assert_allclose(cpu.gemm(x, q.T)[0], expected, rtol=1e-6, atol=1e-4)


@pytest.mark.parametrize("format", sweep(["Q4_K", "Q8_0"], sorted(set(FORMATS) - {"Q4_K", "Q8_0"})))
def test_every_format_with_few_rows_on_vulkan(format):
    rng = np.random.default_rng(0)
    q, w = random_weights(rng, format, (41, 3 if format[-1] in "KS" else 19))
    resident = tg.to_device(q)
    for rows, dtype in ((1, "f2"), (3, "f4")):
        x = random_array(rng, (rows, w.shape[1]), dtype)
        assert tg.explain(x, resident.T).kernel.startswith("weights")
        assert relative_error(np.asarray(tg.gemm(x, resident.T, dtype="f4")), x, w.T) < 2e-6


@pytest.mark.parametrize(("rows", "dtype"), sweep([(1, "f2")], [(24, "f2"), (24, "f4")]))
def test_a_huge_or_infinite_activation_on_vulkan(rows, dtype):
    q, w = random_weights(np.random.default_rng(0), "Q4_K", (41, 3))
    for value in (np.finfo(dtype).max / 8, np.inf, np.nan):
        x = np.ones((rows, w.shape[1]), dtype)
        x[0, 300] = value
        with np.errstate(all="ignore"):
            expected = (x.astype("f8")[:, None] * w).sum(2)
        got = np.asarray(tg.gemm(x, tg.to_device(q).T, dtype="f4"))
        np.testing.assert_allclose(got, expected, rtol=1e-5, atol=2e-3)


@pytest.mark.parametrize("format", sweep(["Q4_1"], ["Q6_K", "IQ4_NL"]))
def test_each_weight_is_exact_with_extreme_scales_on_vulkan(format):
    q, w = random_weights(np.random.default_rng(0), format, (23, 2), extreme=True)
    rows = np.eye(w.shape[1], dtype="f4")[3::9]
    assert_array_equal(tg.gemm(rows, q[1:].T, device="vulkan"), w[1:, 3::9].T)


@pytest.mark.parametrize(("rows", "blocks"), sweep([(70_000, 1)], [(2, 2100)]))
def test_more_weights_than_one_vulkan_dispatch_can_number(rows, blocks):
    q, w = random_weights(np.random.default_rng(0), "Q4_0", (rows, blocks))
    q, x = tg.to_device(q), random_array(np.random.default_rng(0), (1, w.shape[1]))
    assert_product(x @ q.T, x, w.T)
    assert_array_equal(np.asarray(q.dequantize()), w)


@pytest.mark.sampled_on_gpu("coopmat")
def test_the_byte_minus_128_is_read_as_it_is(backend):
    block = np.frombuffer(np.float16(0.5).tobytes() + b"\x80" * 32, "u1")
    q = tg.QuantizedMatrix.from_blocks(np.tile(block, (40, 1)), "Q8_0")
    for rows in (1, 40):
        for precision in ["fast"] + ["full"] * (backend.kernel != "coopmat"):
            got = backend.gemm(np.full((rows, 32), 127, "f2"), q.T, dtype="f4", precision=precision)
            assert_array_equal(got, np.full((rows, 40), -64 * 32 * 127))


def draw_weights(rng, shape):
    """The last axis of `shape` counts steps of 32."""
    *rows, steps = shape
    if rng.random() < 0.5:
        format = pick(rng, FORMATS)
        return random_weights(rng, format, (*rows, -(-steps // (8 if format[-1] in "KS" else 1))))[
            0
        ]
    w = random_array(rng, (*rows, 32 * steps - pick(rng, [0, 0, 3, 31])))
    format = pick(rng, WRITTEN_FORMATS)
    return tg.quantize(w, pick(rng, ["f2", "f4"]) if format == "Q8_0" else "f2", format=format)


def draw_quantized_call(rng, device):
    """Gives the arguments, and the same with the weights as floats."""
    sizes = [1, 2, 3, 5, 8, 17, 33, 130]
    steps, lines, other = pick(rng, [1, 2, 3, 9, 35, 150]), pick(rng, sizes), pick(rng, sizes)
    stack = pick(rng, [(), (), (), (2,)])
    q = draw_weights(rng, (*stack, 2 * lines + 1, steps))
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
@pytest.mark.sampled_on_gpu("register")
def test_random_products_equal_those_of_the_dequantized_weights(backend, part):
    count = 130 if backend.device == "cpu" else 3
    for seed in range(count * part, count * (part + 1)):
        rng = np.random.default_rng([seed, *backend.kernel.encode()])
        arguments, plain = draw_quantized_call(rng, backend.device)
        try:
            assert_product(backend.gemm(**arguments), **plain)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {backend.explain(**arguments)}") from error


@pytest.mark.parametrize("part", sweep([0], range(1, 6)))
def test_random_products_on_vulkan_with_the_planner_s_choice(part):
    for seed in range(4 * part, 4 * part + 4):
        arguments, plain = draw_quantized_call(np.random.default_rng([seed, 2]), "vulkan")
        assert_product(tg.gemm(**arguments, device="vulkan"), **plain)


def test_fast_random_products_stay_within_their_bound(cpu):
    shortcuts = 0
    for seed in range(300):
        arguments, _ = draw_quantized_call(np.random.default_rng([seed, 1]), "cpu")
        shortcuts += cpu.explain(**arguments, precision="fast") != cpu.explain(**arguments)
        got, full = (cpu.gemm(**arguments, precision=p).astype("c16") for p in ("fast", "full"))
        assert np.linalg.norm(got - full) <= 0.03 * max(np.linalg.norm(full), 10), seed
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


def test_fast_makes_a_row_that_is_not_finite_spoil_its_own_results(cpu):
    rng = np.random.default_rng(0)
    x, q = random_array(rng, (150, 2080)), tg.quantize(random_array(rng, (203, 2080)))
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
    x, q = random_array(rng, (rows, 2080)), tg.quantize(random_array(rng, (2087, 2080)))[7:]
    for precision in ("fast", "full"):
        results = []
        for threads in (1, 7):
            tg.set_num_threads(threads)
            results.append(cpu.gemm(x, q, trans_b=trans_b, precision=precision))
        assert_array_equal(*results)
    assert_product(results[0], x, q.dequantize(), trans_b=trans_b)
