"""Whether a core's RAM fits a board, known without synthesis."""

from collections.abc import Iterator
from dataclasses import dataclass

from mnemogate.hw.buses.uart.wire import buffer_bytes
from mnemogate.hw.design import Design, RamUse
from mnemogate.model.errors import InputError

from .catalog import BOARDS, BlockRam, Board, find_board

_LEAST_GAIN = 1.1  # in speed, for more lanes to be worth their logic


class DoesNotFitError(InputError):
    """The design needs `excess` times as much of something as the board has."""

    excess = 1.0

    @classmethod
    def of(cls, board: Board, what: str, needed: int, available: int) -> "DoesNotFitError":
        error = cls(
            f"this core needs {needed:,} {what}, and the {board.title} has {available:,}; "
            "try fewer lanes, --frozen, fewer bits or a larger board"
        )
        error.excess = needed / available
        return error


@dataclass(frozen=True)
class Estimate:
    """Block RAM and DSP blocks by formula. Logic is known only after synthesis."""

    board: Board
    ram_blocks: int
    dsps: int  #: at most; multipliers beyond the board's, or that its tools cannot time, become logic

    @property
    def fits(self) -> bool:
        return self.ram_blocks <= self.board.capacity.ram_blocks

    @property
    def ram_bits(self) -> int:
        return self.ram_blocks * self.board.family.ram.bits

    def __str__(self) -> str:
        verdict = "fits" if self.fits else "does not fit"
        return (
            f"{self.board.title}: about {self.ram_blocks:,} of {self.board.capacity.ram_blocks} RAM blocks "
            f"and at most {self.dsps} DSP blocks; the RAM {verdict}"
        )


def estimate(design: Design, board: str | Board, bus: str | None = None) -> Estimate:
    """With the UART bridge's buffers if `bus` is "uart", as it is by default where there is a pinout."""
    board = find_board(board)
    rams = design.rams()
    if (bus or default_bus(board)) == "uart" and not board.family.has_spram:
        rams = [*rams, RamUse("frames", buffer_bytes(design.protocol), 8, copies=2)]
    blocks = sum(ram.copies * ram_blocks(ram, board.family.ram) for ram in rams)
    uses_dsps = board.family.has_dsp and design.multipliers() <= board.capacity.dsps
    return Estimate(board, blocks, design.multipliers() if uses_dsps else 0)


def default_bus(board: Board) -> str:
    return "uart" if board.pinout else "axi"


def ram_blocks(ram: RamUse, block: BlockRam) -> int:
    """The blocks of one copy. As Yosys does, it packs slices of a deep RAM side by side in a wide shape."""

    def blocks_in(depth: int, width: int) -> int:
        has_enables = width >= block.enables_from
        unit = (block.byte if has_enables else width) if ram.writable else 1
        return _ceil(_ceil(ram.depth, depth) * _ceil(ram.width, unit) * unit, width)

    blocks = min(blocks_in(*shape) for shape in block.shapes)
    worth_a_block = block.soft_ram_bits if ram.writable else block.soft_rom_bits
    return blocks if ram.weights or ram.depth * ram.width > worth_a_block * blocks else 0


def fitting_designs(design: Design, board: str | Board, bus: str | None = None) -> list[Design]:
    """The design at each worthwhile lane count whose RAM fits, the fastest first.

    The core's default lane count is where more logic stops paying, and a DSP block for each multiplier is
    all that a board can give, so only the smallest that fits may go past either.
    """
    board = find_board(board)
    useful: list[Design] = []
    for candidate in _at_each_lane_count(design):
        if estimate(candidate, board, bus).fits and (
            not useful or _is_worthwhile(candidate, useful[-1], board)
        ):
            useful.append(candidate)
    return useful[::-1]


def choose_lanes(design: Design, board: str | Board, bus: str | None = None) -> Design:
    """What `build` tries first; the design as it is, if no lane count fits."""
    return next(iter(fitting_designs(design, board, bus)), design)


def check_fit(design: Design, board: str | Board, bus: str | None = None) -> None:
    """Refuses a design whose RAM is too large, and says what would fit."""
    needed = estimate(design, board, bus)
    if not needed.fits:
        remedies = "; or ".join(_remedies(design, needed.board, bus))
        raise DoesNotFitError(
            f"this core needs about {needed.ram_blocks:,} RAM blocks, and the {needed.board.title} has "
            f"{needed.board.capacity.ram_blocks}. What would fit: {remedies}"
        )


def _remedies(design: Design, board: Board, bus: str | None) -> Iterator[str]:
    if fitting := fitting_designs(design, board, bus):
        yield f"--lanes {fitting[0].lanes}"
        return
    if fitting_designs(type(design)(design.machine, frozen=True), board, bus):
        yield "--frozen"
    yield from (
        f"--board {other.name}"
        for other in BOARDS.values()
        if other != board and fitting_designs(design, other)
    )
    least = min(estimate(each, board, bus).ram_blocks for each in [design, *_at_each_lane_count(design)])
    words = design.machine.state_words
    fewer = _about(words * board.capacity.ram_blocks / least)
    yield f"a memory with about {fewer:,} words, where this has {words:,}"


def _is_worthwhile(wider: Design, narrower: Design, board: Board) -> bool:
    return (
        wider.lanes <= wider.default_lanes()
        and wider.multipliers() <= max(board.capacity.dsps, narrower.multipliers())
        and _LEAST_GAIN * _cycles(wider) <= _cycles(narrower)
    )


def _at_each_lane_count(design: Design) -> list[Design]:
    return [
        type(design)(design.machine, lanes=lanes, frozen=design.frozen) for lanes in design.lane_choices()
    ]


def _cycles(design: Design) -> float:
    return sum(timing.interval for timing in design.timing().values())


def _about(count: float) -> int:
    """Rounded down to two digits."""
    unit = 10 ** max(len(str(int(count))) - 2, 0)
    return int(count) // unit * unit


def _ceil(amount: int, unit: int) -> int:
    return -(-amount // unit)
