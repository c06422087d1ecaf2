"""Has the first Vulkan device compile the shaders that the planner picks for many kinds of call.

It names each call before the driver prints its statistics.
"""

import numpy as np

import tilegemm as tg
from tilegemm import _tilegemm, nn
from tilegemm._bench.operands import random_blocks

DENSE_TYPES = ("f4", "f2", "i1", "i4", "f8", "c8", "c16", "i8")
SHAPES = [
    (4096, 4096, 1024),
    (1025, 1023, 1021),
    (300, 300, 300),
    (20, 4096, 1024),
    (4096, 20, 1024),
    (4, 4096, 1024),
    (1, 4096, 4096),
    (8, 8, 100_000),
    (1000, 4, 4, 4),
]


def announce(name):
    print(f"call: {name}", flush=True)


def multiply(a, b, **options):
    plan = tg.explain(a, b, **options)
    announce(f"{plan.kernel} {plan.tile}: {a.shape} {a.dtype} by {getattr(b, 'format', b.shape)}")
    tg.gemm(a, b, **options)


def main():
    card = _tilegemm.describe_gpus()[0]
    print("architecture:", card["architecture"])
    _tilegemm.replace_gpu_description(0, card | {"max_allocation": 2**31, "compute_units": 36})
    _tilegemm.force_compiling("at once")
    for dtype in DENSE_TYPES:
        for *batch, m, n, k in SHAPES:
            a = tg.empty((*batch, m, k), dtype)
            multiply(a, tg.empty((*batch, n, k), dtype).mT)
            if dtype in ("f4", "f2"):
                multiply(a, tg.empty((*batch, k, n), dtype))
    for format in ("Q4_0", "Q4_K", "Q6_K", "Q8_0"):
        weights = tg.to_device(random_blocks(format, 4096, 1024)).T
        for rows in (1, 4, 16, 64, 512):
            multiply(tg.empty((rows, 1024), "f2"), weights)
        multiply(tg.empty((512, 1024), "f2"), weights, precision="fast")
        multiply(tg.empty((8, 1024), "f4"), weights)
    for dtype in ("f4", "f2"):
        for size in (64, 128, 256):
            for queries in (1, 512):
                q, k = tg.empty((8, queries, size), dtype), tg.empty((2, 512, size), dtype)
                announce(f"attention {q.shape} {dtype}")
                nn.attention(q, k, k, causal=True)
        announce(f"rows {dtype}")
        np.asarray(nn.rope(nn.layer_norm(q), 0).T.copy()[[1]])


if __name__ == "__main__":
    main()
