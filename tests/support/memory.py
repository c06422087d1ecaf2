"""Measures what a call allocates through Python and NumPy."""

import tracemalloc


def peak_bytes(call):
    """The first call is not counted. It may import modules or look for OpenBLAS, whose cost
    depends on what else the process has loaded."""
    call()
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
