"""Faults that show only when one call, dispatch or array follows or lies over another."""

import numpy as np
import pytest
from backends import resident
from numpy.testing import assert_array_equal
from reference import assert_product, random_array

import tilegemm as tg


@pytest.fixture
def place(device):
    return np.asarray if device == "cpu" else resident


def test_each_scalar_may_change_alone(device):
    one = np.ones((1, 1), "f4")
    for alpha, beta in ((2, 3), (2, 5), (7, 5)):
        assert tg.gemm(one, one, c=one, alpha=alpha, beta=beta, device=device) == alpha + beta


def test_a_gate_may_change_its_layout_alone(device):
    eye, gate = np.eye(3, dtype="f4"), np.float32([1, 2, 3])
    for turned in (gate, gate[:, None], gate):
        got = tg.gemm(eye + 1, eye, alpha=2, gate=turned, device=device)
        assert_array_equal(got, 2 * (eye + 1) * turned)


@pytest.mark.parametrize("name", ["beta", "gate"])
def test_a_real_factor_keeps_a_complex_infinity(device, name):
    zero, c = np.zeros((1, 1), "c8"), np.complex64([[complex(np.inf, 1)]])
    assert tg.gemm(zero, zero, c=c, **{name: 2}, device=device) == complex(np.inf, 2)


def test_vulkan_dispatches_over_one_upload_add_up(pretend):
    pretend(compute_units=1)
    rng = np.random.default_rng(0)
    a, b = random_array(rng, (200, 9000)), random_array(rng, (9000, 200))
    plan = tg.explain(a, b, device="vulkan")
    assert plan.block[2] < 9000
    assert_product(tg.gemm(a, b, device="vulkan"), a, b)


def test_an_input_that_runs_backwards_into_out():
    original = random_array(np.random.default_rng(0), (600, 300))
    memory, b = original.copy(), original[:300].T.copy()
    backwards = np.s_[450:150:-1]
    tg.gemm(memory[backwards], b, out=memory[:300])
    assert_product(memory[:300], original[backwards], b)


def test_a_c_of_another_type_on_the_memory_of_out():
    """Their addresses and strides agree, but each element of `c` also covers the next of `out`."""
    memory = np.zeros(200 * 200 + 1, "i4")
    out = memory[:-1].reshape(200, 200).T
    c = np.ndarray(out.shape, "i8", memory, 0, out.strides)
    ones = np.ones((200, 1), "i4")
    assert "out: filled from a temporary" in tg.explain(ones, ones.T, c=c, out=out).copies


def test_a_gate_or_alpha_that_is_out(device, place):
    a, b, old = random_array(np.random.default_rng(0), (3, 70, 70))
    for name in ("alpha", "gate"):
        out = place(old.copy())
        assert_product(tg.gemm(a, b, **{name: out}, out=out), a, b, **{name: old})
