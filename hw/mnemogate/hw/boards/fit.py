"""Which lanes suit a board, and what would fit if none do."""

import bisect
from collections.abc import Iterator

from mnemogate.hw.design import AnyDesign, design_for
from mnemogate.model.errors import InputError
from mnemogate.model.memory import AnyMemory

from .catalog import BOARDS, Board, find_board
from .estimates import Estimate, estimate

_LEAST_GAIN = 1.1  # in speed, for more lanes to be worth their logic
_SURELY_FITS, _MAY_FIT = 0.85, 1.3  # of the board's logic, since its estimate may be off either way
_LEAVES_ROOM_FOR_RAW = 0.92


class DoesNotFitError(InputError):
    """The design needs `excess` times as much of something as the board has."""

    def __init__(self, message: str, excess: float = 1.0) -> None:
        super().__init__(message)
        self.excess = excess

    @classmethod
    def of(cls, board: Board, what: str, needed: int, available: int) -> DoesNotFitError:
        message = f"this core needs {needed:,} {what}, and the {board.title} has {available:,}"
        return cls(message, needed / available)


def best_fit(
    memory: AnyMemory,
    board: str | Board,
    *,
    frozen: bool = False,
    lanes: int | None = None,
    bus: str | None = None,
) -> Estimate:
    """The estimate for the core that `build` tries first: the fastest that fits, or else the nearest."""
    for raw in True, False:
        design = design_for(memory, lanes=lanes, frozen=frozen, raw=raw)
        best = estimate(design if lanes else choose_lanes(design, board, bus), board, bus)
        # Python and the C driver can send levels, so the input stage is the first thing to give up.
        if not (design.protocol.inputs and best.ram_fits) or _has_room(best, _LEAVES_ROOM_FOR_RAW):
            break
    return best


def choose_lanes(design: AnyDesign, board: str | Board, bus: str | None = None) -> AnyDesign:
    """The design at the fastest lane count that fits or, if none does, at the one that comes nearest."""
    return _best(design, find_board(board), bus, 1.0).design


def fitting_designs(design: AnyDesign, board: str | Board, bus: str | None = None) -> list[AnyDesign]:
    """The design at each worthwhile lane count whose RAM fits, the fastest first. It counts no logic.

    The core's default lane count is where more logic stops paying, and a DSP block for each multiplier is
    all that a board can give, so only the smallest that fits may go past either.
    """
    board = find_board(board)
    useful: list[AnyDesign] = []
    for candidate in _at_each_lane_count(design):
        is_better = not useful or _is_worthwhile(candidate, useful[-1], board)
        if is_better and estimate(candidate, board, bus).ram_fits:
            useful.append(candidate)
    return useful[::-1]


def check_fit(design: AnyDesign, board: str | Board, bus: str | None = None) -> None:
    """Refuse a design that cannot fit. One whose logic is near the limit is left to synthesis."""
    needed = estimate(design, board, bus)
    if not needed.ram_fits or needed.excess > _MAY_FIT:
        raise with_advice(DoesNotFitError(f"this core {needed.shortage}", needed.excess), needed)


def with_advice(error: DoesNotFitError, failed: Estimate) -> DoesNotFitError:
    """The same error, which also says what would fit."""
    return DoesNotFitError(f"{error}. What would fit: {'; or '.join(_remedies(failed))}", error.excess)


def _remedies(failed: Estimate) -> Iterator[str]:
    """Each is estimated in full, with room to spare, and names its lanes."""
    design, board, bus = failed.design, failed.board, failed.bus
    options = {"": (design, board, bus)}
    if not design.frozen:
        options["--frozen "] = design.with_options(frozen=True), board, bus
    options |= {
        f"--board {other.name} ": (design, other, other.default_bus)
        for other in BOARDS.values()
        if other != board
    }
    for option, where in options.items():
        best = _best(*where, _SURELY_FITS)
        if _has_room(best, _SURELY_FITS) and (option or best.design.lanes != design.lanes):
            yield f"{option}--lanes {best.design.lanes}"
            if not option:
                return
    yield f"a smaller memory, which `mnemogate fit --board {board.name}` finds from your data"


def _best(design: AnyDesign, board: Board, bus: str | None, share: float) -> Estimate:
    """The fastest that takes at most this share of the board's logic, or else the smallest."""
    designs = fitting_designs(design, board, bus)
    if not designs:
        estimates = (estimate(each, board, bus) for each in _at_each_lane_count(design))
        return min(estimates, key=lambda each: each.ram_blocks)
    fastest, *others = (estimate(each, board, bus) for each in designs)
    if _has_room(fastest, share) or not others:
        return fastest
    # Each look at the logic takes a while, and fewer lanes never take more of it.
    first = bisect.bisect_left(others, True, hi=len(others) - 1, key=lambda each: _has_room(each, share))
    return others[first]


def _has_room(needed: Estimate, share: float) -> bool:
    room = needed.room
    return needed.ram_fits and max(needed.luts / room.luts, needed.flip_flops / room.flip_flops) <= share


def _is_worthwhile(wider: AnyDesign, narrower: AnyDesign, board: Board) -> bool:
    has_dsps = wider.multipliers() <= max(board.capacity.dsps, narrower.multipliers())
    return (
        wider.lanes <= wider.default_lanes()
        and (has_dsps or not board.family.has_dsp)
        and _LEAST_GAIN * _cycles(wider) <= _cycles(narrower)
    )


def _at_each_lane_count(design: AnyDesign) -> list[AnyDesign]:
    return [design.with_options(lanes=lanes) for lanes in design.lane_choices()]


def _cycles(design: AnyDesign) -> float:
    return sum(timing.interval for timing in design.timing().values())
