import pytest

from mnemogate.hw.boards import BOARDS, count_resources, estimate
from mnemogate.hw.export.package import core_files
from mnemogate.model.output import OutputDirectory
from mnemogate.sim import tools, verify
from mnemogate.sim.gates import verify_gates
from tests.cores.catalogue import NAMES, small_design
from tests.hw.export.firmware import STRICT

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("name", NAMES)]


def test_its_ice40_netlist_matches_the_model(name):
    verify_gates(small_design(name)).check()


@pytest.mark.parametrize("board", BOARDS)
def test_its_estimate_is_near_what_is_built(name, board):
    design = small_design(name)
    guess, built = estimate(design, board), count_resources(design, board)
    assert guess.ram_blocks == pytest.approx(built.ram_blocks, rel=0.1)
    assert guess.luts == pytest.approx(built.luts, rel=0.25)


def test_its_package_lints_compiles_and_verifies(name, tmp_path):
    OutputDirectory(tmp_path).write(core_files(small_design(name), "axi", "core"))
    assert tools.run(["verilator", "--lint-only", "--quiet", "rtl/core.v"], tmp_path) == ""
    tools.run(["cc", *STRICT, "-c", "driver/core.c"], tmp_path)
    verify(small_design(name), bus="axi", simulator="native").check()
