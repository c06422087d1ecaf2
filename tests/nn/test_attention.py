import layers
import numpy as np
import pytest
from layers import LAYOUTS, call, draw, place
from processes import run_python
from reference import BFLOAT16
from sweeps import sweep

import tilegemm as tg
from tilegemm import nn


def check(device, q, k, v, **options):
    got = call(device, nn.attention, q, k, v, **options)
    expected, magnitudes = layers.attention(q, k, v, **options)
    assert (got.shape, got.dtype) == (expected.shape, q.dtype)
    # Matrix units round the weights too.
    roundings = 1 if device == "cpu" else 2
    limit = (4e-6 + roundings * layers.rounding(q.dtype)) * magnitudes + 1e-7
    np.testing.assert_array_less(abs(got.astype(float) - expected), limit)
    return got


def operands(rng, heads, groups, queries, keys, size, value_size=None, dtype="f4"):
    shapes = (heads, queries, size), (groups, keys, size), (groups, keys, value_size or size)
    return [draw(rng, shape, dtype) for shape in shapes]


def random_call(rng, largest):
    def side(most):
        return int(most ** rng.random())

    groups, sharers, size = side(4), side(6), side(largest)
    queries, keys = side(largest), side(8 * largest)
    value_size = size if rng.random() < 0.7 else side(largest)
    batch = tuple(side(4) for _ in range(rng.integers(3)))
    types = [rng.choice(["f4", "f2", BFLOAT16])] * 3
    if rng.random() < 0.25:
        types = rng.choice(["f4", "f2", BFLOAT16], 3)
    shapes = [
        (*batch, groups * sharers, queries, size),
        (*batch[rng.integers(2) :], groups, keys, size),
        (*batch, groups, keys, value_size),
    ]
    arrays = [draw(rng, s, t, rng.choice(LAYOUTS)) for s, t in zip(shapes, types, strict=True)]
    options = {"causal": bool(rng.random() < 0.5)}
    if rng.random() < 0.5:
        full = (*shapes[0][:-1], keys)[rng.integers(3) :]
        shape = tuple(length if rng.random() < 0.7 else 1 for length in full)
        mask = draw(rng, shape, rng.choice(["f4", "f2", "f8"]), rng.choice(LAYOUTS))
        mask[mask < rng.choice([-1, 1])] = -np.inf
        options["mask"] = mask if rng.random() < 0.5 else mask > -np.inf
    if rng.random() < 0.3:
        options["scale"] = rng.uniform(-1, 1) / size**0.5
    return arrays, options


@pytest.mark.parametrize("seed", sweep([0], [1, 2]))
def test_random_calls(layers_device, seed):
    rng = np.random.default_rng(seed)
    for _ in range(80 if layers_device == "cpu" else 4):
        arrays, options = random_call(rng, 130 if layers_device == "cpu" else 70)
        check(layers_device, *arrays, **options)


@pytest.mark.parametrize(
    ("size", "queries", "dtype"),
    sweep(
        [(1, 30, "f2"), (256, 1, "f4")],
        [(1, 1, "f4"), (255, 40, "f4"), (256, 40, "f2"), (48, 40, "f2"), (80, 1, "f2")],
        only_on_gpu=True,
    ),
)
def test_sizes_of_heads(layers_device, size, queries, dtype):
    arrays = operands(np.random.default_rng(0), 2, 1, queries, 70, size, dtype=dtype)
    check(layers_device, *arrays, causal=True)


@pytest.mark.parametrize("dtype", sweep(["f4", "f2"], [BFLOAT16], only_on_gpu=True))
@pytest.mark.parametrize("queries", [1, 25])
def test_a_long_cache(layers_device, queries, dtype):
    """Scores that keep rising make every block and slice rescale those before it."""
    q, k, v = operands(np.random.default_rng(0), 4, 2, queries, 5003, 16, dtype=dtype)
    q[..., 0], k[..., 0] = 1, np.linspace(0, 24, 5003)
    check(layers_device, q, k, v, causal=True)


@pytest.mark.parametrize("dtype", ["f4", "f2"])
@pytest.mark.parametrize(("queries", "keys"), [(3, 900), (40, 210)])
def test_what_is_hidden_changes_no_bit(layers_device, queries, keys, dtype):
    q, k, v = operands(np.random.default_rng(0), 2, 1, queries, keys, 16, dtype=dtype)
    mask = np.arange(keys) % 50 > 3
    clean = check(layers_device, q, k, v, causal=True, mask=mask)
    k[:, ~mask], v[:, ~mask] = np.nan, np.nan
    # The last query alone sees the last key, and the one before it is seen by two.
    v[:, -1, 3], v[:, -2, 5], v[:, -2, 6] = np.nan, np.inf, -np.inf
    clean[:, -1, 3], clean[:, -2:, 5], clean[:, -2:, 6] = np.nan, np.inf, -np.inf
    got = call(layers_device, nn.attention, q, k, v, causal=True, mask=mask)
    np.testing.assert_array_equal(got, clean)


