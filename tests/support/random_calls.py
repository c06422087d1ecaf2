"""Draws whole calls at random: shapes, types, layouts and options."""

import numpy as np
from reference import ACTIVATIONS, BFLOAT16, TYPES, is_exact, random_array, result_type

SIZES = [0, 1, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 48, 63, 64, 65, 100, 129]
LONG_SIZES = [257, 520, 1031, 2500, 4100, 9001]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def disguise(rng, array, *, writable=False):
    """The same values in one of the layouts that users really hold."""
    style = rng.integers(9)
    if array.ndim == 0 or style < 3:
        return array
    if style == 3:
        return np.asfortranarray(array)
    if style == 4 and array.dtype != BFLOAT16:
        return array.astype(array.dtype.newbyteorder())
    if style == 5:
        unaligned = np.zeros(array.nbytes + 1, "u1")[1:].view(array.dtype).reshape(array.shape)
        unaligned[...] = array
        return unaligned
    if style == 6 and not writable and array.size:
        first = [slice(None)] * array.ndim
        first[rng.integers(array.ndim)] = slice(1)
        return np.broadcast_to(array[tuple(first)], array.shape)
    order = rng.permutation(array.ndim)
    steps = [pick(rng, [1, 1, -1, 2, -3]) for _ in order]
    lengths = [array.shape[axis] * abs(step) + 1 for axis, step in zip(order, steps, strict=True)]
    view = np.zeros(lengths, array.dtype)[tuple(slice(None, None, step) for step in steps)]
    view = view.transpose(np.argsort(order))[tuple(map(slice, array.shape))]
    view[...] = array
    return view


def _draw_operands(rng, types, options):
    sizes = [pick(rng, SIZES) for _ in "mnk"]
    batch = [pick(rng, [1, 2, 3]) for _ in range(pick(rng, [0, 0, 0, 1, 1, 2, 3]))]
    if len(batch) < 2 and rng.random() < 0.3:
        sizes[rng.integers(3)] = pick(rng, LONG_SIZES)
    if batch and rng.random() < 0.25:  # Many tiny matrices.
        sizes = [pick(rng, SIZES[1:10]) for _ in "mnk"]
        batch[rng.integers(len(batch))] = pick(rng, [16, 37, 600])
    m, n, k = sizes
    operands = []
    for name, matrix, dtype in zip("ab", ([m, k], [k, n]), types, strict=True):
        transposed = options[f"trans_{name}"] = rng.random() < 0.3
        own_batch = [pick(rng, [1, n, n]) for n in batch[rng.integers(len(batch) + 1) // 2 :]]
        shape = [k] if rng.random() < 0.1 else own_batch + (matrix[::-1] if transposed else matrix)
        operands.append(disguise(rng, random_array(rng, shape, dtype)))
        options[f"conj_{name}"] = rng.random() < 0.3
    a = operands[0]
    if types[0] == types[1] and a.ndim > 1 and max(a.shape) < 300 and rng.random() < 0.12:
        options["trans_b"] = not options["trans_a"]  # A Gram matrix.
        return a, a
    return operands


def _result_shape(a, b, options):
    a, b = (
        np.zeros(x.shape, bool).swapaxes(-1, -2) if x.ndim > 1 and options[flag] else x != x
        for x, flag in ((a, "trans_a"), (b, "trans_b"))
    )
    shape = np.shape(a @ b)
    return (*shape[:-2], *shape[-2:][::-1]) if options["trans_out"] else shape


def draw_call(rng, types=TYPES):
    """Gives a, b, the options for gemm and, at times, an `out`."""
    a_type = pick(rng, types)
    b_type = a_type if rng.random() < 0.7 else pick(rng, types)
    options = {"trans_out": rng.random() < 0.2}
    a, b = _draw_operands(rng, (a_type, b_type), options)
    shape = _result_shape(a, b, options)

    dtype = result_type(a_type, b_type)
    if rng.random() < 0.25:
        family = "i" if is_exact(dtype) else "c" if dtype.kind == "c" else "fV"
        dtype = options["dtype"] = pick(rng, [t for t in TYPES if t.kind in family])
    if rng.random() < 0.5:
        factors = [1] if dtype.kind == "b" else [1, 3] if is_exact(dtype) else [1, -0.75, 2]
        factors += [0.5 - 2j] * (dtype.kind == "c")
        options["alpha"] = pick(rng, factors)

        def broadcastable():
            lengths = [pick(rng, [1, n, n, n]) for n in shape[rng.integers(len(shape) + 1) // 2 :]]
            return disguise(rng, random_array(rng, lengths, dtype))

        options |= {name: broadcastable() for name in ("alpha", "gate") if rng.random() < 0.25}
        if rng.random() < 0.6:
            options["c"] = broadcastable()
            options["beta"] = pick(rng, [0, *factors])
        if shape and rng.random() < 0.5:
            options["bias"] = disguise(rng, random_array(rng, shape[-1:], dtype))
        if dtype.kind in "fV":
            options["activation"] = pick(rng, list(ACTIVATIONS))
    out = None
    if rng.random() < 0.4:
        out = disguise(rng, random_array(rng, shape, dtype), writable=True)
    return a, b, options, out
