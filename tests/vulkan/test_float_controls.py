"""What the shaders ask of the driver about NaN, infinity and signed zeros."""

import numpy as np
import pytest
from processes import run_python

import tilegemm as tg

# Numbers from the SPIR-V specification.
EXECUTION_MODE_ID, DECORATE, CONSTANT, TYPE_FLOAT = 331, 71, 43, 22
FLOAT_ARITHMETIC = (127, 129, 131, 133, 136, 142)
FAST_MATH_DEFAULT, FAST_MATH_MODE = 6028, 40
ASSUMES_ORDINARY_NUMBERS = 0b111


def instructions(path):
    words = np.fromfile(path, "u4").tolist()[5:]
    while words:
        length, opcode = divmod(words[0], 2**16)
        yield opcode, words[1:length]
        del words[:length]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_every_instruction_keeps_special_values_and_precise_ones_stay_so(tmp_path, dtype):
    if tg.devices()[1].kind != "software":
        pytest.skip("only lavapipe writes out the shaders that it is given")
    run_python(
        f"tg.gemm(*np.ones((2, 40, 40), '{dtype}'), activation='gelu', device='vulkan')",
        MESA_SPIRV_DUMP_PATH=str(tmp_path),
    )
    module = list(instructions(max(tmp_path.iterdir(), key=lambda path: path.stat().st_size)))

    def operands_of(*opcodes):
        return [operands for opcode, operands in module if opcode in opcodes]

    constants = {name: value for _, name, value, *_ in operands_of(CONSTANT)}
    assumptions = {
        values[0]: constants[values[1]] & ASSUMES_ORDINARY_NUMBERS
        for _, mode, *values in operands_of(EXECUTION_MODE_ID)
        if mode == FAST_MATH_DEFAULT
    }
    assert assumptions == {name: 0 for name, _ in operands_of(TYPE_FLOAT)}
    precise = {name for name, *rest in operands_of(DECORATE) if rest == [FAST_MATH_MODE, 0]}
    assert set() < precise < {name for _, name, *_ in operands_of(*FLOAT_ARITHMETIC)}
