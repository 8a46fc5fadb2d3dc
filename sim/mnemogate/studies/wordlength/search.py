"""The cheapest formats within a budget, found one quantity at a time."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from mnemogate.model.errors import InputError
from mnemogate.model.numbers import MAX_WIDTH

from .experiment import as_key
from .measures import Budget, Result
from .points import Point

# Fixed, not the number of cores, so that every machine tries the same points and makes the same choice.
_WIDTHS_PER_BATCH = 4
_WIDENINGS = (2, 4, 8, 16)
_TRADES = (2, 6)
_POINT_SHIFTS = (0, 1, 2)
_UNBIASED = ("half_even", "stochastic")
_RUNGS = 4


class Tried(NamedTuple):
    point: Point
    result: Result

    @property
    def price(self) -> tuple[float, int]:
        """RAM first. Then bits in all, since narrower words make smaller logic."""
        cost = self.result.cost
        bits = sum(format.width for format in self.result.formats.values())
        return cost.ram_bits if cost else math.inf, bits


class Search:
    """A descent from the starting formats, to a point that no one step improves: not a proven optimum."""

    def __init__(
        self, measure: Callable[[Sequence[Point]], list[Result]], start: Point, budget: Budget
    ) -> None:
        self._measure, self.budget = measure, budget
        self.tried: dict[str, Tried] = {}
        (self.start,) = self._try([start])
        if self.start.result.refused:
            raise InputError(f"cannot study a {start.core} core: {self.start.result.refused}")

    def best(self) -> Tried:
        """If nothing is within the budget, what comes nearest."""
        best = self.start if self.passes(self.start) else self._widened()
        while self.passes(best):
            before = best
            for quantity in self._dearest_first(best):
                best = self._refined(self._narrowed(best, quantity), quantity)
            if best is before and (best := self._traded(best)) is before:
                break
        return best

    def passes(self, tried: Tried) -> bool:
        """A learning core must also keep room to go on learning."""
        if tried.result.refused or not self.budget.surely_holds(tried.result.accuracy):
            return False
        return tried.point.frozen or not tried.result.overflows_beyond(self.start.result)

    def one_bit_less(self, tried: Tried) -> dict[str, Tried]:
        """For each quantity, its best format of one bit less, with the others as they are."""
        return {
            name: min(
                self._try(_one_bit_less(tried, name)),
                key=lambda each: (not self.passes(each), _worst_gap(each)),
            )
            for name, format in tried.result.formats.items()
            if format.width > 1
        }

    def safer_than(self, best: Tried) -> list[Tried]:
        """A few dearer points that pass, cheapest first, each clearly more accurate; at last, the start."""
        ladder, rung = [best], self.budget.allowance(best.result.accuracy) / _RUNGS
        for tried in sorted(filter(self.passes, self.tried.values()), key=_merit):
            if tried.price > ladder[-1].price and _worst_gap(tried) < _worst_gap(ladder[-1]) - rung:
                ladder.append(tried)
        if self.passes(self.start) and self.start.price > ladder[-1].price:
            ladder.append(self.start)
        return ladder[1:]

    def _try(self, points: Sequence[Point]) -> list[Tried]:
        batch = [Tried(*pair) for pair in zip(points, self._measure(points), strict=True)]
        self.tried |= {as_key(tried.point): tried for tried in batch}
        return batch

    def _cheapest(self, best: Tried, points: Sequence[Point]) -> Tried:
        better = [tried for tried in self._try(points) if self.passes(tried) and tried.price < best.price]
        return min(better, key=_merit, default=best)

    def _widened(self) -> Tried:
        """Each quantity alone, then all together, by more and more bits."""
        start, formats = self.start, self.start.result.formats
        for extra in _WIDENINGS:
            widths = {name: min(format.width + extra, MAX_WIDTH) for name, format in formats.items()}
            points = [_resized(start, name, width) for name, width in widths.items()]
            together = {name: spec for point in points for name, spec in point.formats.items()}
            batch = self._try([*points, dataclasses.replace(start.point, formats=together)])
            if passing := list(filter(self.passes, batch)):
                return min(passing, key=_merit)
        return min(self.tried.values(), key=_worst_gap)

    def _dearest_first(self, best: Tried) -> list[str]:
        """The quantity that saves most RAM gets the first claim on the budget."""
        formats = {name: format for name, format in best.result.formats.items() if format.width > 1}
        narrower = self._try([_resized(best, name, format.width - 1) for name, format in formats.items()])
        return [name for _, name in sorted(zip((tried.price for tried in narrower), formats, strict=True))]

    def _narrowed(self, best: Tried, quantity: str) -> Tried:
        """Down through the widths, with the point where the memory puts it, until a whole batch fails."""
        while True:
            width = best.result.formats[quantity].width
            widths = range(width - 1, 0, -1)[:_WIDTHS_PER_BATCH]
            cheaper = self._cheapest(best, [_resized(best, quantity, each) for each in widths])
            if cheaper is best or cheaper.result.formats[quantity].width > widths[-1] + 1:
                return cheaper
            best = cheaper

    def _refined(self, best: Tried, quantity: str) -> Tried:
        """More bits off, where another rounding or another place for the point allows it."""
        while best.result.formats[quantity].width > 1:
            cheaper = self._cheapest(best, _one_bit_less(best, quantity))
            if cheaper is best:
                break
            best = cheaper
        return best

    def _traded(self, best: Tried) -> Tried:
        """A bit off one quantity, paid for with more bits in another that costs less RAM."""
        formats, points = best.result.formats, []
        for quantity, narrower in self.one_bit_less(best).items():
            if narrower.price[0] < best.price[0]:
                points += [
                    _resized(narrower, other, min(format.width + extra, MAX_WIDTH))
                    for other, format in formats.items()
                    for extra in _TRADES
                    if other != quantity
                ]
        return self._cheapest(best, points)


def _resized(tried: Tried, quantity: str, width: int) -> Point:
    return tried.point.with_format(quantity, f"{width} {tried.result.formats[quantity].rounding}")


def _one_bit_less(tried: Tried, quantity: str) -> list[Point]:
    """A frozen core's weights are rounded once, by the host, so only their point is worth moving."""
    format = tried.result.formats[quantity]
    variants = [
        dataclasses.replace(
            format, width=format.width - 1, fraction=format.fraction - 1 + shift, rounding=rounding
        )
        for rounding in dict.fromkeys([format.rounding, *([] if tried.point.frozen else _UNBIASED)])
        for shift in _POINT_SHIFTS
    ]
    placed = [tried.point.with_format(quantity, variant.spec) for variant in variants]
    return [_resized(tried, quantity, format.width - 1), *placed]


def _worst_gap(tried: Tried) -> float:
    return math.inf if tried.result.refused else tried.result.accuracy.worst_gap


def _merit(tried: Tried) -> tuple[tuple[float, int], float]:
    return tried.price, _worst_gap(tried)
