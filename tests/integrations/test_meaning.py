"""Arguments that mean more than their numbers: labels, units and masks are never dropped."""

import collections

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilegemm as tg

ONES = np.ones((2, 2))


def each_use_of(x):
    """Every way of passing a 2 by 2 array."""
    yield lambda: tg.gemm(x, ONES)
    yield lambda: tg.gemm(ONES, x)
    yield lambda: tg.gemm(ONES, ONES, c=x)
    yield lambda: tg.gemm(ONES, ONES, bias=x[0])
    yield lambda: tg.gemm([x[0], x[1]], ONES)
    yield lambda: tg.gemm(collections.deque([(x,)]), ONES)
    yield lambda: tg.gemm([[x[0][0], 1.0]], ONES)
    yield lambda: tg.gemm(ONES, ONES, alpha=x[0][0])
    yield lambda: tg.pack(x)
    yield lambda: tg.quantize(x)
    yield lambda: tg.to_device(x, "cpu")


def test_masks():
    for use in each_use_of(np.ma.masked_array(ONES, np.eye(2))):
        with pytest.raises(TypeError, match="masked array"):
            use()


def test_a_mask_that_appears_only_on_reading():
    class Variable:
        def __array__(self, dtype=None, copy=None):
            return np.ma.masked_array(ONES, np.eye(2))

    with pytest.raises(TypeError, match="b is a masked array"):
        tg.gemm(ONES, Variable())


def test_a_mask_cannot_be_assigned_to_a_vulkan_array():
    with pytest.raises(TypeError, match="masked array"):
        tg.zeros((1, 2))[:] = [np.ma.masked_array([1, 2], [0, 1])]


def test_any_type_with_its_own_arithmetic_or_a_unit():
    class Modular(np.ndarray):
        def __array_ufunc__(self, *arguments, **options):
            return NotImplemented

    class Measured(np.ndarray):
        units = "km"

    class Annotated(np.ndarray):
        unit = None

    for cls in (Modular, Measured):
        with pytest.raises(TypeError, match=f"a is a {cls.__name__}, whose units"):
            tg.gemm(ONES.view(cls), ONES)
        with pytest.raises(TypeError, match=f"out is a {cls.__name__}"):
            tg.gemm(ONES, ONES, out=ONES.copy().view(cls))
    assert_array_equal(tg.gemm(ONES.view(Annotated), ONES), 2 * ONES, strict=True)


def test_a_list_that_holds_itself():
    endless = []
    endless += [endless, endless]
    with pytest.raises(ValueError, match="nested more than 64 deep"):
        tg.gemm(endless, ONES)


@pytest.mark.interop
@pytest.mark.parametrize("library", ["astropy", "pint", "pint in xarray"])
def test_units(library):
    import astropy.units
    import pint
    import xarray

    lengths = ONES * astropy.units.km if library == "astropy" else pint.Quantity(ONES, "km")
    for use in each_use_of(xarray.DataArray(lengths) if "xarray" in library else lengths):
        with pytest.raises(TypeError, match="Quantity, whose units"):
            use()


@pytest.mark.interop
def test_pandas_labels():
    import pandas as pd

    frame = pd.DataFrame({"x": [1, 2], "units": [10, 20]}, index=["p", "q"])
    agreeing = pd.Series({"x": 1, "units": 2})
    assert_array_equal(tg.gemm(frame, agreeing), frame @ agreeing)
    assert_array_equal(tg.gemm(frame, agreeing[::-1].to_numpy()), [12, 24])
    assert_array_equal(tg.gemm(frame, frame, trans_a=True), frame.T @ frame)
    assert_array_equal(tg.gemm(frame, pd.Series([1, 2])), frame @ agreeing)
    with pytest.raises(ValueError, match="the labels of a"):
        tg.gemm(pd.DataFrame(ONES), pd.Series([1, 2])[::-1])
    gram = frame @ frame.T
    options = {"c": gram, "bias": gram.iloc[0], "trans_b": True}
    assert_array_equal(tg.gemm(frame, frame, **options), 2 * gram + gram.iloc[0])
    assert_array_equal(
        tg.gemm(frame, ONES, c=frame.T, trans_out=True), (frame @ ONES + frame.to_numpy()).T
    )
    for a, b, options in [
        (frame, agreeing[::-1], {}),
        (agreeing, agreeing[::-1], {}),
        (agreeing, frame, {}),
        (frame, frame.T, {"trans_b": True}),
        (frame.T, ONES, {"c": frame}),
        (frame.T, ONES, {"c": frame.T, "trans_out": True}),
        (ONES, frame, {"bias": agreeing[::-1]}),
        (frame.T, [1, 1], {"bias": agreeing[::-1]}),
        (ONES, ONES, {"c": frame, "bias": agreeing[::-1]}),
    ]:
        with pytest.raises(ValueError, match=r"the labels of .*'x', 'units'"):
            tg.gemm(a, b, **options)


@pytest.mark.interop
def test_xarray_labels():
    import xarray as xr

    def named(*dims, **coords):
        values = np.arange(2.0 ** len(dims)).reshape((2,) * len(dims))
        return xr.DataArray(values, coords, dims, attrs={"units": "a note"})

    for a, b in [
        (named("i", "k"), named("k", "j")),
        (named("t", "i", "k", k=[5, 6]), named("k", k=[5, 6])),
    ]:
        assert_array_equal(tg.gemm(a, b, c=a @ b), 2 * (a @ b))
    assert_array_equal(tg.gemm(a.T[..., 0], b, trans_a=True), a[0] @ b)
    for a, b, options, message in [
        (named("k", "i"), named("k", "j"), {}, "axis 'i' of a would be paired with axis 'k' of b"),
        (named("i", "k"), named("k", "i"), {}, "both have an axis 'i', but it is not the summed"),
        (named("t", "i", "k"), named("t", "k", "j"), {}, "both have an axis 't'"),
        (named("t", "i", "k"), named("u", "k", "j"), {}, "axis 't' of a would be paired with"),
        (named("k", k=[5, 6]), named("k", k=[6, 5]), {}, r"labels of a, Index\(\[5, 6\]"),
        (named("i", "k"), named("k", "j"), {"c": named("j", "i")}, "would be paired"),
        (named("i", "k"), ONES, {"bias": named("i")}, "'i', but it is in different places"),
    ]:
        with pytest.raises(ValueError, match=message):
            tg.gemm(a, b, **options)


@pytest.mark.interop
def test_a_lazy_xarray_stays_lazy():
    import dask
    import dask.array as da
    import xarray as xr

    never = da.from_delayed(dask.delayed(pytest.fail)("computed"), (2, 2), "f8")
    assert isinstance(tg.gemm(ONES, xr.DataArray(never)), da.Array)
    lazy = xr.DataArray(da.ones((2, 2), chunks=1), dims=("i", "k"))
    assert_array_equal(tg.gemm(lazy, ONES, c=lazy.rename(k="j")).compute(), 3 * ONES)
    with pytest.raises(ValueError, match="would be paired"):
        tg.gemm(lazy, lazy)
