"""Divides the cases of a sweep between the quick tests and the exhaustive ones."""

import pytest


def sweep(quick, rest, *, only_on_gpu=False):
    """The values for `pytest.mark.parametrize`."""
    mark = pytest.mark.sampled_on_gpu if only_on_gpu else pytest.mark.exhaustive
    spread = (case if isinstance(case, tuple) else (case,) for case in rest)
    return [*quick, *(pytest.param(*case, marks=mark) for case in spread)]
