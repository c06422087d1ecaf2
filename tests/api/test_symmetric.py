"""Products of a matrix with its own transpose, of which one triangle is computed."""

import itertools

import numpy as np
import pytest
from backends import resident
from numpy.testing import assert_array_equal
from reference import BFLOAT16, assert_product, random_array
from sweeps import sweep

import tilegemm as tg


def check_gram(gemm, x, placed=None, **options):
    placed = x if placed is None else placed
    got = np.asarray(gemm(placed, placed, trans_a=True, **options))
    options.pop("out", None)
    assert_product(got, x, x, trans_a=True, **options)
    is_hermitian = options.get("conj_a", False) != options.get("conj_b", False)
    assert_array_equal(got, got.swapaxes(-1, -2).conj() if is_hermitian else got.swapaxes(-1, -2))
    return got


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16", BFLOAT16, "i1"], ids=str)
@pytest.mark.parametrize("shape", [(40, 33), (1100, 100), (600, 530), (3, 50, 70), (9, 5)], ids=str)
def test_on_the_cpu(cpu, dtype, shape):
    x = random_array(np.random.default_rng(0), shape, dtype)
    if dtype == "i1" and shape == (600, 530):
        x = x[:40]  # The reference is slow for integers.
    for order in "CF":
        x = x.copy(order)
        assert cpu.explain(x, x, trans_a=True).mirrored == (shape != (9, 5))
        check_gram(cpu.gemm, x, conj_a=order == "C")


@pytest.mark.parametrize("cols", [7, 150])
def test_every_conjugation_and_layout_of_out(cpu, cols):
    x = random_array(np.random.default_rng(0), (700, cols), "c8")
    for conj_a, conj_b, order in itertools.product((False, True), (False, True), "CF"):
        out = np.full((cols, cols), np.nan, ">c8" if conj_b else "c8", order)
        check_gram(cpu.gemm, x, conj_a=conj_a, conj_b=conj_b, alpha=-2, out=out)


@pytest.mark.parametrize("shape", [(3000, 200), (1500, 700)], ids=str)
def test_the_bits_do_not_depend_on_threads(shape):
    x = random_array(np.random.default_rng(0), shape)
    results = set()
    for threads in (1, 2, 7, 30):
        tg.set_num_threads(threads)
        results.add(check_gram(tg.gemm, x, activation="tanh", alpha=0.01).tobytes())
    assert len(results) == 1


def test_what_only_looks_symmetric():
    rng = np.random.default_rng(0)
    x, other = random_array(rng, (2, 2, 64, 64), "c8")
    calls = [
        (x[0].T, x[0], {"c": other[0]}),
        (x[0].T, x[0], {"bias": other[0, 0]}),
        (x[0].T, x[0], {"gate": other[0]}),
        (x[0].T, x[0], {"alpha": other[0]}),
        (x[0].T, x[0], {"alpha": 1j, "conj_a": True}),
        (x[0], x[0], {}),
        (x[0].T, x, {}),
        (x[0].T[:40], x[0], {}),
        (x[0].real.T, x[0], {}),
    ]
    for a, b, options in calls:
        assert not tg.explain(a, b, **options).mirrored
        assert_product(tg.gemm(a, b, **options), a, b, **options)


def test_a_subnormal_bfloat16_is_found_in_any_column(cpu):
    for col in (0, 350, 699):
        x = np.zeros((64, 700), BFLOAT16)
        x[5, col], x[5, 100] = 2.0**-130, 2.0**60
        assert cpu.gemm(x.T, x)[col, 100] == 2.0**-70


@pytest.mark.parametrize(
    ("dtype", "shape", "limits", "is_resident", "order"),
    sweep(
        [("c8", (2, 9, 21), {}, True, "F"), ("c8", (20, 150), {"buffer_range": 2**16}, True, "C")],
        [
            ("c16", (70, 150), {"buffer_range": 2**16}, True, "F"),
            ("c8", (70, 150), {"buffer_range": 2**16}, False, "C"),
            ("f2", (4200, 1100), {}, False, "C"),
            ("f4", (800, 1100), {"buffer_range": 2**22}, True, "C"),
        ],
    ),
    ids=str,
)
def test_on_vulkan(pretend, dtype, shape, limits, is_resident, order):
    x = random_array(np.random.default_rng(0), shape, dtype)
    place = resident if is_resident else np.asarray
    placed, out = place(x), place(np.zeros((*shape[:-2], shape[-1], shape[-1]), dtype, order))
    pretend(compute_units=1, **limits)
    assert tg.explain(placed, placed, trans_a=True, device="vulkan").mirrored

    def gemm(*operands, **options):
        return tg.gemm(*operands, **options, device="vulkan")

    check_gram(gemm, x, placed, conj_a=True, out=out)
