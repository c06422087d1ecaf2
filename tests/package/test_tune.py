"""`tilegemm tune`, and the profiles that it leaves."""

import io
import json

import numpy as np
import pytest
from processes import run_command, run_python
from rich.console import Console
from sweeps import sweep

import tilegemm as tg
from tilegemm import _tilegemm
from tilegemm._bench.cases import Case
from tilegemm._bench.operands import WrongResult
from tilegemm._tuning import choices, command, profiles, stopwatch, thresholds, tiles
from tilegemm._tuning.profiles import Profile


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEGEMM_PROFILE_DIR", str(tmp_path / "a folder"))
    yield tmp_path / "a folder"
    for device in tg.devices():
        profiles.apply(profiles.identity_of(device.id), profiles.BUILT_IN)


def telling_profile(device):
    """With a program that prints True under it."""
    if device == "cpu":
        return Profile({"thread_cycles": 3e6}, {}), (
            "tg.set_num_threads(2); x = np.ones((150, 150)); print(tg.explain(x, x).threads == 1)"
        )
    smallest = _tilegemm.gpu_tables()["register_tiles"][-1:]
    return Profile({}, {"register_tiles": smallest}), (
        "x = np.ones((2000, 2000), 'f4'); "
        "print(tg.explain(x, x, device='vulkan').tile == (32, 32, 8))"
    )


def test_later_processes_use_a_profile_until_it_is_reset(device):
    profile, program = telling_profile(device)
    path = profiles.save(profiles.identity_of(device), profile)
    assert run_python(program) == "True"
    assert f"profile: {path}" in run_command("info").stdout
    assert str(path) in run_command("tune", "--device", device, "--reset").stdout
    assert run_python(program) == "False"


@pytest.mark.parametrize("key", ["device", "release"])
def test_one_for_something_else_is_not_used(key):
    profile, program = telling_profile("cpu")
    path = profiles.save(profiles.cpu_identity(), profile)
    path.write_text(json.dumps(json.loads(path.read_text()) | {key: "another"}))
    assert run_python(program) == "False"


@pytest.mark.sampled_on_gpu
def test_a_damaged_one_is_named_and_can_be_reset(device):
    profile, program = telling_profile(device)
    path = profiles.save(profiles.identity_of(device), profile)
    path.write_bytes(path.read_bytes()[:40])
    caught = f"try: {program}\nexcept ValueError as error: print(error)"
    assert f"the profile {path} is damaged" in run_python(caught)
    assert f"the profile {path} is damaged" in run_command("info").stderr
    assert run_command("tune", "--device", device, "--reset").returncode == 0
    assert run_python(caught) == "False"


ROW = _tilegemm.gpu_tables()["register_tiles"][0]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"numbers": {"gemv_rows": 0}}, "gemv_rows is 0"),
        ({"numbers": {"gemv_rows": [4]}}, "list"),
        ({"numbers": {"wide_slowness": float("nan")}}, "wide_slowness is nan"),
        ({"numbers": {"strip_rows": 48}}, "no setting 'strip_rows'"),
        ({"numbers": None}, "NoneType"),
        ({"tiles": {"register_tiles": []}}, "is empty"),
        ({"tiles": {"coopmat_tiles": [ROW]}}, "a tile that this release lacks"),
        ({"tiles": {"register_tiles": [ROW | {"speed": "1"}]}}, "speed is '1'"),
        ({"tiles": {"register_tiles": [{"tile": ROW["tile"]}]}}, "lacks 'speed'"),
    ],
)
def test_values_that_no_kernel_was_tested_with_are_damage(changes, cause):
    path = profiles.save("gpu-1", profiles.BUILT_IN)
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    with pytest.raises(ValueError, match=f"is damaged .*{cause}"):
        profiles.read("gpu-1")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_editor_may_have_saved_it(encoding):
    path = profiles.save("gpu-1", profile := Profile({"gemv_rows": 2}, {}))
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert profiles.read("gpu-1") == profile


