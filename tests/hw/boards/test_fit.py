import pytest
from amaranth_boards.icebreaker import ICEBreakerPlatform
from amaranth_boards.tang_nano_9k import TangNano9kPlatform
from amaranth_boards.ulx3s import ULX3S_85F_Platform

from mnemogate.hw.boards import BOARDS, choose_lanes, estimate
from mnemogate.hw.boards.fit import DoesNotFitError, check_fit, fitting_designs, ram_blocks
from mnemogate.hw.boards.flow import check_clock, clock_choices, usual_clock
from mnemogate.hw.design import RamUse, Timing
from mnemogate.hw.protocol import Verb
from mnemogate.model.errors import InputError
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
    assert choose_lanes(laned(1024), "icebreaker").lanes == 4
    assert [each.lanes for each in fitting_designs(laned(1024, frozen=True), "icebreaker")] == [
        16,
        8,
        4,
        2,
        1,
    ]


def test_a_refusal_says_what_would_fit():
    with pytest.raises(DoesNotFitError, match=r"needs about 64 RAM blocks.* has 30.*: --lanes 4$"):
        check_fit(laned(1024, lanes=64), "icebreaker")
    with pytest.raises(DoesNotFitError) as refusal:
        check_fit(laned(10_240, lanes=1), "icebreaker")
    assert str(refusal.value).endswith(
        "--frozen; or --board tangnano9k; or --board ulx3s; or --board xc7; "
        "or a memory with about 7,600 words, where this has 10,240"
    )
    check_fit(laned(7_600, lanes=1), "icebreaker")


def test_clocks_can_make_their_baud_rate():
    board = BOARDS["icebreaker"]
    assert clock_choices(board, 1_000_000) == [12, *board.pinout.pll_mhz]
    assert clock_choices(board, 6_000_000) == [48, 54, 60, 66]
    assert (usual_clock(board, 1_000_000), usual_clock(board, 6_000_000)) == (board.pinout.default_mhz, 48)
    for mhz, baud, message in (
        (35, 1_000_000, "not 35"),
        (None, 12_000_000, "no clock"),
        (None, 5, "baud must be"),
    ):
        with pytest.raises(InputError, match=message):
            check_clock(board, mhz, baud)
