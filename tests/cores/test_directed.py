"""Every directed case on every core, with RAMs that spoil a word that is read while it is written."""

from contextlib import closing

import pytest

from mnemogate.hw.verilog import CORE_NAME
from mnemogate.model.matrix.config import MAX_SWEEPS
from mnemogate.sim.driver import Ports
from mnemogate.sim.native import NativeCore

from .cases import CASES, long_recalls, play
from .catalogue import each_design, small_design, small_verilog
from .collisions import spoil_collisions
from .rounding_edges import rounding_edges


def failure(name, case):
    design, verilog = small_design(name), spoil_collisions(small_verilog(name))
    with closing(NativeCore(verilog, CORE_NAME, Ports.of(design))) as core:
        return play(core, design.protocol, case(design))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
@each_design()
def test_the_core_follows_its_model(name, case):
    assert failure(name, case) is None


def test_a_dense_bcpnn_rounds_as_its_model_on_every_edge():
    assert failure("bcpnn-dense", rounding_edges) is None


def test_the_longest_recall_ends_with_the_sweep_counter():
    assert failure("hopfield", lambda design: long_recalls(design, MAX_SWEEPS)) is None
