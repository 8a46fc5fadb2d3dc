"""The data, the seeds and the memory that all of a study's points share."""

import hashlib
import json
import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mnemogate.model.errors import InputError, check_integer
from mnemogate.model.memory import Memory, Score
from mnemogate.model.modelfile import plain
from mnemogate.model.storage import source_digest

from ..split import hold_out
from .points import Point, as_spec, respecified

MIN_ROWS = 20
MAX_FOLDS = 20
FINAL = -1  #: the trial that trains on all of the search's rows, and is scored on those it never saw
_PARTS = 4
_CONFIRMATION_SHARE = 0.2
_LARGE_TABLE_ROWS = 50_000
_FEWEST_CUES = 500
_MOST_CUES = 5000


class Trial(NamedTuple):
    training: pd.DataFrame
    scored: pd.DataFrame
    seed: int


class Trials:
    """The search's folds, and the final trial.

    A memory that does not generalise is meant to restore what it has stored. So it stores every row, and
    what each trial holds out is the damage done to the cues.
    """

    def __init__(
        self, table: pd.DataFrame, targets: Sequence[str], folds: int | None, seed: int, holds_rows_out: bool
    ) -> None:
        if holds_rows_out and len(table) < MIN_ROWS:
            raise InputError(f"a study holds rows out, so it needs {MIN_ROWS}; the table has {len(table)}")
        self.table, self.targets, self.holds_rows_out = table, tuple(targets), holds_rows_out
        self.seed = check_integer("seed", seed, 0, 2**32 - 1)
        default = 2 if len(table) >= _LARGE_TABLE_ROWS else _PARTS
        most = min(MAX_FOLDS, len(table) // 2) if holds_rows_out else MAX_FOLDS
        self.folds = check_integer("folds", default if folds is None else folds, 1, most)

    def __getitem__(self, fold: int) -> Trial:
        table, seed = self.table, (self.seed + 1 + fold) % 2**32
        if not self.holds_rows_out:
            cued = np.random.default_rng(seed).permutation(len(table))[:_MOST_CUES]
            return Trial(table, table.iloc[np.tile(cued, -(-_FEWEST_CUES // len(cued)))], seed)
        seen, unseen = hold_out(table, _CONFIRMATION_SHARE, self.seed)
        if fold == FINAL:
            return Trial(seen, unseen, seed)
        parts = np.random.default_rng([self.seed, 1]).permutation(len(seen)) % max(self.folds, _PARTS)
        return Trial(seen[parts != fold], seen[parts == fold], seed)


class Reference(NamedTuple):
    """A trial, with the float memory that learned it."""

    trial: Trial
    memory: Memory
    score: Score


@dataclass(frozen=True, eq=False)
class Experiment:
    """All that a worker needs. `parameters` are the float memory's, with every automatic choice pinned."""

    trials: Trials
    estimator: type[Memory]
    parameters: dict[str, Any]
    bits: int | None
    formats: dict[str, str]
    board: str | None
    sources: str

    @classmethod
    def around(cls, memory: Memory, trials: Trials, board: str | None) -> "Experiment":
        """`memory` is fitted, in fixed point, with the formats that the study starts from."""
        given = memory.get_params(deep=False)
        formats = {name: as_spec(format) for name, format in (given["formats"] or {}).items()}
        return cls(
            trials, type(memory), memory.float_parameters(), given["bits"], formats, board, study_sources()
        )

    @cached_property
    def digest(self) -> str:
        """Covers everything that a result depends on."""
        trials = self.trials
        description = [
            *(list(trials.table.columns), trials.targets, trials.folds, trials.seed),
            *(
                self.estimator.__qualname__,
                self.parameters,
                self.bits,
                self.formats,
                self.board,
                self.sources,
            ),
        ]
        rows = pd.util.hash_pandas_object(trials.table, index=False).to_numpy().tobytes()
        return hashlib.sha256(as_key(description).encode() + rows).hexdigest()[:24]

    def reference(self, point: Point, fold: int) -> Reference:
        """Kept for the next point, since a sweep of formats shares its float memories."""
        kept = vars(_local).setdefault("references", OrderedDict())
        key = self.digest, as_key(point.parameters), fold
        if key not in kept:
            trial = self.trials[fold]
            memory = self._fitted(point, trial)
            kept[key] = Reference(trial, memory, main_score(memory, trial))
        kept.move_to_end(key)
        while len(kept) > self.trials.folds + 1:
            kept.popitem(last=False)
        return kept[key]

    def trained(self, point: Point, fold: int) -> Memory:
        """The point's fixed-point memory."""
        trial, in_float, _ = self.reference(point, fold)
        bits = self.bits if point.bits is None else point.bits
        changed = {
            name: respecified(self.formats.get(name, ""), spec) for name, spec in point.formats.items()
        }
        formats = self.formats | changed or None
        if point.frozen:
            return in_float.quantize(bits, formats)
        return self._fitted(point, trial, bits=bits, formats=formats)

    def _fitted(self, point: Point, trial: Trial, **arithmetic: Any) -> Memory:
        parameters = self.parameters | point.parameters | arithmetic | {"random_state": trial.seed}
        return self.estimator(**parameters).fit_table(trial.training, self.trials.targets)


_local = threading.local()  # a cluster's worker runs several points at once


def main_score(memory: Memory, trial: Trial) -> Score:
    return memory.assess(trial.scored, trial.seed)[0]


def as_key(value: Any) -> str:
    return json.dumps(plain(value), sort_keys=True)


def study_sources() -> str:
    """The digest of the code behind a result."""
    return source_digest("mnemogate.model", "mnemogate.hw", __package__)
