import re
from dataclasses import replace

import pytest
from amaranth_boards.icebreaker import ICEBreakerPlatform
from amaranth_boards.tang_nano_9k import TangNano9kPlatform
from amaranth_boards.ulx3s import ULX3S_85F_Platform

from mnemogate.hw.boards import BOARDS, choose_lanes, estimate, flow, synthesize
from mnemogate.hw.boards.catalog import Resources
from mnemogate.hw.boards.clocks import choose_clock, clock_choices
from mnemogate.hw.boards.estimates import ram_blocks
from mnemogate.hw.boards.fit import DoesNotFitError, check_fit, fitting_designs
from mnemogate.hw.design import RamUse, Timing, design_for
from mnemogate.hw.protocol import Verb
from mnemogate.model import Cmac, Hopfield
from mnemogate.model.errors import InputError
from tests.cores.catalogue import small_design
from tests.toy import ToyConfig, ToyDesign, ToyMachine, toy_design


class Laned(ToyDesign):
    """Each lane has a RAM and two multipliers, and past 32 of them it gets no faster."""

    def default_lanes(self):
        return 64 if self.config.cells > 512 else 8

    def lane_choices(self):
        return [1, 2, 4, 8, 16, 32, 64]

    def rams(self):
        return [RamUse("sums", self.config.cells // self.lanes, 8 if self.frozen else 16, self.lanes)]

    def multipliers(self):
        return 0 if self.frozen else 2 * self.lanes

    def timing(self):
        return {Verb.RECALL: Timing(max(32 / self.lanes, 1), 1)}


def laned(cells, **options):
    return Laned(ToyMachine(ToyConfig(cells)), **options)


@pytest.mark.parametrize(
    ("name", "platform"),
    [("icebreaker", ICEBreakerPlatform), ("tangnano9k", TangNano9kPlatform), ("ulx3s", ULX3S_85F_Platform)],
)
def test_pins_agree_with_amaranth_boards(name, platform):
    pins, clock, uart = (
        BOARDS[name].pinout,
        platform().lookup(platform.default_clk),
        platform().lookup("uart"),
    )
    lines = {line.name: line.ios[0].names for line in uart.ios}
    assert (clock.ios[0].names, lines["rx"], lines["tx"]) == ([pins.clock], [pins.rx], [pins.tx])
    assert platform().default_clk_frequency == pins.crystal_mhz * 1e6


@pytest.mark.parametrize(
    ("board", "ram", "blocks"),
    [
        ("icebreaker", RamUse("", 256, 16), 1),
        ("icebreaker", RamUse("", 257, 16), 2),
        ("icebreaker", RamUse("", 1089, 16), 5),
        ("icebreaker", RamUse("", 32, 19, weights=False), 2),
        ("icebreaker", RamUse("", 32, 19, weights=False, writable=False), 0),
        ("icebreaker", RamUse("", 4, 45, weights=False), 0),
        ("ulx3s", RamUse("", 100, 16, weights=False), 1),
        ("ulx3s", RamUse("", 2, 1), 1),
        ("ulx3s", RamUse("", 32, 19, weights=False), 0),
        ("ulx3s", RamUse("", 512, 37), 2),
        ("ulx3s", RamUse("", 5000, 9), 3),
    ],
)
def test_blocks_of_one_ram(board, ram, blocks):
    assert ram_blocks(ram, BOARDS[board].family.ram) == blocks


def test_the_bridges_buffers_count_where_they_take_blocks():
    blocks = {
        (board, bus): estimate(toy_design(), board, bus).ram_blocks
        for board in ("ulx3s", "icebreaker")
        for bus in (None, "axi")
    }
    assert blocks == {
        ("ulx3s", None): 3,
        ("ulx3s", "axi"): 1,
        ("icebreaker", None): 1,
        ("icebreaker", "axi"): 1,
    }


def test_lanes_are_limited_by_the_default_gain_multipliers_and_ram():
    assert choose_lanes(laned(512), "ulx3s").lanes == 8
    assert choose_lanes(laned(1024), "ulx3s").lanes == 32
    assert choose_lanes(laned(1024), "icebreaker").lanes == 16
    assert [each.lanes for each in fitting_designs(laned(1024, frozen=True), "icebreaker")] == [
        16,
        8,
        4,
        2,
        1,
    ]


def test_logic_limits_the_lanes_too():
    design = design_for(Hopfield(40, bits=6))
    wide = design.with_options(lanes=8)
    small = replace(BOARDS["ulx3s"], capacity=Resources(estimate(wide, "ulx3s").luts - 1, 10**6, 200, 100))
    assert estimate(wide, small).shortage.startswith(f"needs about {small.capacity.luts + 1:,} LUTs")
    assert (estimate(wide, small).ram_fits, estimate(wide, small).fits) == (True, False)
    best = choose_lanes(design, "ulx3s")
    tight = replace(small, capacity=replace(small.capacity, luts=estimate(best, "ulx3s").luts - 1))
    assert choose_lanes(design, tight).lanes < best.lanes


@pytest.mark.parametrize("name", ["bcpnn-soft", "bcpnn-wide"])
def test_a_core_that_gowins_placer_gives_up_on_does_not_fit(name):
    """Neither uses three quarters of the flip-flops, yet nextpnr searches for minutes and finds no place."""
    needed = estimate(small_design(name), "tangnano9k")
    assert needed.flip_flops < 0.75 * needed.board.capacity.flip_flops
    assert "flip-flops, and the Tang Nano 9K (GW1NR-9C) has room for" in needed.shortage


def test_the_next_lane_count_is_tried_even_where_logic_falls_faster_than_lanes():
    design = design_for(Cmac(16, 64, bounds=[(0, 1)] * 2, target_bounds=(-1, 1)))
    half = estimate(design.with_options(lanes=8), "icebreaker")
    board = replace(half.board, capacity=replace(half.board.capacity, luts=half.luts))
    assert choose_lanes(design, board).lanes == 8


def advice(design, board):
    with pytest.raises(DoesNotFitError) as refusal:
        check_fit(design, board)
    return str(refusal.value).partition("What would fit: ")[2].split("; or ")


def test_a_refusal_says_what_would_fit():
    assert advice(laned(1024, lanes=64), "icebreaker") == ["--lanes 16"]
    *options, smaller = advice(laned(10_240, lanes=1), "icebreaker")
    assert [option.partition(" --lanes")[0] for option in options] == [
        *("--frozen", "--board tangnano9k", "--board ulx3s", "--board xc7")
    ]
    assert "fit --board icebreaker" in smaller


@pytest.mark.slow
def test_the_advice_for_many_tilings_synthesises_within_the_board():
    memory = Cmac(64, 65, bounds=[(0, 1)] * 2, target_bounds=(-1, 1))
    said = advice(design_for(memory, lanes=64), "icebreaker")
    options = [each for each in said if each.startswith("--")]
    assert options
    for option in options:
        board = re.search(r"--board (\w+)|$", option)[1] or "icebreaker"
        design = design_for(memory, lanes=int(option.split()[-1]), frozen="--frozen" in option)
        flow.check_capacity(BOARDS[board], synthesize(design, board).resources)


def test_clocks_can_make_their_baud_rate():
    board = BOARDS["icebreaker"]
    assert clock_choices(board, 1_000_000) == [12, *board.pinout.pll_mhz]
    assert clock_choices(board, 6_000_000) == [48, 54, 60, 66]
    assert (choose_clock(board, None, 1_000_000), choose_clock(board, None, 6_000_000)) == (
        board.pinout.default_mhz,
        48,
    )
    for mhz, baud, message in (
        (35, 1_000_000, "not 35"),
        (None, 12_000_000, "no clock"),
        (None, 5, "baud must be"),
    ):
        with pytest.raises(InputError, match=message):
            choose_clock(board, mhz, baud)


@pytest.mark.parametrize("board", ["ulx3s", "tangnano9k"])
def test_only_rates_that_the_usb_bridge_makes_are_accepted(board):
    for baud in 115_200, 921_600, 1_500_000, 2_000_000, 3_000_000:
        assert clock_choices(BOARDS[board], baud)
    for baud, nearest in (1_700_000, "1,500,000"), (2_400_000, "2,000,000"), (4_000_000, "3,000,000"):
        with pytest.raises(InputError, match=f"USB bridge .* nearest rate is {nearest}"):
            clock_choices(BOARDS[board], baud)
