"""Other libraries' arrays go in without a needless copy, or are refused by name."""

import numpy as np
import pytest
from memory import peak_bytes
from numpy.testing import assert_array_equal
from reference import BFLOAT16, assert_product, random_array

import tilegemm as tg
from tilegemm._integrations import foreign

pytestmark = pytest.mark.interop

A, B = random_array(np.random.default_rng(0), (2, 40, 40))


def address_of(array):
    return foreign.as_numpy(array, "x").ctypes.data


@pytest.mark.parametrize("name", ["float32", "float16", "bfloat16", "int8", "complex64"])
def test_torch(name):
    import torch

    tensor = torch.from_numpy(10 * A).to(getattr(torch, name))[1:, ::2].T
    assert address_of(tensor) == tensor.data_ptr()
    plain = np.array(tensor.tolist()).astype(name)
    assert_product(tg.gemm(tensor, tensor.T), plain, plain.T)


def test_torch_lazy_negation_and_conjugation():
    import torch

    z = A + 1j * B
    conjugate = torch.from_numpy(z).conj()
    assert conjugate.is_conj()
    assert conjugate.imag.is_neg()
    assert_product(tg.gemm(conjugate, z), z.conj(), z)
    assert_product(tg.gemm(A, conjugate.imag), A, -B)


def test_torch_tensors_that_cannot_go_in():
    import torch

    tensor = torch.from_numpy(A)
    for name in ["meta"] + ["cuda"] * torch.cuda.is_available():
        with pytest.raises(TypeError, match=f"a is on {name}.*copy it to the CPU"):
            tg.gemm(tensor.to(name), B)
    with pytest.raises(TypeError, match="b is a sparse tensor"):
        tg.gemm(A, tensor.to_sparse())
    parameter = torch.nn.Parameter(tensor)
    with pytest.raises(TypeError, match="requires a gradient"):
        tg.gemm(parameter, B)
    with torch.no_grad():
        assert_product(tg.gemm(parameter, B), A, B)


def test_any_array_on_cuda_is_refused():
    class OnCuda:
        device = "cuda:0"

        def __dlpack_device__(self):
            return 2, 0

    with pytest.raises(TypeError, match="b is on cuda:0"):
        tg.gemm(A, OnCuda())


def test_an_array_that_has_only_dlpack():
    class Exporter:
        __dlpack__ = A.__dlpack__
        __dlpack_device__ = A.__dlpack_device__

    assert address_of(Exporter()) == A.ctypes.data
    assert_product(tg.gemm(Exporter(), B), A, B)


@pytest.mark.parametrize("dtype", [np.dtype("f4"), BFLOAT16], ids=str)
def test_jax(dtype):
    import jax

    array = jax.device_put(A.astype(dtype), jax.devices("cpu")[0])
    assert address_of(array) == array.unsafe_buffer_pointer()
    assert_product(tg.gemm(array, B), A.astype(dtype), B)


def test_pandas():
    import pandas as pd

    frame = pd.DataFrame(A, copy=False)
    assert address_of(frame) == A.ctypes.data
    assert_product(tg.gemm(frame, pd.Series(B[0])), A, B[0])
    mixed = pd.DataFrame({"count": pd.array([1, 2], "Int64"), "flag": [True, False], "x": [0.5, 1]})
    assert_array_equal(tg.gemm(mixed, pd.Series([1, 10, 100], dtype="Int64")), [61, 102])
    with pytest.raises(TypeError, match="a has the unsupported type object"):
        tg.gemm(mixed.assign(x=["1", "2"]), np.ones(3))


def test_other_libraries_do_not_download_a_vulkan_array():
    import pandas as pd
    import scipy.sparse
    import torch

    on_gpu = tg.to_device(A)
    for use in (
        pd.DataFrame(A).__matmul__,
        pd.Series(A[0]).__matmul__,
        scipy.sparse.csr_array(A).__matmul__,
        torch.as_tensor,
        torch.from_dlpack,
    ):
        with pytest.raises(TypeError, match=r"download.*numpy\.asarray"):
            use(on_gpu)


