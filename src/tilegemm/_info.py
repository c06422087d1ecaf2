"""What `tilegemm info` prints. It is plain text, fit to paste into a bug report."""

import platform
from typing import Any

import numpy as np
from rich.console import Console

import tilegemm
from tilegemm import _check, _tilegemm
from tilegemm._tuning import profiles


def print_info(console: Console, checks: bool) -> int:
    """Returns the number of checks that failed."""
    console.print(f"tilegemm {tilegemm.__version__}")
    console.print(
        f"Python {platform.python_version()}, NumPy {np.__version__}, {platform.platform()}"
    )
    faults = _print_cpu(console, checks)
    try:
        gpus = _tilegemm.describe_gpus()
    except tilegemm.DeviceError as error:
        console.print(f"\nNo Vulkan device: {error}")
        return faults
    for device, gpu in zip(tilegemm.devices()[1:], gpus, strict=True):
        faults += _print_gpu(console, device, gpu, checks)
    return faults


def _print_profile(console: Console, device: str) -> None:
    identity = profiles.identity_of(device)
    has_one = profiles.folder() is not None and profiles.read(identity) is not None
    console.print(f"  profile: {profiles.path_of(identity) if has_one else 'built in'}")


def _print_cpu(console: Console, checks: bool) -> int:
    cpu = _tilegemm.describe_cpu()
    console.print(f"\ncpu: {cpu['name']}")
    console.print(f"  kernels: {', '.join(cpu['kernels'])} (using {_tilegemm.cpu_kernel()})")
    console.print(f"  threads: {tilegemm.get_num_threads()}")
    console.print(
        f"  caches: {cpu['level1_bytes'] >> 10} KiB L1, {cpu['level2_bytes'] >> 10} KiB L2"
    )
    _print_profile(console, "cpu")
    faults = 0
    for name in cpu["kernels"] if checks else ():
        outcomes = list(_check.of_instruction_set(name))
        failed = [outcome for outcome in outcomes if outcome.fault]
        console.print(f"  {name}: {len(outcomes) - len(failed)} of {len(outcomes)} right")
        for kernel, fault in failed:
            console.print(f"    {kernel}: FAILED: {fault}")
        faults += len(failed)
    return faults


def _print_gpu(console: Console, device: tilegemm.Device, gpu: dict[str, Any], checks: bool) -> int:
    wide_types = [name for name in ("float64", "int64") if gpu[f"has_{name}"]]
    console.print(f"\n{device.id}: {device.name} ({device.kind})")
    console.print(
        f"  driver: {gpu['driver']} ({gpu['identity']}; treated as {gpu['architecture']})"
    )
    console.print(f"  kernels: {', '.join(device.kernels)}")
    console.print(f"  64-bit types: {', '.join(wide_types) or 'none'}")
    console.print(f"  memory: {gpu['memory_bytes'] / 2**30:.1f} GiB")
    _print_profile(console, device.id)
    if not checks:
        return 0
    limits = "compute_units", "max_subgroup_size", "max_threads", "shared_bytes", "buffer_range"
    console.print(f"  limits: {', '.join(f'{name} {gpu[name]}' for name in limits)}")
    faults = 0
    # A line at a time, so that a driver's crash leaves a record of how far it came.
    for kernel, fault in _check.of_gpu(device):
        console.print(f"  {kernel}: {f'FAILED: {fault}' if fault else 'right'}")
        faults += bool(fault)
    return faults
