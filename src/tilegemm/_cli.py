"""The command line."""

import argparse
import functools
import importlib.util
import math
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import track

import tilegemm
from tilegemm import _devices, _info, _run, _tilegemm
from tilegemm._bench import cases, layers, models, report, runner, tasks
from tilegemm._bench.operands import WrongResult
from tilegemm._tuning import command as tuning


def _groups(
    on_cpu: bool, files: Sequence[Path] = ()
) -> Mapping[str, Sequence[cases.Case | tasks.Task]]:
    whole_models = models.tasks(files, on_cpu)
    if on_cpu:
        return {
            **cases.CPU_GROUPS,
            **tasks.GROUPS,
            "layers": layers.CPU_TASKS,
            "models": whole_models,
        }
    return {**cases.GPU_GROUPS, "layers": layers.GPU_TASKS, "models": whole_models}


def _print_info(arguments: argparse.Namespace, console: Console) -> None:
    console.soft_wrap = True
    if faults := _info.print_info(console, arguments.check):
        sys.exit(f"tilegemm: {faults} checks failed; please report this with the text above")


def _tune(arguments: argparse.Namespace, console: Console) -> None:
    console.soft_wrap = True
    action = tuning.reset if arguments.reset else tuning.tune
    action(_devices.device_id(arguments.device), console)


def _bench(arguments: argparse.Namespace, console: Console) -> None:
    on_cpu = arguments.device == "cpu"
    device = tilegemm.devices()[0 if on_cpu else 1 + _devices.gpu_index(arguments.device)]
    groups = _groups(on_cpu, arguments.model)
    names = arguments.group or (cases.DEFAULT_CPU_GROUPS if on_cpu else cases.DEFAULT_GPU_GROUPS)
    if unknown := [name for name in names if name not in groups]:
        raise ValueError(
            f"{device.id} has no group {unknown[0]!r}; choose from {', '.join(groups)}"
        )
    if arguments.model and "models" not in names:
        _parser().error("--model needs --group models")
    if arguments.rounds < 1:
        _parser().error("--rounds must be at least 1")
    if not 0 <= arguments.seconds < math.inf:
        _parser().error("--seconds must be a finite number, and not negative")
    for path in arguments.model:
        if not path.is_file():
            raise ValueError(f"there is no model file {path}")
    if arguments.plot and not importlib.util.find_spec("matplotlib"):
        raise ValueError("--plot needs matplotlib; install it with: pip install matplotlib")
    for path in filter(None, (arguments.json, arguments.plot)):
        if not path.parent.is_dir():
            raise ValueError(f"cannot write {path}: there is no folder {path.parent}")

    # Redrawing on a timer would take a core from the library being measured.
    progress = functools.partial(
        track, description="Measuring", console=Console(stderr=True), auto_refresh=False
    )
    measured = runner.run(
        device,
        [(name, case) for name in dict.fromkeys(names) for case in groups[name]],
        rounds=arguments.rounds,
        seconds=arguments.seconds,
        hold_openblas=arguments.hold_openblas,
        progress=progress,
    )
    report.print_table(measured, console)
    if arguments.json:
        report.write_json(measured, arguments.json)
    if arguments.plot:
        report.write_plot(measured, arguments.plot)


def _run_program(arguments: argparse.Namespace, _: Console) -> None:
    words = [*(arguments.module or ()), *arguments.script]
    if words[:1] == ["--"]:
        del words[0]
    if not words:
        _parser().error("run needs a script, or -m and a module")
    _tilegemm.cpu_kernel()  # Refuses a bad TILEGEMM_CPU_KERNEL before the program has started.
    _run.run(["--" if arguments.module is None else "-m", *words], reports=arguments.report)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tilegemm", description=tilegemm.__doc__)
    parser.add_argument("--version", action="version", version=tilegemm.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    info = commands.add_parser("info", help="list the devices and their kernels")
    info.set_defaults(run=_print_info)
    info.add_argument("--check", action="store_true", help="run each kernel against a reference")

    tune = commands.add_parser("tune", help="time a device, and save a profile for later processes")
    tune.set_defaults(run=_tune)
    tune.add_argument("--device", default="cpu", help="cpu (the default), vulkan or vulkan:N")
    tune.add_argument("--reset", action="store_true", help="remove the device's profile instead")

    run = commands.add_parser(
        "run",
        help="run a Python program with NumPy's products on tilegemm",
        usage="%(prog)s [--report] (script.py | -m module) [arguments ...]",
    )
    run.set_defaults(run=_run_program)
    run.add_argument("--report", action="store_true", help="list the shapes that took longest")
    run.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="run this module")
    run.add_argument("script", nargs=argparse.REMAINDER, help="the program and its arguments")

    bench = commands.add_parser("bench", help="measure speed beside the installed peers")
    bench.set_defaults(run=_bench)
    bench.add_argument("--device", default="cpu", help="cpu (the default), vulkan or vulkan:N")
    bench.add_argument(
        "--group",
        action="extend",
        nargs="+",
        help=f"on the CPU: {', '.join(_groups(True))}; on a GPU: {', '.join(_groups(False))}",
    )
    bench.add_argument(
        "--model",
        type=Path,
        action="extend",
        nargs="+",
        default=[],
        metavar="FILE",
        help="GGUF files of the Llama family, for the group models",
    )
    bench.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    bench.add_argument("--plot", type=Path, metavar="FILE", help="also draw the ratios here")
    bench.add_argument("--rounds", type=int, default=3, help="turns for each library (default: 3)")
    bench.add_argument("--seconds", type=float, default=0.05, help="of each turn (default: 0.05)")
    bench.add_argument(
        "--hold-openblas",
        metavar="CORE",
        help="compare only with OpenBLAS held to this kernel, such as Haswell",
    )
    return parser


def main(argv: list[str] | None = None) -> None:
    arguments = _parser().parse_args(argv)
    try:
        arguments.run(arguments, Console(markup=False, emoji=False, highlight=False))
    except (ValueError, OSError, tilegemm.DeviceError, WrongResult) as error:
        sys.exit(f"tilegemm: {error}")
    except runner.UnknownKernel as error:
        _parser().error(f"--hold-openblas: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
