import re

import pytest
from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from mnemogate.hw.boards import BOARDS, count_resources, estimate, flow, route, synthesize, yowasp
from mnemogate.hw.boards.clocks import clock_choices
from mnemogate.hw.boards.fit import DoesNotFitError
from mnemogate.hw.boards.flow import pack
from mnemogate.hw.boards.routing import run_nextpnr
from mnemogate.hw.buses.catalog import bus_verilog
from mnemogate.hw.design import RamUse
from mnemogate.hw.ram import Ram
from mnemogate.hw.verilog import CORE_NAME, to_verilog
from mnemogate.model.errors import ToolError
from mnemogate.sim.gates import verify_gates
from tests.toy import ToyConfig, ToyDesign, ToyMachine, toy_design

SHAPES = [(11, 16), (1089, 16), (900, 6), (2500, 11), (300, 37), (5400, 3), (700, 20)]


class Rams(wiring.Component):
    address: In(13)
    data: In(37)
    enable: In(1)
    words: Out(37).array(len(SHAPES))

    def elaborate(self, platform):
        m = Module()
        for (depth, width), word in zip(SHAPES, self.words, strict=True):
            m.submodules[f"table_{depth}"] = ram = Ram(width, depth)
            m.d.comb += [
                ram.read_address.eq(self.address),
                ram.write_address.eq(~self.address),
                word.eq(ram.read_data),
            ]
            m.d.comb += [ram.write_data.eq(self.data), ram.write_enable.eq(self.enable)]
        return m


class RamsDesign(ToyDesign):
    def rams(self):
        return [RamUse("", depth, width) for depth, width in SHAPES]


@pytest.mark.parametrize(
    "board", [pytest.param(name, marks=[pytest.mark.slow] * (name != "icebreaker")) for name in BOARDS]
)
def test_the_estimate_is_within_a_tenth_of_what_yosys_builds(board):
    design = RamsDesign(ToyMachine(ToyConfig()))
    built = synthesize(
        design, board, bus="stream", verilog=to_verilog(Rams(), CORE_NAME)
    ).resources.ram_blocks
    assert estimate(design, board, "stream").ram_blocks == pytest.approx(built, rel=0.1)


def test_weights_that_miss_block_ram_are_an_error():
    verilog = bus_verilog(toy_design(cells=2), "stream").replace("words [0:1]", "words [0:2]")
    with pytest.raises(ToolError, match="did not land in block RAM"):
        synthesize(toy_design(cells=2), "icebreaker", bus="stream", verilog=verilog)


def test_two_drivers_of_one_net_are_an_error():
    verilog = f"module {CORE_NAME}(input a, b, c, output o); assign o = a & b; assign o = a | c; endmodule"
    with pytest.raises(ToolError, match="conflict"):
        synthesize(toy_design(), "icebreaker", verilog=verilog)


@pytest.mark.parametrize(
    ("said", "error"),
    [
        ("Unable to find legal placement for all cells", DoesNotFitError),
        ("IO 'rx' is unconstrained", ToolError),
    ],
)
def test_a_placer_that_gives_up_means_that_the_core_does_not_fit(said, error, monkeypatch, tmp_path):
    def fail(command, directory):
        raise ToolError(f"nextpnr failed: ERROR: {said}")

    monkeypatch.setattr(yowasp, "run", fail)
    with pytest.raises(error):
        run_nextpnr(BOARDS["tangnano9k"], 27, 1, 6_000, tmp_path)


def test_a_missing_tool_says_how_to_get_it(tmp_path):
    with pytest.raises(ToolError, match=r"pip install '\.\[boards\]'"):
        yowasp.run("yowasp-absent", tmp_path)


@pytest.mark.slow
def test_the_ice40_netlist_matches_the_model_through_the_uart():
    verify_gates(toy_design(terms=5), bus="uart", requests=300).check()


@pytest.mark.slow
def test_seeds_share_a_netlist_and_name_their_critical_paths():
    routed = route(toy_design(), "icebreaker", seeds=[1, 2, 3])
    assert routed.fmax_mhz == sorted(run.fmax_mhz for run in routed.runs)[1]
    assert len({run.fmax_mhz for run in routed.runs}) > 1
    assert all("m.bus" in run.critical_path for run in routed.runs)


@pytest.mark.slow
@pytest.mark.parametrize("board", ["icebreaker", "ulx3s"])
def test_counted_resources_are_those_of_a_routed_build(board):
    assert count_resources(toy_design(), board) == route(toy_design(), board).resources


@pytest.mark.slow
def test_the_tang_nano_takes_a_pll(tmp_path):
    assert route(toy_design(), "tangnano9k", mhz=54, directory=tmp_path).mhz == 54
    assert "Achieved output frequency:    54.000 MHz" in (tmp_path / "pll.v").read_text()
    assert (tmp_path / pack(BOARDS["tangnano9k"], "toy", tmp_path)).stat().st_size > 50_000


def ulx3s_sources(mhz, folder):
    flow._write_board(BOARDS["ulx3s"], mhz, 1_000_000, "toy", folder)
    return [(folder / name).read_text() for name in ("pll.v", "board.lpf", "board.v")]


def test_the_ecp5_pll_stays_within_its_data_sheet_at_every_clock(tmp_path):
    clocks = set(clock_choices(BOARDS["ulx3s"], 1_000_000)) - {25}
    assert {65, 80, 95, 100} <= clocks
    for mhz in clocks:
        divisors = {
            name: int(n) for name, n in re.findall(r"(\w+)_DIV\((\d+)", ulx3s_sources(mhz, tmp_path)[0])
        }
        detector = 25 / divisors["CLKI"]
        oscillator = detector * divisors["CLKFB"] * divisors["CLKOP"]
        assert detector >= 10 and 400 <= oscillator <= 800 and max(divisors.values()) <= 128
        assert oscillator / divisors["CLKOS"] == mhz


def test_both_sites_of_the_esp32s_boot_pin_are_inputs_with_a_pull_up(tmp_path):
    _, constraints, top = ulx3s_sources(100, tmp_path)
    for site in "L2", "F1":
        port = re.search(rf'LOCATE COMP "(\w+)" SITE "{site}"', constraints)[1]
        assert f'IOBUF PORT "{port}" PULLMODE=UP' in constraints
        assert f"input wire {port}" in top


@pytest.mark.slow
def test_the_ulx3s_routes_with_its_own_pll_and_its_pull_ups(tmp_path):
    assert route(toy_design(), "ulx3s", mhz=85, directory=tmp_path).mhz == 85
    configuration = (tmp_path / "routed").read_text()
    assert configuration.count(".PULLMODE UP") >= 3


def test_programmers_write_the_flash():
    commands = [board.pinout.programmer.split() for board in BOARDS.values() if board.pinout]
    assert all(command == ["iceprog"] or "-f" in command for command in commands)
