"""Finds, checks, applies and saves profiles: one JSON file for each device, driver and release."""

import json
import os
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from tilegemm import _files, _kernel_settings, _tilegemm
from tilegemm._tuning import choices
from tilegemm._version import __version__

_TIMINGS = ("speed", "ramp", "fixed_depth")
_BUILT_IN_FOR_CPU = _tilegemm.cpu_tuning()


class Profile(NamedTuple):
    """Whatever it leaves out keeps the value that is built in."""

    numbers: dict[str, float]
    tiles: dict[str, list[dict[str, Any]]]

    def with_numbers(self, **numbers: float) -> "Profile":
        return self._replace(numbers=self.numbers | numbers)


BUILT_IN = Profile({}, {})


def folder() -> Path | None:
    name = os.environ.get("TILEGEMM_PROFILE_DIR", platformdirs.user_config_dir("tilegemm", False))
    return Path(name) if name else None


def cpu_identity() -> str:
    cpu = _tilegemm.describe_cpu()
    kernel = _kernel_settings.CPU_KERNEL or cpu["kernels"][-1]
    facts = cpu["name"], cpu["level1_bytes"], cpu["level2_bytes"], kernel
    return f"cpu-{zlib.crc32(repr(facts).encode()):08x}"


def describe_gpu(device: str) -> dict[str, Any]:
    return _tilegemm.describe_gpus()[_tilegemm.device_index(device)]


def identity_of(device: str) -> str:
    if device == "cpu":
        return cpu_identity()
    return f"gpu-{describe_gpu(device)['identity']}"


def path_of(identity: str) -> Path:
    if (place := folder()) is None:
        raise ValueError("TILEGEMM_PROFILE_DIR is empty, so no profile can be kept")
    return place / f"{identity}-{__version__}.json"


def apply(identity: str, profile: Profile, refusal: str = "") -> None:
    """With a `refusal`, the device's products raise that instead."""
    if identity.startswith("cpu-"):
        _tilegemm.tune_cpu(profile.numbers, refusal)
    else:
        _tilegemm.tune_gpu(identity.removeprefix("gpu-"), profile._asdict() | {"refusal": refusal})


def apply_stored() -> None:
    """A damaged file must not stop the import, or nothing could reset it."""
    place, ending = folder(), f"-{__version__}.json"
    # A folder that this user may not look into has nothing for them.
    if place is None or not os.access(place, os.R_OK | os.X_OK):
        return
    for path in (*place.glob(cpu_identity() + ending), *place.glob(f"gpu-*{ending}")):
        identity = path.name.removesuffix(ending)
        try:
            if (profile := read(identity)) is not None:
                apply(identity, profile)
        except ValueError as error:
            apply(identity, BUILT_IN, str(error).encode(errors="replace").decode())


def read(identity: str) -> Profile | None:
    """None if there is no profile, or only one that was made for something else."""
    path = path_of(identity)
    try:
        stored = json.loads(path.read_bytes())
        if (stored["device"], stored["release"]) != (identity, __version__):
            return None
        profile = Profile(dict(stored["numbers"]), dict(stored["tiles"]))
        _check(profile, identity.startswith("cpu-"))
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(
            f"the profile {path} is damaged ({cause}); delete it, or run tilegemm tune --reset"
        ) from None
    return profile


def _check(profile: Profile, is_for_cpu: bool) -> None:
    """The kernels trust these numbers, so each must be one that they have been tested with."""
    thresholds = choices.CPU_THRESHOLDS if is_for_cpu else choices.GPU_THRESHOLDS
    for name, value in profile.numbers.items():
        if name not in thresholds:
            _check_range(name, value)
        elif value not in (allowed := {*thresholds[name], _BUILT_IN_FOR_CPU.get(name)} - {None}):
            raise ValueError(f"{name} is {value!r}, not one of {sorted(map(str, allowed))}")
    tables = _tilegemm.gpu_tables()
    for name, rows in profile.tiles.items():
        known = [row["tile"] for row in tables.get(name, ())]
        if not rows or any(row["tile"] not in known for row in rows):
            raise ValueError(f"{name} is empty, or has a tile that this release lacks")
        for row in rows:
            for timing in _TIMINGS:
                _check_range(timing, row[timing])


def _check_range(name: str, value: Any) -> None:
    if name not in choices.RANGES:
        raise ValueError(f"there is no setting {name!r}")
    least, most = choices.RANGES[name]
    if not isinstance(value, (int, float)) or not least <= value <= most:
        raise ValueError(f"{name} is {value!r}, not from {least:g} to {most:g}")


def save(identity: str, profile: Profile) -> Path:
    """The old file stays whole until the new one is."""
    path = path_of(identity)
    stored = {"device": identity, "release": __version__, **profile._asdict()}
    _files.write_whole(path, json.dumps(stored, indent=1).encode() + b"\n")
    return path
