"""A memory's scores on rows that it never learned, beside those of other methods."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from mnemogate.model.memory import AnyMemory, Score
from mnemogate.model.tasks import Classifier, Regressor

from .recipe import Recipe
from .report.intervals import mean_interval
from .split import FEWEST_ROWS

FIXED, FLOAT = "fixed point", "float"
_MOST_SCORED_ROWS = 50_000
_MOST_CUES = 2_000  # restoring a row takes far longer than learning it


class Split(NamedTuple):
    training: pd.DataFrame
    rows: pd.DataFrame  #: to score
    kind: str  #: what those are: "held-out", "test" or "learned"


@dataclass(frozen=True)
class Assessment:
    """`fixed` is the memory that was scored. `scores` has each method's figures, the main one first."""

    fixed: AnyMemory
    targets: Sequence[str]
    training: pd.DataFrame
    rows: pd.DataFrame
    kind: str
    scores: dict[str, list[Score]]
    baseline: str | None  #: the name of the trivial method among the scores
    rival_bits: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, fixed: AnyMemory, targets: Sequence[str], split: Split) -> Self:
        """Score a memory that has learned `split.training`, and the trivial baseline."""
        training, rows, kind = split
        most = _MOST_CUES if fixed.task == "restore" else _MOST_SCORED_ROWS
        rows = rows if len(rows) <= most else rows.sample(most, random_state=0)
        scores = {FIXED: fixed.assess(rows)}
        if baseline := fixed.baseline(training, rows):
            scores[baseline[0]] = [baseline[1]]
        return cls(fixed, targets, training, rows, kind, scores, baseline[0] if baseline else None)

    def with_rivals(self) -> Self:
        """Add the float twin and, where there are targets, what one would use in a memory's place."""
        from .rivals import rivals

        has_rivals = self.targets and self.is_held_out and len(self.training) >= FEWEST_ROWS // 2
        in_float = Recipe.of(self.fixed).in_float(self.training, self.targets)
        scores = {FIXED: self.scores[FIXED], FLOAT: in_float.assess(self.rows)}
        others = {}
        if isinstance(self.fixed, Regressor | Classifier) and has_rivals:
            others = rivals(self.fixed, self.training, self.rows)
        scores |= {name: figures for name, (figures, _) in others.items()}
        bits = {name: size for name, (_, size) in others.items()}
        return dataclasses.replace(self, scores=scores | self.scores, rival_bits=bits)

    @property
    def is_held_out(self) -> bool:
        return self.kind != "learned"

    @property
    def where(self) -> str:
        return f"{len(self.rows):,} {self.kind} rows"

    @property
    def warning(self) -> str:
        """A sentence if the memory does not surely beat the trivial baseline, or else nothing."""
        if self.baseline is None:
            return ""
        ours, theirs = self.scores[FIXED][0], self.scores[self.baseline][0]
        gain = mean_interval(
            np.subtract(ours.rows, theirs.rows, dtype=float) * (1 if ours.higher_is_better else -1)
        )
        if gain.value > 0 and not gain.low <= 0:
            return ""
        return (
            f"This memory is {'not clearly' if gain.value > 0 else 'no'} better than {self.baseline}: "
            f"{ours.name} {ours.value:.4g} against {theirs.value:.4g}, on {self.where}."
        )

    def figures(self, who: str) -> dict[str, float]:
        """One method's figures by name, with the largest error if there is one target of numbers."""
        main, *more = self.scores[who]
        figures = {score.name: score.value for score in (main, *more)}
        if main.root and not any(score.root for score in more) and len(self.targets) == 1:
            figures["largest error"] = float(np.sqrt(main.rows.max()))
        return figures

    def facts(self) -> dict[str, str]:
        """The memory's figures, and a line of the other methods' main ones."""
        facts = {name: f"{value:.4g}" for name, value in self.figures(FIXED).items()}
        facts[self.scores[FIXED][0].name] += f" on {self.where}"
        others = ", ".join(f"{who} {each[0].value:.4g}" for who, each in self.scores.items() if who != FIXED)
        return facts | ({"compare with": others} if others else {})
