"""Our shaders through the compilers of GPUs that we lack. Nothing here runs a shader.

`nox -s other_gpus` sets up what they need.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.other_gpus

PROGRAM = Path(__file__).parents[1] / "support" / "default_pipelines.py"


@pytest.mark.parametrize(
    ("card", "architecture", "families"),
    [("navi31", "amd rdna3 or later", 7), ("polaris10", "amd gcn", 5)],
)
def test_radv_compiles_the_default_pipelines_without_spills(card, architecture, families):
    printed = subprocess.run(
        [sys.executable, PROGRAM],
        env=os.environ | {"RADV_FORCE_FAMILY": card, "RADV_DEBUG": "shaderstats,nocache"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=True,
    ).stdout
    assert f"architecture: {architecture}\n" in printed
    calls = re.findall(r"^call: (.*)\n((?:(?!call: ).*\n)*)", printed, re.MULTILINE)
    assert len({name.partition("_")[0] for name, _ in calls if " by " in name}) == families
    spills = {
        name: re.findall(r"(?:Spilled VGPRs|Scratch size): (\d+)", text) for name, text in calls
    }
    assert sum(map(bool, spills.values())) > 50
    assert not {name: counts for name, counts in spills.items() if any(map(int, counts))}


def test_every_shader_that_metal_could_run_translates(tmp_path):
    """MoltenVK offers neither float64 nor matrix units."""
    compiled = list(Path(os.environ["COMPILED_SHADERS"]).glob("*_*[0-9].inc"))
    for_metal = [p for p in compiled if not re.search("coopmat|fragments|probe|F64|C128", p.stem)]
    assert len(for_metal) > 20
    for path in for_metal:
        words = re.findall(r"0x([0-9a-f]{8})", path.read_text())
        module = tmp_path / "shader.spv"
        module.write_bytes(b"".join(bytes.fromhex(word)[::-1] for word in words))
        command = ["spirv-cross", "--msl", "--msl-version", "20300", module]
        source = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        assert "kernel void main0" in source, path.stem
        # Older releases make that a value, which cannot be the size of an array.
        assert "gl_WorkGroupSize." not in source, path.stem
