"""Inputs that have broken other matrix libraries, on every kernel."""

import numpy as np
import pytest
from backends import resident
from numpy.testing import assert_array_equal
from reference import assert_product, random_array

import tilegemm as tg


@pytest.fixture(params=["host", "placed"])
def place(request, backend):
    """Leaves an array on the host, or puts it where the kernel runs."""
    return resident if request.param == "placed" and backend.device != "cpu" else np.asarray


@pytest.mark.sampled_on_gpu("register", "gemv")
def test_negative_strides(backend, place):
    x = place(np.arange(16, dtype=backend.real).reshape(4, 4))[::-2, ::-2]
    memory = place(np.full((4, 4), -1, backend.real))
    backend.gemm(x, x, out=memory[::-2, ::-2])
    expected = np.full((4, 4), -1.0)
    expected[::-2, ::-2] = [[316, 260], [140, 116]]
    assert_array_equal(np.asarray(memory), expected)


@pytest.mark.sampled_on_gpu("register", "gemv")
def test_zero_stride(backend, place):
    a = place(np.arange(6, dtype=backend.real).reshape(2, 3))
    b = place(np.broadcast_to(backend.real.type(2), (3, 1)))
    assert_array_equal(np.asarray(backend.gemm(a, b)), [[6], [24]])


@pytest.mark.sampled_on_gpu("register")
def test_out_is_an_input(backend, place):
    x = place(np.array([[1, 2], [3, 4]], backend.real))
    assert_array_equal(np.asarray(backend.gemm(x, x, out=x)), [[7, 10], [15, 22]])
    original = random_array(np.random.default_rng(0), (300, 300), backend.real)
    x = place(original.copy())
    assert_product(backend.gemm(x, x, out=x), original, original)


@pytest.mark.sampled_on_gpu("register")
@pytest.mark.parametrize("name", ["a", "b", "c", "bias"])
def test_out_partly_overlaps_an_input(backend, place, name):
    rng = np.random.default_rng(0)
    original = random_array(rng, (71, 70), backend.real)
    inputs = {key: random_array(rng, (70, 70), backend.real) for key in "abc"} | {
        "bias": original[0]
    }
    memory = place(original.copy())
    part = np.s_[5] if name == "bias" else np.s_[:70]
    backend.gemm(**inputs | {name: memory[part]}, out=memory[1:])
    assert_product(memory[1:], **inputs | {name: original[part]})


@pytest.mark.sampled_on_gpu("register")
def test_c_is_out_transposed(backend, place):
    a, b, c = random_array(np.random.default_rng(0), (3, 70, 70), backend.real)
    out = place(c.copy())
    assert_product(backend.gemm(a, b, c=out.T, out=out), a, b, c=c.T)


@pytest.mark.sampled_on_gpu("register", "gemv")
def test_c_is_out_with_many_chunks_of_k(backend, place):
    rng = np.random.default_rng(0)
    a, b, c = (
        random_array(rng, shape, backend.real) for shape in ((37, 9000), (9000, 70), (37, 70))
    )
    out = place(c.copy())
    assert "out: filled from a temporary" not in backend.explain(a, b, c=out, out=out).copies
    assert_product(backend.gemm(a, b, c=out, alpha=2, beta=3, out=out), a, b, c=c, alpha=2, beta=3)


@pytest.mark.sampled_on_gpu("register", "gemv")
def test_old_output_is_not_read(backend, place):
    c, out = (place(np.full((17, 19), np.nan, "f4")) for _ in range(2))
    backend.gemm(
        np.ones((17, 3), backend.real), np.ones((3, 19), backend.real), c=c, beta=0, out=out
    )
    assert_array_equal(np.asarray(out), np.full((17, 19), 3))


@pytest.mark.sampled_on_gpu("register")
def test_empty_k(backend, place):
    a, b = place(np.ones((2, 4, 0), "f4")), place(np.ones((2, 0, 5), "f4"))
    assert_array_equal(np.asarray(backend.gemm(a, b)), np.zeros((2, 4, 5)))
    got = backend.gemm(a, b, c=np.ones((2, 4, 5), "f4"), beta=2)
    assert_array_equal(np.asarray(got), np.full((2, 4, 5), 2))


@pytest.mark.operands("i8")
def test_integers_do_not_pass_through_floats(backend):
    assert backend.gemm([[2**53 + 1]], [[3]]).item() == 27021597764222979
    assert backend.gemm([[2**62 + 1]], [[4]]).item() == 4


