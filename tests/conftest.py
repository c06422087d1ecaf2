import os
import sys

# Tests must neither read nor write the user's own profiles and cache of shaders.
os.environ["TILEGEMM_CACHE_DIR"] = os.environ["TILEGEMM_PROFILE_DIR"] = ""

import numpy as np
import pytest
from backends import CPU_BACKENDS, GPU_BACKENDS, Backend

import tilegemm as tg
from tilegemm import _tilegemm


def _using(backend):
    backend.select()
    yield backend
    _tilegemm.select_cpu_kernel(os.environ.get("TILEGEMM_CPU_KERNEL", ""))
    _tilegemm.select_gpu_kernel("")


@pytest.fixture(params=CPU_BACKENDS + GPU_BACKENDS, ids=str)
def backend(request):
    """Each CPU instruction set that the machine has, and each GPU family."""
    yield from _using(request.param)


@pytest.fixture(params=CPU_BACKENDS, ids=str)
def cpu(request):
    yield from _using(request.param)


@pytest.fixture(params=GPU_BACKENDS, ids=str)
def gpu(request):
    yield from _using(request.param)


@pytest.fixture(params=["cpu", "vulkan"])
def device(request):
    """Each back end, with the planner's own choice of kernel."""
    return request.param


@pytest.fixture(params=[*CPU_BACKENDS, Backend("vulkan", "")], ids=lambda b: str(b).rstrip("-"))
def layers_device(request):
    """Where tilegemm.nn runs: each CPU instruction set, and the GPU."""
    for backend in _using(request.param):
        yield backend.device


@pytest.fixture
def pretend():
    """Makes the planner and the pool believe that the GPU has other limits."""
    real = _tilegemm.describe_gpus()[0]
    # Matrix units are probed once, which must not happen on the pretended ones.
    tg.explain(*np.ones((2, 1, 1), "f2"), device="vulkan")
    yield lambda **limits: _tilegemm.replace_gpu_description(0, real | limits)
    _tilegemm.replace_gpu_description(0, real)


@pytest.fixture(autouse=True)
def _special_shaders_are_tested():
    """A real GPU would give most tests only its general ones."""
    _tilegemm.force_compiling("at once")


@pytest.fixture(autouse=True)
def _restore_thread_count():
    before = tg.get_num_threads()
    yield
    tg.set_num_threads(before)


@pytest.fixture(autouse=True)
def _validation_layers_stay_silent(capfd):
    yield
    printed = "".join(capfd.readouterr())
    assert "Validation" not in printed, printed[:4000]


def _kernel_takes_the_operands(item):
    """A test names their type in its `dtype` parameter or its `operands` marker."""
    parameters = getattr(getattr(item, "callspec", None), "params", {})
    forced = parameters.get("backend") or parameters.get("gpu")
    marker = item.get_closest_marker("operands")
    dtype = marker.args[0] if marker else parameters.get("dtype")
    return forced is None or dtype is None or forced.takes(dtype)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items[:] = filter(_kernel_takes_the_operands, items)
    for item in items:
        if item.get_closest_marker("linux") and sys.platform != "linux":
            item.add_marker(pytest.mark.skip("needs Linux"))
        if "vulkan" in item.nodeid.lower():
            item.add_marker(pytest.mark.vulkan)
            # A software device takes most of a second to compile each new shader.
            if not all(
                any(f"vulkan-{family}" in item.nodeid for family in sample.args)
                for sample in item.iter_markers("sampled_on_gpu")
            ):
                item.add_marker(pytest.mark.exhaustive)
