"""tilegemm.nn by its definitions, in float64, and ways to call it on each back end."""

import numpy as np
from backends import resident

import tilegemm as tg


def attention(q, k, v, *, causal=False, mask=None, scale=None):
    """The result, and the same for the magnitudes of the values, which bounds its error."""
    q, k, v = (np.asarray(x).astype(np.float64) for x in (q, k, v))
    if k.ndim > 2 and q.ndim > 2:
        k, v = (x.repeat(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    with np.errstate(all="ignore"):
        scores = q @ k.swapaxes(-1, -2) * (q.shape[-1] ** -0.5 if scale is None else scale)
        queries, keys = scores.shape[-2:]
        shown = np.tri(queries, keys, keys - queries if causal else keys, dtype=bool)
        if mask is not None and mask.dtype == bool:
            shown = shown & mask
        elif mask is not None:
            shown, scores = shown & (mask != -np.inf), scores + mask.astype(np.float64)
        scores = np.where(shown, scores, -np.inf)
        largest = scores.max(-1, keepdims=True, initial=-np.finfo(float).max)
        weights = np.exp(scores - largest)
        weights /= np.maximum(weights.sum(-1, keepdims=True), 1)
        return weights @ v, weights @ abs(v)


def norm(x, weight=None, bias=None, *, eps=1e-5, centres):
    x = np.asarray(x).astype(np.float64)
    if centres:
        x = x - x.mean(-1, keepdims=True)
    y = x / np.sqrt((x * x).mean(-1, keepdims=True) + eps)
    if weight is not None:
        y = y * weight.astype(np.float64)
    return y if bias is None else y + bias.astype(np.float64)


def rope(x, positions, *, base=10000, interleaved=False):
    x = np.asarray(x).astype(np.float64)
    count, size = x.shape[-2:]
    if np.ndim(positions) == 0:
        positions = positions + np.arange(count)
    angles = np.outer(np.asarray(positions, float), base ** (-np.arange(0, size, 2) / size))
    pair = np.s_[0::2, 1::2] if interleaved else np.s_[: size // 2, size // 2 :]
    turned = (x[..., pair[0]] + 1j * x[..., pair[1]]) * np.exp(1j * angles)
    x[..., pair[0]], x[..., pair[1]] = turned.real, turned.imag
    return x


def rounding(dtype):
    """Half of the last place, relative to the value."""
    return {"float32": 2.0**-24, "float16": 2.0**-11, "bfloat16": 2.0**-8}[np.dtype(dtype).name]


def place(device, value):
    """An array as that device holds it, with the same strides. Anything else stays as it is."""
    return resident(value) if device != "cpu" and isinstance(value, np.ndarray) else value


def call(device, function, *arguments, **options):
    result = function(
        *(place(device, value) for value in arguments),
        **{name: place(device, value) for name, value in options.items()},
    )
    assert isinstance(result, np.ndarray if device == "cpu" else tg.DeviceArray)
    return np.asarray(result)


def draw(rng, shape, dtype="f4", layout="plain"):
    """Normal values, in one of LAYOUTS."""
    values = rng.standard_normal(shape).astype(dtype)
    if layout == "turned":
        return np.asfortranarray(values)
    if layout == "heads inside" and len(shape) > 2:
        return values.swapaxes(-2, -3).copy().swapaxes(-2, -3)
    if layout == "gaps":
        wide = np.full((*shape[:-1], 2 * shape[-1] + 1), np.nan, dtype)
        wide[..., 1::2] = values
        return wide[..., 1::2]
    if layout == "padded":
        wide = np.full((*shape[:-1], shape[-1] + 8 - shape[-1] % 4), np.nan, dtype)
        wide[..., : shape[-1]] = values
        return wide[..., : shape[-1]]
    return np.flip(values) if layout == "reversed" else values


LAYOUTS = ("plain", "plain", "turned", "heads inside", "gaps", "padded", "reversed")
