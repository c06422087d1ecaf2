"""Random calls against the reference, on every kernel."""

import numpy as np
import pytest
from backends import matrix_unit_types, resident
from random_calls import draw_call
from reference import TYPES, assert_product
from sweeps import sweep

import tilegemm as tg


def check_random_call(backend, seed, types=TYPES):
    rng = np.random.default_rng([seed, *backend.kernel.encode()])
    a, b, options, out = draw_call(rng, types)
    arguments = {"a": a, "b": b, "out": out, **options}
    arrays = {name: x for name, x in arguments.items() if isinstance(x, np.ndarray)}
    before = {name: x.tobytes() for name, x in arrays.items() if name != "out"}
    if backend.kernel == "coopmat" and options.get("dtype") == "f8":
        return  # Matrix units have no float64 sums.
    if backend.device != "cpu":
        arguments |= {name: resident(x) for name, x in arrays.items() if rng.random() < 0.6}
        arguments |= {"b": arguments["a"]} if a is b else {}
    try:
        got = backend.gemm(**arguments)
        assert_product(got, a, b, **options)
    except Exception as error:
        layouts = {name: (x.dtype, x.shape, x.strides) for name, x in arrays.items()}
        plain = {name: x for name, x in options.items() if name not in arrays}
        raise AssertionError(f"seed {seed}: {layouts} {plain}") from error

    if out is not None:
        assert got is arguments["out"]
    else:
        on_gpu = any(isinstance(arguments[name], tg.DeviceArray) for name in "ab")
        assert isinstance(got, tg.DeviceArray) == on_gpu
        assert on_gpu or got.flags.c_contiguous
    assert all(arrays[name].tobytes() == content for name, content in before.items())


@pytest.mark.parametrize("part", sweep([0], [1, 2, 3]))
def test_random_calls_on_the_cpu(cpu, part):
    for seed in range(400 * part, 400 * (part + 1)):
        check_random_call(cpu, seed)


@pytest.mark.parametrize("part", sweep([0], [1, 2, 3]))
def test_random_calls_on_the_gpu(gpu, part):
    # Nearly every call compiles a shader, which takes a software device most of a second.
    count = 4 if tg.devices()[1].kind == "software" else 26
    for seed in range(count * part, count * (part + 1)):
        units = matrix_unit_types()
        types = [units[seed % len(units)]] if gpu.kernel == "coopmat" else TYPES
        check_random_call(gpu, seed, types)
