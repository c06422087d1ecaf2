"""`tilegemm info --check`."""

import re

import numpy as np
import pytest
from processes import run_command

import tilegemm as tg
from tilegemm import _check, _cli, _tilegemm


def test_it_runs_every_kernel_of_the_cpu():
    sets = _tilegemm.describe_cpu()["kernels"]
    outcomes = [outcome for name in sets for outcome in _check.of_instruction_set(name)]
    assert not [outcome for outcome in outcomes if outcome.fault]
    ran = {outcome.kernel.partition(" ")[0] for outcome in outcomes}
    paths = "small|blocked|stream|dot|across|weights|strided"
    for kernel in _tilegemm.cpu_kernel_names():
        assert any(re.search(f"_({paths})_{kernel}$", name) for name in ran), kernel


def test_one_wrong_element_fails_it(monkeypatch, capfd):
    def spoilt(a, b, gemm=tg.gemm, **options):
        result = gemm(a, b, **options)
        result.flat[-1] += a.dtype == np.int64
        return result

    monkeypatch.setattr(tg, "gemm", spoilt)
    monkeypatch.setattr(_check, "of_gpu", lambda _: [])
    with pytest.raises(SystemExit, match="checks failed"):
        _cli.main(["info", "--check"])
    assert re.search(r"_i64: FAILED: 1 of 3375 are wrong; at \(44, 74\)", capfd.readouterr().out)


@pytest.mark.exhaustive
def test_it_runs_every_family_on_vulkan():
    done = run_command("info", "--check")
    assert done.returncode == 0, done.stdout
    assert all(
        re.search(rf"  {family}_.*: right", done.stdout) for family in tg.devices()[1].kernels
    )
