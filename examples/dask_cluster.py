"""Times gemm beside da.matmul on a local cluster, with operands too large for any one worker."""

import argparse
import resource
import time
from collections.abc import Callable
from typing import Any

import dask.array
import distributed
import numpy as np

import tilegemm as tg

# Dask is only partly typed.
da: Any = dask.array
cluster_api: Any = distributed


def peak_mebibytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(multiply: Callable[[Any, Any], Any], arguments: argparse.Namespace) -> tuple[Any, str]:
    with (
        cluster_api.LocalCluster(
            n_workers=arguments.workers,
            threads_per_worker=1,
            memory_limit=f"{arguments.memory} MiB",
            host="127.0.0.1",
            dashboard_address=None,
        ) as cluster,
        cluster_api.Client(cluster) as client,
    ):
        rng = da.random.default_rng(0)
        shape = (arguments.rows, arguments.depth)
        a, b = (rng.random(shape, np.float32, chunks=arguments.chunk) for _ in "ab")
        start = time.perf_counter()
        product = multiply(a, b.T).compute()
        seconds = time.perf_counter() - start
        peak = max(client.run(peak_mebibytes).values())
    return product, f"{seconds:.1f} s, {peak:.0f} MiB at most in a worker"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2048, help="M and N")
    parser.add_argument("--depth", type=int, default=131072, help="K")
    parser.add_argument("--chunk", type=int, default=2048)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--memory", type=int, default=768, help="each worker's limit, in MiB")
    arguments = parser.parse_args()

    print(f"Each operand is {arguments.rows * arguments.depth * 4 / 2**20:.0f} MiB.")
    products = []
    for name, multiply in (("tilegemm.gemm", tg.gemm), ("dask.array.matmul", da.matmul)):
        product, figures = measure(multiply, arguments)
        products.append(product)
        print(f"{name}: {figures}")
    print(f"They differ by at most {abs(products[0] / products[1] - 1).max():.1e}, relatively.")


if __name__ == "__main__":
    main()