def test_a_tensor_scales_a_lazy_product():
    import dask.array as da
    import torch

    lazy = tg.gemm(da.from_array(A, 20), B, alpha=torch.tensor(2.5), c=A, beta=torch.tensor(-1))
    assert_product(lazy.compute(), A, B, alpha=2.5, c=A, beta=-1)


def test_scipy_sparse_is_refused():
    import scipy.sparse

    with pytest.raises(TypeError, match="a is a sparse matrix"):
        tg.gemm(scipy.sparse.csr_array(A), B)


def test_memory_mapped_files(tmp_path):
    a = random_array(np.random.default_rng(0), (20000, 40))
    np.save(tmp_path / "a.npy", a.astype(">f4", order="F"))
    mapped = np.load(tmp_path / "a.npy", mmap_mode="r")
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", "f4", a.shape)
    assert tg.gemm(mapped, B, out=out) is out
    assert peak_bytes(lambda: tg.gemm(mapped, B, out=out)) < a.nbytes / 10
    out.flush()
    assert_product(np.load(tmp_path / "out.npy"), a, B)


@pytest.mark.parametrize("backend_name", ["loky", "threading"])
def test_joblib_workers(backend_name):
    import joblib

    packed = tg.pack(B)
    results = joblib.Parallel(2, backend_name)(
        joblib.delayed(tg.gemm)(A * i, packed) for i in range(4)
    )
    for i, result in enumerate(results):
        assert_product(result, A * i, B)


@pytest.mark.parametrize("name", ["float32", "bfloat16", "complex64", "int32"])
def test_a_tensor_as_out_and_a_torch_type_as_dtype(device, name):
    import torch

    dtype = getattr(torch, name)
    x = torch.arange(6).reshape(2, 3).to(dtype)
    out = torch.zeros((2, 4), dtype=dtype)[:, ::2]
    version = out._version
    assert tg.gemm(x, x.T, out=out, device=device) is out
    assert out.tolist() == [[5, 14], [14, 50]]
    assert out._version > version
    assert tg.gemm(x, x.T, dtype=dtype, device=device).dtype.name == name


def test_tensors_that_cannot_be_out():
    import torch

    x = torch.ones((2, 2), dtype=torch.complex64)
    with pytest.raises(ValueError, match="lazily conjugated"):
        tg.gemm(x, x, out=x.clone().conj())
    with pytest.raises(TypeError, match="requires a gradient"):
        tg.gemm(x, x, out=x.clone().requires_grad_())
    with pytest.raises(ValueError, match="overlaps itself"):
        tg.gemm(x, x, out=x[:1].clone().expand(2, 2))


def test_odd_tensors_after_an_ordinary_one_of_their_type():
    """Once a type has been seen, its tensors are read by a shorter route."""
    import torch

    z = torch.tensor([[1 + 2j, 3j], [4, 5 - 1j]])
    for x in (z, z.real, z.conj(), z.conj().imag, z.T[1:], z[:0], z.real.to(torch.float8_e5m2)):
        plain = x.to(torch.complex64).resolve_conj().resolve_neg().numpy()
        for _ in range(2):
            np.testing.assert_array_equal(tg.gemm(x, z), plain @ z.numpy())
    for x in (z.real.to_sparse(), z.real.to("meta"), z.real.clone().requires_grad_()):
        with pytest.raises(TypeError):
            tg.gemm(x, z)


def test_einsum_checks_labels():
    import pandas as pd

    frame = pd.DataFrame([[1, 2]], columns=["x", "y"])
    assert tg.einsum("ij,j", frame, pd.Series([3, 4], ["x", "y"])).tolist() == [11]
    turned = pd.Series([4, 3], ["y", "x"])
    for call in (tg.matmul, tg.dot, lambda a, b: tg.einsum("ij,j", a, b)):
        with pytest.raises(ValueError, match="labels"):
            call(frame, turned)
