"""Every directed case on every core, with RAMs that spoil a word that is read while it is written."""

import functools
from contextlib import closing

import pytest

from mnemogate.hw.verilog import CORE_NAME, core_verilog
from mnemogate.sim.driver import Ports
from mnemogate.sim.native import NativeCore

from .cases import CASES, play
from .catalogue import each_design, small_design
from .collisions import spoiled_collisions


@functools.cache
def harsh_verilog(name):
    with spoiled_collisions():
        return core_verilog(small_design(name))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
@each_design()
def test_the_core_follows_its_model(name, case):
    design = small_design(name)
    with closing(NativeCore(harsh_verilog(name), CORE_NAME, Ports.of(design))) as core:
        assert play(core, design.protocol, case(design)) is None