@pytest.mark.sampled_on_gpu("coopmat", "gemv")
@pytest.mark.parametrize("side", [1, 40])
def test_bytes_do_not_saturate(backend, side):
    def product(x, x_type, y, y_type, k):
        a, b = np.full((side, k), x, x_type), np.full((k, side), y, y_type)
        # Matrix units take operands of only one type.
        is_mixed = backend.kernel == "coopmat" and x_type != y_type
        got = tg.gemm(a, b, device="vulkan") if is_mixed else backend.gemm(a, b)
        assert got.dtype == np.int32
        return np.unique(got).tolist()

    assert product(255, "u1", 127, "i1", 2) == [64770]
    assert product(-128, "i1", -128, "i1", 64) == [1048576]
    assert product(-128, "i1", 255, "u1", 64) == [-128 * 255 * 64]
    assert product(255, "u1", 255, "u1", 64) == [255 * 255 * 64]


@pytest.mark.sampled_on_gpu("coopmat")
def test_a_narrow_type_does_not_limit_the_result(backend):
    hundreds = np.full((20, 768), 100, "i1")
    assert_array_equal(backend.gemm(hundreds, hundreds.T), np.full((20, 20), 7680000))
    tens = np.full((20, 768), 10, "f2")
    out = np.empty((20, 20), "f4")
    assert_array_equal(backend.gemm(tens, tens.T, out=out), np.full((20, 20), 76800))


@pytest.mark.operands("f4")
def test_a_wide_accumulator_array(backend, place):
    total = place(np.array([[1e9 + 1]]))
    backend.gemm(np.float32([[1]]), np.float32([[2]]), c=total, out=total)
    assert np.asarray(total).item() == 1e9 + 3


@pytest.mark.sampled_on_gpu("coopmat", "gemv")
def test_float16_does_not_overflow_on_the_way(backend):
    assert backend.gemm(np.float16([256, 256, -256, -256]), np.full(4, 256, "f2")) == 0


@pytest.mark.sampled_on_gpu("coopmat", "gemv")
def test_bias_is_added_before_rounding_to_float16(backend):
    got = backend.gemm(np.float16([[2048, 1]]), np.float16([[1], [1]]), bias=np.float16([-2048]))
    assert got.item() == 1


@pytest.mark.sampled_on_gpu("gemv")
def test_byte_order(backend):
    swapped = np.array([[1, 2], [3, 4]], backend.real.newbyteorder())
    assert_array_equal(backend.gemm(swapped, np.array([5, 6], backend.real)), [17, 39])


@pytest.mark.sampled_on_gpu("gemv")
def test_a_long_sum_does_not_stall(backend):
    # One running float32 sum would drop the last bit of either kind of term, half-way through.
    # A whole tile for each term is slow on a software device, so tiles get the shorter sum.
    is_tiled = backend.device != "cpu" and backend.kernel != "gemv"
    count, term = (2**20, 1 + 2**-5) if is_tiled else (2**25, 1)
    a, b = np.ones((1, count), backend.real), np.full((count, 1), term, backend.real)
    assert backend.gemm(a, b, dtype="f4").item() == count * term


def test_more_workgroups_than_a_grid_holds(device):
    wide = (np.arange(4 * 8388609) % 251).astype("f4").reshape(4, -1)
    weights = np.float32([[1, 2, 3, 4]])
    expected = weights @ wide
    assert_array_equal(tg.gemm(weights, wide, device=device), expected)
    assert_array_equal(tg.gemm(wide.T, weights.T, device=device), expected.T)
    if device != "cpu":
        assert_array_equal(np.asarray(tg.gemm(weights, tg.to_device(wide, device))), expected)


@pytest.mark.sampled_on_gpu("register", "batched")
def test_a_batch_longer_than_a_grid_axis(backend):
    a, b = np.random.default_rng(0).integers(0, 30, (2, 70000, 2, 2)).astype(backend.real)
    assert_array_equal(backend.gemm(a, b), a @ b)


def test_an_operand_past_the_buffer_range(device):
    a = (np.arange(8200 * 4096) % 13).astype("f4").reshape(8200, 4096)
    b = (np.arange(4096 * 2) % 7).astype("f4").reshape(4096, 2)
    assert_array_equal(tg.gemm(a, b, device=device), a @ b)
    assert_array_equal(np.asarray(tg.gemm(tg.to_device(a, device), b)), a @ b)


@pytest.mark.sampled_on_gpu
def test_offsets_past_32_bits(device):
    rows, k = 16385, 131072
    a = np.empty((rows, k), "i1")
    a[...] = (np.arange(rows) % 127)[:, None].astype("i1")
    a[:, -1] = -3
    got = tg.gemm(a, np.ones((k, 1), "i1"), dtype="i4", device=device)
    assert_array_equal(got[:, 0], np.arange(rows) % 127 * (k - 1) - 3)
