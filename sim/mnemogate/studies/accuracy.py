"""Fixed point beside float and a baseline, on rows that none of them learned."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from sklearn.base import clone

from mnemogate.model.memory import Memory, Score

from .split import hold_out

FIXED, FLOAT = "fixed point", "float"
#: A smaller table is a handful of patterns to store, and holding some out would say nothing.
FEWEST_ROWS_TO_SPLIT = 20
MOST_SCORED_ROWS = 50_000


@dataclass(frozen=True)
class Accuracy:
    """`scores` has each contender's figures on `rows`, the main one first."""

    scores: dict[str, list[Score]]
    rows: pd.DataFrame
    is_held_out: bool
    training_rows: int
    fixed: Memory
    floating: Memory

    @property
    def where(self) -> str:
        return f"{len(self.rows):,} {'held-out' if self.is_held_out else 'learned'} rows"


def compare_with_float(
    memory: Memory, table: pd.DataFrame, targets: Sequence[str], seed: int = 0
) -> Accuracy:
    """`memory` has learned the whole table. Twins with its parameters learn the part that is not held out."""
    is_held_out = memory.generalises and len(table) >= FEWEST_ROWS_TO_SPLIT
    training, rows = hold_out(table, seed=seed) if is_held_out else (table, table)
    rows = sample(rows, seed)
    fixed = clone(memory).fit_table(training, targets) if is_held_out else memory
    floating = type(fixed)(**fixed.float_parameters()).fit_table(training, targets)
    scores = {FIXED: fixed.assess(rows, seed), FLOAT: floating.assess(rows, seed)}
    if baseline := fixed.baseline(training, rows, seed):
        scores[baseline[0]] = [baseline[1]]
    return Accuracy(scores, rows, is_held_out, len(training), fixed, floating)


def sample(table: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    return table if len(table) <= MOST_SCORED_ROWS else table.sample(MOST_SCORED_ROWS, random_state=seed)
