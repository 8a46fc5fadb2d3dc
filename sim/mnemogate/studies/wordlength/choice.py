"""What a search chose, and why it stopped there."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from mnemogate.model.memory import Memory, Usage
from mnemogate.model.numbers import Format

from .measures import Accuracy, Budget, Cost, Result
from .points import Point

_CLEAR_GROWTH = 1.1


@dataclass(frozen=True)
class Choice:
    """`memory` is the very model that was scored on the unseen rows."""

    memory: Memory
    point: Point
    budget: Budget
    searched: Result  #: on the search's folds
    confirmed: Result  #: on the rows that the search never saw
    start: Result  #: the starting formats, on the search's folds
    start_cost: Cost  #: of the starting formats, trained as `memory` was
    narrower: dict[str, Result]  #: each quantity one bit narrower
    rejected: int  #: cheaper choices that the unseen rows did not confirm
    tried: pd.DataFrame

    @property
    def core(self) -> str:
        return self.point.core

    @property
    def formats(self) -> dict[str, Format]:
        return self.confirmed.formats

    @property
    def cost(self) -> Cost:
        return self.confirmed.built

    @property
    def ram_share(self) -> float:
        """Of the same kind of core with the starting formats."""
        return self.cost.ram_bits / self.start_cost.ram_bits

    @property
    def shortfall(self) -> str:
        """Why the choice is not good enough, or nothing."""
        if not self.budget.surely_holds(self.searched.accuracy):
            return f"no formats were surely within {self.budget} of float"
        if not self.budget.holds(self.confirmed.accuracy):
            return f"the held-out data did not confirm that it is within {self.budget} of float"
        if self.cost.fits is False:
            return f"within the budget it needs {self.cost.ram_blocks:,} RAM blocks, more than the board has"
        return ""

    @property
    def met(self) -> bool:
        return not self.shortfall

    def figures(self) -> dict[str, Any]:
        accuracy = self.confirmed.accuracy
        return {
            "met": self.met,
            "shortfall": self.shortfall,
            "formats": {name: format.spec for name, format in self.formats.items()},
            **asdict(self.cost),
            "start_ram_bits": self.start_cost.ram_bits,
            "ram_share": self.ram_share,
            "score": accuracy.score._asdict(),
            "float_score": accuracy.reference._asdict(),
            "loss": accuracy.loss._asdict(),
            "search_loss": self.searched.accuracy.loss._asdict(),
            "rejected": self.rejected,
        }

    def limits(self) -> list[str]:
        """In plain words, why each quantity is no narrower."""
        return [
            f"{name} stays at {format.width} bit{'s' * (format.width > 1)}. {self._limit(name)}"
            for name, format in self.formats.items()
        ]

    def _limit(self, name: str) -> str:
        narrower = self.narrower.get(name)
        if narrower is None:
            return "Nothing is narrower."
        if narrower.refused:
            return f"One bit fewer is refused: {narrower.refused}."
        accuracy = narrower.accuracy
        if self.budget.surely_holds(accuracy):
            if not self.point.frozen and narrower.overflows_beyond(self.start):
                return "One bit fewer keeps the budget only by overflowing, which leaves no room to learn."
            if narrower.built.ram_bits > self.searched.built.ram_bits or not self.rejected:
                return "One bit fewer would save nothing, since other formats grow to make up for it."
            return "One bit fewer passed the search, but the study stepped back to a safer point."
        if self.budget.holds(accuracy):
            return f"With one bit fewer the loss is {loss_text(accuracy)}, not surely within the budget."
        causes = " and ".join(_causes(name, self.searched, narrower))
        return f"With one bit fewer the loss is at best {loss_text(accuracy)}: {causes}."


def loss_text(accuracy: Accuracy) -> str:
    return "{:z.2%} ({:z.2%} to {:z.2%})".format(*accuracy.loss)


def _causes(name: str, before: Result, after: Result) -> Iterator[str]:
    """What the lost bit took away, and whichever signs of trouble grew."""
    format = after.formats[name]
    if format.step > before.formats[name].step:
        yield f"its step grows to {format.step:.3g}"
    else:
        yield f"its range shrinks to {format.low * format.step:.3g} to {format.high * format.step:.3g}"
    was, now = (result.usage.get(name, Usage(0, 0)) for result in (before, after))
    if now.rounded_to_zero > _CLEAR_GROWTH * was.rounded_to_zero:
        yield f"{now.rounded_to_zero:,} updates round to zero, up from {was.rounded_to_zero:,}"
    if now.saturations > _CLEAR_GROWTH * was.saturations:
        yield f"{now.saturations:,} values overflow, up from {was.saturations:,}"