def test_a_row_does_not_depend_on_its_neighbours(layers_device):
    q, k, v = operands(np.random.default_rng(0), 1, 1, 40, 300, 16, dtype="f2")
    calm = check(layers_device, q, k, v)
    q[:, ::2] *= 4
    np.testing.assert_array_equal(check(layers_device, q, k, v)[:, 1::2], calm[:, 1::2])


def test_vulkan_matrix_units_whose_lanes_are_unknown(pretend):
    """Subgroups may be of another size than the probed one, so weights take the detour."""
    arrays = operands(np.random.default_rng(0), 2, 1, 40, 210, 16, dtype="f2")
    pretend(max_subgroup_size=2 * tg._tilegemm.describe_gpus()[0]["max_subgroup_size"])
    check("vulkan", *arrays, causal=True)


@pytest.mark.parametrize("dtype", ["f4", "f2"])
@pytest.mark.parametrize("queries", [3, 40])
def test_a_nan_that_is_seen_spoils_only_its_rows(layers_device, queries, dtype):
    q, k, v = operands(np.random.default_rng(0), 2, 1, queries, 700, 16, dtype=dtype)
    q[0, 0, 0] = k[0, -1, 0] = np.nan
    expected = np.zeros(q.shape, bool)
    expected[0, 0] = expected[:, -1] = True
    got = call(layers_device, nn.attention, q, k, v, causal=True)
    np.testing.assert_array_equal(np.isnan(got), expected)


@pytest.mark.parametrize(("queries", "keys"), [(5, 2), (140, 3), (2, 0), (0, 2)])
def test_queries_that_see_nothing_give_zeros(layers_device, queries, keys):
    q, k, v = operands(np.random.default_rng(0), 2, 1, queries, keys, 16)
    got = check(layers_device, q, k, v, causal=True)
    assert not got[:, : max(queries - keys, 0)].any()


@pytest.mark.parametrize("dtype", ["f4", "f2"])
@pytest.mark.parametrize("queries", [3, 40])
def test_huge_scores_and_masks(layers_device, queries, dtype):
    q, k, v = operands(np.random.default_rng(0), 2, 1, queries, 700, 16, dtype=dtype)
    best = (q.astype(float) @ k.swapaxes(1, 2)).argmax(-1)
    got = call(layers_device, nn.attention, q, k, v, scale=1e30)
    np.testing.assert_array_equal(got, v[0, best])
    mask = np.where(np.arange(700) < 650, np.finfo("f4").min, 0).astype("f4")
    check(layers_device, q, k, v, mask=mask)


def test_matrices_are_one_head(device):
    q, k, v = (x[0] for x in operands(np.random.default_rng(0), 1, 1, 5, 9, 16))
    check(device, q, k, v)


@pytest.mark.parametrize("overlapped", [0, 1, 2])
def test_out_may_be_any_input(device, overlapped):
    arrays = operands(np.random.default_rng(0), 2, 2, 300, 300, 16)
    expected = call(device, nn.attention, *arrays)
    arrays = [place(device, x) for x in arrays]
    assert nn.attention(*arrays, out=arrays[overlapped]) is arrays[overlapped]
    np.testing.assert_array_equal(np.asarray(arrays[overlapped]), expected)


def test_out_may_have_another_type_and_layout(device):
    rng = np.random.default_rng(0)
    arrays = operands(rng, 3, 1, 20, 30, 16, dtype="f2")
    out = draw(rng, (3, 20, 16), "f4", "heads inside")
    got = call(device, nn.attention, *arrays, out=out)
    np.testing.assert_allclose(got, layers.attention(*arrays)[0], atol=2e-6)


def test_host_arrays_join_those_on_vulkan():
    q, k, v = operands(np.random.default_rng(0), 2, 1, 5, 9, 16)
    mask = np.broadcast_to(np.arange(9) > 2, (2, 5, 9))
    expected = layers.attention(q, k, v, mask=mask)[0]
    on_gpu = nn.attention(q.astype(">f4"), tg.to_device(k), v, mask=mask)
    np.testing.assert_allclose(np.asarray(on_gpu), expected, atol=2e-6)
    out = np.empty_like(q)
    nn.attention(q, tg.to_device(k), v, mask=mask, out=out)
    np.testing.assert_array_equal(out, np.asarray(on_gpu))


