"""What a search chose, and why it stopped there."""

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from mnemogate.model.memory import Memory, Usage
from mnemogate.model.numbers import Format

from .measures import Accuracy, Budget, Cost, Result
from .points import Point


@dataclass(frozen=True)
class Choice:
    """`memory` is the very model that was scored on the unseen rows."""

    memory: Memory
    point: Point
    budget: Budget
    searched: Result  #: on the search's folds
    confirmed: Result  #: on the rows that the search never saw
    start: Result  #: the starting formats, on the search's folds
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
        return _cost(self.confirmed)

    @property
    def start_cost(self) -> Cost:
        return _cost(self.start)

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
            saved = _cost(self.searched).ram_bits - _cost(narrower).ram_bits
            if self.rejected and saved >= 0:
                return "One bit fewer passed the search, but the held-out data asked for more margin."
            return "One bit fewer would save nothing, since other formats grow to make up for it."
        if self.budget.holds(accuracy):
            return f"With one bit fewer the loss is {loss_text(accuracy)}, which may be over the budget."
        cause = _cause(self.searched.usage.get(name), narrower.usage.get(name), narrower.formats[name])
        return f"With one bit fewer the loss is {loss_text(accuracy)}, {cause}."


def loss_text(accuracy: Accuracy) -> str:
    return "{:.2%} ({:.2%} to {:.2%})".format(*accuracy.loss)


def _cost(result: Result) -> Cost:
    assert result.cost is not None
    return result.cost


def _cause(before: Usage | None, after: Usage | None, format: Format) -> str:
    """Whichever sign of trouble grew."""
    causes = [f"its step grows to {format.step:.3g}"]
    if before and after and after.rounded_to_zero > 1.1 * before.rounded_to_zero:
        causes.append(f"{after.rounded_to_zero:,} updates round to zero, up from {before.rounded_to_zero:,}")
    if before and after and after.saturations > 1.1 * before.saturations:
        causes.append(f"{after.saturations:,} values overflow, up from {before.saturations:,}")
    return "as " + " and ".join(causes)
