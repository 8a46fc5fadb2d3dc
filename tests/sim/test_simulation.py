import numpy as np
import pytest

from mnemogate.model import Hopfield
from mnemogate.sim import simulate, simulation, verilator


def refuse(*arguments):
    raise AssertionError("built again")


def test_a_retrained_memory_is_neither_elaborated_nor_compiled_again(monkeypatch):
    first, second, cues = np.random.default_rng(0).choice([-1, 1], (3, 2, 9))
    with simulate(Hopfield(9).store(first)):
        pass
    monkeypatch.setattr(simulation, "core_verilog", refuse)
    monkeypatch.setattr(verilator, "_compile", refuse)
    memory = Hopfield(9).store(second)
    with simulate(memory) as chip:
        np.testing.assert_array_equal(chip.recall(cues), memory.recall(cues))
        np.testing.assert_array_equal(chip.weights_, memory.weights_)
    for other, options in (Hopfield(9, bits=13), {}), (memory, {"lanes": 16}), (memory, {"frozen": True}):
        with pytest.raises(AssertionError, match="built again"):
            simulate(other, **options)
