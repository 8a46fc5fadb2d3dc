"""Whether a core's RAM fits a board, known without synthesis."""

from dataclasses import dataclass

from mnemogate.hw.buses.uart.wire import buffer_bytes
from mnemogate.hw.design import Design, RamUse
from mnemogate.model.errors import InputError

from .catalog import BOARDS, BlockRam, Board, find_board


class DoesNotFitError(InputError):
    """The design needs more of something than the board has."""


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
    writable = getattr(ram, "writable", True)
    if not ram.weights and ram.depth * ram.width <= (
        block.largest_soft_ram if writable else block.largest_soft_rom
    ):
        return 0
    widest = max(width for _, width in block.shapes)

    def blocks_in(depth: int, width: int) -> int:
        has_enables = width == widest or width % block.byte == 0 < block.byte - 1
        unit = (block.byte if has_enables else width) if writable else 1
        return _ceil(_ceil(ram.depth, depth) * _ceil(ram.width, unit) * unit, width)

    return min(blocks_in(*shape) for shape in block.shapes)


def fitting_designs(design: Design, board: str | Board, bus: str | None = None) -> list[Design]:
    """The design at each lane count whose RAM fits: the fastest first, and none slower than a smaller one."""
    useful: list[Design] = []
    for candidate in _at_each_lane_count(design):
        if estimate(candidate, board, bus).fits and (not useful or _cycles(candidate) < _cycles(useful[-1])):
            useful.append(candidate)
    return useful[::-1]


def check_fit(design: Design, board: str | Board, bus: str | None = None) -> Estimate:
    """Refuses a design whose RAM is too large, and says what would fit."""
    needed = estimate(design, board, bus)
    if needed.fits:
        return needed
    board = needed.board
    least = min(
        (estimate(each, board, bus) for each in [design, *_at_each_lane_count(design)]),
        key=lambda each: each.ram_blocks,
    )
    remedies = [f"--lanes {each.lanes}" for each in fitting_designs(design, board, bus)[:1]]
    remedies += [
        f"--board {other.name}"
        for other in BOARDS.values()
        if fitting_designs(design, other) and other != board
    ]
    if not least.fits:
        share = board.capacity.ram_blocks / least.ram_blocks
        remedies.append(
            f"a memory with about {_about(share * design.machine.state_words):,} of this one's {design.machine.state_words:,} words"
        )
    raise DoesNotFitError(
        f"this core needs about {needed.ram_blocks:,} RAM blocks, and the {board.title} has "
        f"{board.capacity.ram_blocks}. What would fit: {'; or '.join(remedies)}"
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