@pytest.mark.parametrize(
    "limits",
    sweep(
        [{"buffer_range": 6000}],
        [
            {"max_workgroups_yz": 3, "compute_units": 100},
            {"shared_bytes": 16384, "max_threads": 128},
        ],
    ),
)
def test_a_vulkan_device_with_small_limits(pretend, limits):
    rng = np.random.default_rng(0)
    size = 256 if "shared_bytes" in limits else 16
    q, k, v = (
        draw(rng, (2, heads, length, size), "f4", "heads inside")
        for heads, length in ((6, 21), (2, 300), (2, 300))
    )
    mask = rng.random((6, 21, 300)) < 0.8
    arrays = [place("vulkan", x) for x in (q, k, v, mask)]
    pretend(**limits)
    got = nn.attention(*arrays[:3], mask=arrays[3], causal=True)
    expected = layers.attention(q, k, v, mask=mask, causal=True)[0]
    np.testing.assert_allclose(np.asarray(got), expected, atol=3e-6)


@pytest.mark.parametrize(("queries", "keys"), [(1, 3000), (30, 3000), (500, 500)])
def test_threads_change_no_bit(cpu, queries, keys):
    arrays = operands(np.random.default_rng(0), 6, 2, queries, keys, 40)
    results = set()
    for threads in (1, 2, 7, 40):
        tg.set_num_threads(threads)
        results.add(nn.attention(*arrays, causal=True).tobytes())
    assert len(results) == 1


@pytest.mark.linux
def test_the_scores_are_never_stored():
    printed = run_python("""
        import resource
        x = np.ones((1, 16384, 8), "f4")
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        tg.set_num_threads(2)
        tg.nn.attention(x, x, x)
        print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) // 1024)
    """)
    assert int(printed) < 16  # They would take 1024 MiB.


@pytest.mark.linux
def test_ctrl_c_stops_it():
    printed = run_python("""
        import signal
        x = np.broadcast_to(np.ones(64, "f4"), (1, 10**9, 64))
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            tg.nn.attention(x[:, :500], x, x)
        except KeyboardInterrupt:
            print("stopped")
    """)
    assert printed == "stopped"


def ones(*shape, dtype="f4"):
    return np.ones(shape, dtype)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"q": ones(8)}, ValueError, r"two axes: q has shape \(8,\), k \(2, 5, 8\) and v"),
        ({"k": ones(2, 5, 7)}, ValueError, "last axes of q and k differ"),
        ({"v": ones(2, 6, 8)}, ValueError, "numbers of keys and values differ"),
        ({"v": ones(1, 5, 8)}, ValueError, "differ in their numbers of heads"),
        ({"q": ones(3, 3, 8)}, ValueError, "must divide those of q"),
        ({"q": ones(2, 4, 3, 8), "v": ones(3, 2, 5, 8)}, ValueError, "do not broadcast"),
        ({"v": ones(2, 5, 5000)}, ValueError, "from 1 to 4096"),
        ({"q": ones(4, 3, 0), "k": ones(2, 5, 0)}, ValueError, "from 1 to 4096"),
        ({"mask": ones(5, 3)}, ValueError, r"mask has shape \(5, 3\) .* \(4, 3, 5\)"),
        ({"mask": ones(5, dtype="i8")}, TypeError, "mask has the type int64 but must be bool"),
        ({"q": ones(4, 3, 8, dtype="f8")}, TypeError, "q has the type float64 but must be float32"),
        ({"v": ones(2, 5, 8, dtype="i1")}, TypeError, "v has the type int8"),
        ({"k": tg.quantize(ones(2, 5, 8))}, TypeError, "dequantize"),
        ({"q": np.ma.ones((4, 3, 8), "f4")}, TypeError, "masked array"),
        ({"causal": "no"}, TypeError, "causal must be True or False"),
        ({"scale": np.nan}, ValueError, "scale must be a finite"),
        ({"scale": 1j}, TypeError, "scale must be a real number"),
        ({"out": ones(4, 1, 8)}, ValueError, r"out has shape .* \(4, 3, 8\)"),
        ({"out": ones(4, 3, 8, dtype="f8")}, TypeError, "out has the type float64"),
        ({"out": np.broadcast_to(ones(8), (4, 3, 8))}, ValueError, "read-only"),
        ({"out": np.ndarray((4, 3, 8), "f4", ones(8), 0, (0, 0, 4))}, ValueError, "overlaps"),
    ],
)
def test_errors(changes, error, message):
    with pytest.raises(error, match=message):
        nn.attention(**{"q": ones(4, 3, 8), "k": ones(2, 5, 8), "v": ones(2, 5, 8)} | changes)


def test_a_larger_head_works_on_the_cpu_and_is_refused_on_vulkan():
    arrays = operands(np.random.default_rng(0), 1, 1, 30, 5, 4096, 257)
    check("cpu", *arrays)
    with pytest.raises(ValueError, match="from 1 to 256 on a GPU"):
        call("vulkan", nn.attention, *arrays)
