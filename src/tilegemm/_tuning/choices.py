"""What a profile may hold. The planners' own profiles say what each number means."""

_KIB = 1024

# Beside these values, each may keep the one that is built in.
CPU_THRESHOLDS: dict[str, tuple[float, ...]] = {
    "level2_bytes": tuple(kib * _KIB for kib in (64, 256, 512, 1024, 2048, 4096)),
    "most_b_bytes": tuple(kib * _KIB for kib in (128, 256, 512, 1024)),
    "strip_rows": (6, 24, 48, 96),
    "prefetches_out": (0, 1),
    "few_rows": (2, 8, 12, 18, 32),
    "most_rows_to_prefetch": (0, 96, 192, 384),
    "least_prefetched_depth": (64, 128, 256),
    "prefetched_b_bytes": tuple(kib * _KIB for kib in (128, 256, 512)),
    "stream_depth": (2, 8, 16, 32),
    "prefetched_stream_depth": (2, 16, 32, 64),
    "conflicting_stream_depth": (2, 8, 12, 16),
    "weights_strip_rows": (12, 48, 96, 192),
    "thread_cycles": (3e3, 12e3, 48e3, 2e5, 3e6),
}
GPU_THRESHOLDS: dict[str, tuple[float, ...]] = {
    "gemv_rows": (1, 2, 4, 8),
    "rows_without_matrix_units": (1, 2, 4, 8),
    "threads_per_unit": (256, 512, 1024, 2048),
}

# The least and the most of each number that is measured rather than chosen.
RANGES: dict[str, tuple[float, float]] = {
    "cycles_per_second": (1e6, 1e11),
    "bytes_per_nanosecond": (1e-3, 1e4),
    "matrix_unit_speedup": (0.25, 16),
    "multiply_adds_per_unit": (1e6, 1e14),
    "wide_slowness": (1, 1000),
    "transfer_bytes_per_second": (1e6, 1e13),
    "round_trip_seconds": (1e-6, 1),
    "speed": (1e-4, 1e6),
    "ramp": (0, 4),
    "fixed_depth": (0, 2000),
}


def within_range(name: str, value: float) -> float:
    least, most = RANGES[name]
    return min(max(float(value), least), most)