@pytest.mark.parametrize("seed", sweep([0], [1, 2]))
def test_any_thresholds_give_right_results(cpu, seed):
    rng = np.random.default_rng(seed)
    for _ in range(4):
        numbers = {
            name: float(rng.choice(values)) for name, values in choices.CPU_THRESHOLDS.items()
        }
        profiles.apply(profiles.cpu_identity(), Profile(numbers, {}))
        for rows in (1, 5, 14, 30, 200):
            for case in (
                Case(
                    rows, 1024, 1100, str(rng.choice(["float32", "float16", "int8", "complex64"]))
                ),
                Case(
                    rows,
                    300,
                    1024,
                    trans_b=True,
                    weights="Q4_K",
                    precision=str(rng.choice(["full", "fast"])),
                ),
            ):
                stopwatch.Product(case, "cpu").check()


def spoil_results(monkeypatch, is_spoilt):
    run = stopwatch.Product.run
    monkeypatch.setattr(
        stopwatch.Product, "run", lambda self: np.asarray(run(self)) + is_spoilt(self)
    )


def test_a_threshold_that_gives_a_wrong_result_is_dropped(monkeypatch):
    spoil_results(monkeypatch, lambda _: _tilegemm.cpu_tuning()["thread_cycles"] != 2e5)
    watch = stopwatch.Stopwatch("cpu", 600, (reports := []).append)
    assert thresholds.choose("thread_cycles", profiles.BUILT_IN, watch).numbers == {
        "thread_cycles": 2e5
    }
    assert len(reports) == 4
    assert reports[0].startswith("Dropped thread_cycles = 12000: 56x56x56 has a relative error")
    spoil_results(monkeypatch, lambda _: True)
    with pytest.raises(WrongResult, match="every value of thread_cycles"):
        thresholds.choose("thread_cycles", profiles.BUILT_IN, watch)


@pytest.mark.exhaustive
def test_a_vulkan_tile_that_gives_a_wrong_result_is_dropped(monkeypatch):
    spoil_results(monkeypatch, lambda product: product.plan().tile[:2] != (32, 32))
    watch = stopwatch.Stopwatch("vulkan", 600, (reports := []).append)
    profile = tiles.retime("wide_register_tiles", profiles.BUILT_IN, 256, watch)
    assert [row["tile"]["m"] for row in profile.tiles["wide_register_tiles"]] == [32]
    assert "Dropped (64, 64, 16, 8, 4, 1, 1) of wide_register_tiles" in "".join(reports)
    profiles.save(watch.identity, profile)
    assert profiles.read(watch.identity) == profile


def test_three_timings_give_back_the_planners_model():
    def timing(workgroups, depth):
        return tiles.Timing(workgroups, depth, (workgroups + 0.4) * (depth + 140) / 1185)

    fitted = tiles.fit(timing(8, 2048), timing(8, 512), timing(1, 1024))
    assert fitted == pytest.approx({"speed": 1185, "ramp": 0.4, "fixed_depth": 140})


def tune(device):
    command.tune(device, Console(file=(printed := io.StringIO()), width=200))
    return printed.getvalue()


@pytest.mark.sampled_on_gpu
def test_a_run_that_is_short_of_time_saves_what_it_has(monkeypatch, device):
    def run_out(*_, **__):
        raise stopwatch.OutOfTime

    monkeypatch.setattr(thresholds, "choose", run_out)
    monkeypatch.setattr(tiles, "retime", run_out)
    monkeypatch.setattr(command, "_CPU_COMPARISON", [Case(72, 72, 72)])
    monkeypatch.setattr(command, "_gpu_comparison", lambda _: [Case(72, 72, 72)])
    printed = tune(device)
    assert all(text in printed for text in ("time ran out", "72x72x72", "before", "Saved"))
    rate = "cycles_per_second" if device == "cpu" else "transfer_bytes_per_second"
    assert rate in profiles.read(profiles.identity_of(device)).numbers


def test_an_interrupted_run_leaves_the_old_profile(monkeypatch, folder):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    path = profiles.save(profiles.cpu_identity(), telling_profile("cpu")[0])
    before = path.read_bytes()
    monkeypatch.setattr(thresholds, "choose", interrupt)
    with pytest.raises(KeyboardInterrupt):
        tune("cpu")
    monkeypatch.setattr(type(path), "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        profiles.save(profiles.cpu_identity(), profiles.BUILT_IN)
    assert [file.read_bytes() for file in folder.iterdir()] == [before]
