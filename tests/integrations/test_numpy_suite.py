"""NumPy's own tests of matmul, from the installed package, with gemm in its place.

They are told of the manual's "Differences from NumPy", and of nothing else.
"""

import itertools

import numpy as np
import pytest

import tilegemm as tg

pytestmark = pytest.mark.interop

NEED_OBJECTS = {"test_matmul_object", "test_matmul_object_type_scalar", "test_matmul_empty"}
WIDENED, REFUSED = "bhBH", "gGO"
# The errors are of NumPy's types, but in our own words.
NUMPYS_WORDS = {TypeError: "Cannot cast ufunc 'matmul' output", ValueError: "non-broadcastable"}


def cases_of(method):
    marks = [mark.args for mark in getattr(method, "pytestmark", []) if mark.name == "parametrize"]
    for values in itertools.product(*(values for _, values in marks)):
        yield dict(zip((name for name, _ in marks), values, strict=True))


def test_numpys_matmul_tests(device, monkeypatch, pytestconfig):
    for marker in ("slow", "thread_unsafe", "valgrind_error", "leaks_references"):
        pytestconfig.addinivalue_line("markers", f"{marker}: NumPy's")
    from numpy._core.tests.test_multiarray import TestMatmul

    def matmul(a, b, out=None):
        try:
            return tg.gemm(a, b, out=out, device=device)
        except (TypeError, ValueError) as error:
            if not str(error).startswith("out"):
                raise
            raise type(error)(NUMPYS_WORDS[type(error)]) from error

    suite = TestMatmul()
    suite.matmul = matmul
    monkeypatch.setattr(np, "matmul", matmul)
    names = [name for name in dir(suite) if name.startswith("test_")]
    assert len(names) >= 18
    for name in names:
        left_out = REFUSED + WIDENED * (name == "test_result_types")
        suite.types = [code for code in TestMatmul.types if code not in left_out]
        method = getattr(suite, name)
        for arguments in cases_of(method):
            if name in NEED_OBJECTS:
                with pytest.raises(TypeError, match="unsupported type object"):
                    method(**arguments)
            else:
                method(**arguments)
