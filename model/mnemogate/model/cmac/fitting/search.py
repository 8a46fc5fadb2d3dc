"""How `fit` settles what is "auto": a hill climb on held-out error, weighed against RAM.

A search runs in float and its budget counts operations, so its choices do not depend on the computer.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from ...errors import InputError
from ...inputs import Stage
from ...progress import track
from ..config import CmacConfig
from ..machine import BaseCmacMachine
from .problem import Problem

#: Makes some part of a choice smaller (-1) or larger (1).
type Move[Choice] = Callable[[Choice, int], Choice]

#: The rate at which cuts and splines go on learning. One sample then moves a fitted answer only a little.
RATE_AFTER_FIT = 1 / 16
#: A table with fewer rows cannot tell choices apart, so it gets the first guess.
FEWEST_ROWS = 8
_MOST_ROWS = 1 << 16

_ERROR_FLOOR = 1e-8  # of the variance: about what 16 bits can hold
_CLASS_ERROR_FLOOR = 0.01  # classes that are all but separate gain nothing from wider margins
_SMALL_BOARD_BITS = 90_000
_MODEST_BITS_PER_ROW = 600
_OVER_THE_LIMIT = 1e100


@dataclass(frozen=True)
class Trained:
    """A memory, and the choices that its configuration does not show."""

    inputs: Stage
    machine: BaseCmacMachine
    passes: int | None = None
    smoothing: float | None = None


class Search[Choice: Hashable](ABC):
    """Looks for the best choice within one kind of tiling."""

    kind: ClassVar[str]

    def __init__(self, problem: Problem) -> None:
        self.whole, self.problem = problem, problem.sample(_MOST_ROWS)
        self.parameters, self.given = problem.parameters, problem.parameters.given
        #: The operations that it may still spend. The first trial is always made.
        self.budget = math.inf
        self._floor = _CLASS_ERROR_FLOOR if self.parameters.classes else _ERROR_FLOOR
        self._costs: dict[Choice, float] = {}

    @abstractmethod
    def first_guess(self) -> Choice: ...

    @abstractmethod
    def moves(self) -> Iterator[Move[Choice]]:
        """One for each part of a choice that the user left open."""

    @abstractmethod
    def config(self, choice: Choice) -> CmacConfig:
        """A float configuration of that size. Raises `InputError` if there can be none."""

    @abstractmethod
    def held_out_error(self, choice: Choice) -> float: ...

    @abstractmethod
    def trained(self, choice: Choice) -> Trained:
        """On the whole table, in the arithmetic asked for."""

    def best(self) -> Choice:
        choice, before, moves = self.first_guess(), None, list(self.moves())
        while choice != before and (len(self.problem) >= FEWEST_ROWS or self.is_too_large(choice)):
            before = choice
            for move in track(moves, f"Trying {self.kind}"):
                choice = self.climb(choice, move)
        return choice

    def climb(self, choice: Choice, move: Move[Choice]) -> Choice:
        """Repeat a move, one way or the other, for as long as it pays."""
        for direction in (-1, 1):
            start = choice
            while self.cost(choice) > self.cost(trial := move(choice, direction)) * self.problem.doubt:
                choice = trial
            if choice != start:
                break
        return choice

    def final_passes(self, passes: int) -> int:
        """For the whole table: as many steps as won on the sample, and two passes so that one is averaged."""
        if "passes" in self.given:
            return passes
        return max(math.ceil(passes * len(self.problem) / len(self.whole)), min(passes, 2))

    def is_too_large(self, choice: Choice) -> bool:
        return self.parameters.excess_bits(self.config(choice)) > 0

    def cost(self, choice: Choice) -> float:
        if choice not in self._costs:
            self._costs[choice] = self._cost(choice)
        return self._costs[choice]

    def error(self, choice: Choice) -> float:
        """The held-out error within a choice's cost."""
        return self.cost(choice) / self.price(choice, self.config(choice)) - self._floor

    def price(self, choice: Choice, config: CmacConfig) -> float:
        """The factor on the error. Doubling a modest RAM must cut the error by 1%, and a large one by 20%."""
        # Classes differ pair by pair, so the RAM that they need grows faster than their number.
        modest = _SMALL_BOARD_BITS * config.outputs ** (1.4 if config.classes else 1)
        size = config.ram_bits / min(modest, _MODEST_BITS_PER_ROW * len(self.problem))
        return float(size**0.01 * (1 + size**4) ** (1 / 16))

    def _cost(self, choice: Choice) -> float:
        try:
            config = self.config(choice)
        except InputError:
            return math.inf
        if excess := self.parameters.excess_bits(config):
            return _OVER_THE_LIMIT * excess  # so that a climb heads for the limit
        if self.budget <= 0:
            return math.inf
        error = self.held_out_error(choice) if len(self.problem) >= FEWEST_ROWS else 1
        return (error + self._floor) * self.price(choice, config)


def stepped[Choice: Hashable](value: Choice, direction: int, ladder: tuple[Choice, ...]) -> Choice:
    """The next value of a ladder, or the same one at its end."""
    return ladder[min(max(ladder.index(value) + direction, 0), len(ladder) - 1)]
