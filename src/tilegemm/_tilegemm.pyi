from collections.abc import Sequence
from typing import Any, Final, Literal, TypeAlias, TypedDict, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from typing_extensions import Self, Unpack

from tilegemm._arrays.device_array import DeviceArray
from tilegemm._devices import Device

_Operand: TypeAlias = ArrayLike | DeviceArray | Weights
_Out = TypeVar("_Out", bound=NDArray[Any] | DeviceArray)
_Inexact = TypeVar("_Inexact", np.float16, np.float32, np.float64, np.complex64, np.complex128)

class _Options(TypedDict, total=False):
    c: ArrayLike | DeviceArray | None
    alpha: complex | np.number[Any]
    beta: complex | np.number[Any] | None
    bias: ArrayLike | DeviceArray | None
    activation: Literal["relu", "gelu", "gelu_tanh", "silu"] | None
    trans_a: bool
    trans_b: bool
    trans_out: bool
    device: str | Device | None
    precision: Literal["full", "fast"]

@overload
def gemm(
    a: _Operand,
    b: _Operand,
    *,
    out: _Out,
    dtype: DTypeLike | None = None,
    **options: Unpack[_Options],
) -> _Out: ...
@overload
def gemm(
    a: DeviceArray,
    b: _Operand,
    *,
    out: None = None,
    dtype: DTypeLike | None = None,
    **options: Unpack[_Options],
) -> DeviceArray: ...
@overload
def gemm(
    a: _Operand,
    b: DeviceArray,
    *,
    out: None = None,
    dtype: DTypeLike | None = None,
    **options: Unpack[_Options],
) -> DeviceArray: ...
@overload
def gemm(
    a: NDArray[_Inexact],
    b: NDArray[_Inexact],
    *,
    out: None = None,
    dtype: None = None,
    **options: Unpack[_Options],
) -> NDArray[_Inexact]: ...
@overload
def gemm(
    a: _Operand,
    b: _Operand,
    *,
    out: None = None,
    dtype: DTypeLike | None = None,
    **options: Unpack[_Options],
) -> Any: ...
def explain(a: _Operand, b: _Operand, **options: Any) -> dict[str, Any]: ...

class Described:
    shape: Final[tuple[int, ...]]
    ndim: Final[int]
    device: Final[str]
    def __matmul__(self, other: Any) -> Any: ...
    def __rmatmul__(self, other: Any) -> Any: ...

class DeviceView(Described):
    strides: Final[tuple[int, ...]]
    dtype: Final[np.dtype[Any]]
    _offset: Final[int]
    def __matmul__(self, other: Any) -> DeviceArray: ...
    def __rmatmul__(self, other: Any) -> DeviceArray: ...
    def _view(self, shape: Sequence[int], strides: Sequence[int], offset: int) -> Self: ...

class Weights(Described):
    @classmethod
    def _of(cls, *pieces: Any) -> Self: ...

class QuantizedWeights(Weights):
    _values: Any
    _scales: Any
    _is_transposed: bool
    _format: str

class PackedWeights(Weights):
    _panels: NDArray[Any]

BLOCK_FORMATS: dict[tuple[str, np.dtype[Any]], tuple[int, int, int]]
GPU_FAMILIES: tuple[str, ...]

def panel_cols(dtype: np.dtype[Any]) -> int: ...
def quantize_rows(rows: NDArray[Any], weights: QuantizedWeights) -> None: ...
def set_device_array_class(cls: type[DeviceArray]) -> None: ...
def allocate(shape: Sequence[int], dtype: DTypeLike, device: int, zeroed: bool) -> DeviceArray: ...
def copy(source: _Operand, target: NDArray[Any] | Described) -> None: ...
def apply_epilogue(sums: NDArray[Any], **options: Any) -> NDArray[Any]: ...
def plain_number(value: object, name: str) -> complex: ...
def device_index(name: str | Device) -> int: ...
def get_num_threads() -> int: ...
def set_thread_count(count: int) -> None: ...
def describe_cpu() -> dict[str, Any]: ...
def cpu_kernel() -> str: ...
def select_cpu_kernel(name: str) -> None: ...
def measure_peak() -> float: ...
def measure_read_rate(data: NDArray[np.uint8]) -> float: ...
def describe_gpus() -> list[dict[str, Any]]: ...
def gpu_kernels(description: dict[str, Any]) -> list[str]: ...
def gpu_tiles() -> list[tuple[str, tuple[int, ...]]]: ...
def select_gpu_kernel(family: str, tile: Sequence[int] | None = None) -> None: ...
def synchronize() -> None: ...
def synchronize_for_exit() -> None: ...
def replace_gpu_description(device: int, description: dict[str, Any]) -> None: ...
def held_gpu_bytes(device: int) -> int: ...
def inject_gpu_fault(call: str, count: int) -> None: ...
