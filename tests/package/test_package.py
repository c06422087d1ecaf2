"""Importing, the command line, and the examples in the docstrings and the manual."""

import doctest
import json
import textwrap
from pathlib import Path

import numpy as np
import pytest
from processes import run_command, run_python

import tilegemm
from tilegemm._bench import cases, layers, models, operands, report, runner, worker

ROOT = Path(__file__).parents[2]


@pytest.mark.linux
def test_importing_starts_and_loads_nothing():
    program = """
        import os, sys
        import numpy
        threads, modules = len(os.listdir("/proc/self/task")), set(sys.modules)
        import tilegemm
        tilegemm.gemm([1.0], [1.0], device="auto")
        added = {name.partition(".")[0] for name in set(sys.modules) - modules} - {"numpy"}
        print(sorted(name for name in added - sys.stdlib_module_names if "cython" not in name))
        has_vulkan = "vulkan" in open("/proc/self/maps").read()
        print(len(os.listdir("/proc/self/task")) - threads, has_vulkan)
    """
    assert run_python(program, prelude="").splitlines() == [
        "['platformdirs', 'threadpoolctl', 'tilegemm']",
        "0 False",
    ]


def test_a_sub_interpreter_is_refused():
    inner = """
        import warnings
        warnings.simplefilter("ignore")
        try:
            import tilegemm
        except ImportError as error:
            print("interpreter" in str(error).lower(), flush=True)
    """
    program = f"import _testcapi; _testcapi.run_in_subinterp({textwrap.dedent(inner)!r})"
    assert run_python(program, prelude="") == "True"


def test_the_environment_caps_the_instruction_set(cpu):
    program = "print(tg.explain(np.ones((99, 99)), np.ones((99, 99))).kernel)"
    assert run_python(program, TILEGEMM_CPU_KERNEL=cpu.kernel) == f"{cpu.kernel}_blocked_f64"


def assert_examples_hold(text, name, names):
    runner = doctest.DocTestRunner()
    report = []
    runner.run(doctest.DocTestParser().get_doctest(text, names, name, None, 0), out=report.append)
    assert not runner.failures, "".join(report)
    return runner.tries


def test_docstring_examples_with_vulkan():
    names = {"tilegemm": tilegemm, "numpy": np, "gemm": tilegemm.gemm}
    texts = {name: getattr(tilegemm, name).__doc__ for name in tilegemm.__all__}
    texts |= {name: getattr(tilegemm.nn, name).__doc__ for name in tilegemm.nn.__all__}
    assert sum(assert_examples_hold(text, name, dict(names)) for name, text in texts.items()) > 15


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md"])
def test_manual_examples_with_vulkan(page):
    text = (ROOT / page).read_text(encoding="utf-8").replace("```", "")
    assert assert_examples_hold(text, page, {}) > 3


def test_info_lists_the_cpu_and_vulkan():
    done = run_command("info")
    assert done.returncode == 0
    assert all(f"{device.id}: {device.name}" in done.stdout for device in tilegemm.devices()[:2])


@pytest.mark.parametrize(("device", "group"), [("cpu", "small"), ("vulkan", "overhead")])
@pytest.mark.sampled_on_gpu
def test_bench(tmp_path, device, group):
    files = ["--json", tmp_path / "results.json", "--plot", tmp_path / "ratios.png"]
    done = run_command(
        "bench", "--device", device, "--group", group, "--rounds", "1", "--seconds", "0", *files
    )
    assert done.returncode == 0, done.stderr
    assert f"{group}: geometric mean" in done.stdout
    results = json.loads(files[1].read_text())["results"]
    assert len(results) >= 2
    for result in results:
        ours = result["seconds"].pop("tilegemm")
        assert result["ratio"] == min(result["seconds"].values()) / ours
        assert result["errors"]["tilegemm"] < 2e-6
    assert files[3].read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--group", "[bold]x"], "no group '[bold]x'"),
        (["--device", "cuda"], "not 'cuda'"),
        (["--group", "models", "--model", "absent.gguf"], "absent.gguf"),
        (["--json", "no/such/folder.json"], "there is no folder"),
    ],
)
def test_bench_refuses_before_it_measures(arguments, message):
    done = run_command("bench", *arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


@pytest.mark.parametrize(
    ("option", "value"),
    [("--seconds", "-1"), ("--seconds", "nan"), ("--rounds", "0"), ("--hold-openblas", "Bogus")],
)
def test_bench_usage_errors(option, value):
    done = run_command("bench", "--group", "small", option, value)
    assert (done.returncode, done.stdout) == (2, "")
    assert f"error: {option}" in done.stderr


@pytest.mark.parametrize(
    "task",
    [task for task in layers.CPU_TASKS if task.operations < 1e8 and "4096x" not in task.label],
    ids=lambda task: task.label,
)
def test_the_benchmarks_layers_agree_with_their_references(task):
    worker.start("tilegemm", "cpu", 2)
    assert 0 < worker.prepare(task).error < 1e-6


def test_the_example_is_installed_for_the_benchmark():
    assert models._example().Llama.__module__ == "tilegemm._bench.llama"


def test_a_peer_with_no_kernel_stays_out_of_the_mean(tmp_path):
    results = [
        runner.Result("g", cases.Case(1, 1, 1), {"tilegemm": 1, "NumPy": seconds}, {}, {}, is_fair)
        for seconds, is_fair in ((1, True), (4, True), (182, False))
    ]
    report.write_json(runner.Report(tilegemm.devices()[0], 1, {}, {}, results, []), tmp_path / "r")
    assert json.loads((tmp_path / "r").read_text())["geometric_means"] == {"g": pytest.approx(2)}


@pytest.mark.parametrize("rows", [4, 100])
def test_the_benchmark_would_notice_a_wrong_element(rows):
    case = cases.Case(rows, 100, 100)
    inputs = operands.make_operands(case)
    result = inputs.a @ inputs.b
    assert operands.relative_error(case, inputs, result) < operands.error_limit(case)
    result[3, 7] += 10
    assert operands.relative_error(case, inputs, result) > operands.error_limit(case)
