"""What `fit` does: learn a table, within a board and an error limit, and say how well."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sklearn.base import clone

from mnemogate.hw import boards
from mnemogate.hw.boards.catalog import find_board
from mnemogate.hw.design import AnyDesign, design_for
from mnemogate.model.errors import InputError
from mnemogate.model.memory import AnyMemory
from mnemogate.model.tables import TableSource, is_numeric, read_table, rows_with_targets

from .assessment import Assessment, Split
from .fullness import board_figures, fullness
from .recipe import Recipe
from .split import FEWEST_ROWS, hold_out
from .text import aligned

if TYPE_CHECKING:
    from mnemogate.hw.boards.estimates import Estimate

    from .wordlength.choice import Choice
    from .wordlength.study import Study

Progress = Callable[[str], None]

_FOLDS = 5
_ROWS_FOR_ONE_FOLD = 10_000
_ROWS_TO_TRUST_CHOICES = 50_000  # a dozen choices cannot flatter a score on so many


@dataclass(frozen=True)
class Needs:
    """What the user asks of the core. See `fit_memory`."""

    board: str | None = None
    max_error: float | None = None
    error: str = "largest"
    frozen: bool = False
    lanes: int | None = None


@dataclass(frozen=True, repr=False)
class Fit:
    """`memory` has learned every row. Without test rows, `accuracy` is of a twin that learned only some."""

    memory: AnyMemory
    design: AnyDesign | None  #: None for a memory that has no core, such as a float one
    rows: int
    accuracy: Assessment
    estimate: Estimate | None  #: for the board, if one was named
    choice: Choice | None  #: if sizes and formats had to be searched

    @property
    def shortfall(self) -> str:
        """Why it does not fit the board or meet the error limit, or nothing."""
        return self.choice.shortfall if self.choice else ""

    def facts(self) -> dict[str, str]:
        """Its accuracy and size in words."""
        facts = self.accuracy.facts()
        if self.design:
            facts["RAM"] = f"{self.design.ram_bits:,} bits"
        if self.choice:
            widths = [f"{name} {format.width} bits" for name, format in self.choice.formats.items()]
            chosen = ", ".join(filter(None, [self.choice.point.sizes, *widths]))
            facts["search"] = f"of {len(self.choice.tried)} points it chose {chosen}"
        if self.estimate:
            facts["estimate"] = str(self.estimate)
        return facts

    def figures(self) -> dict[str, Any]:
        """The same as numbers, for JSON."""
        return {
            "memory": self.memory.describe(),
            "held_out": self.accuracy.is_held_out,
            "scores": {who: self.accuracy.figures(who) for who in self.accuracy.scores},
            "beats_baseline": not self.accuracy.warning,
            "ram_bits": self.design and self.design.ram_bits,
            "rival_bits": self.accuracy.rival_bits,
            "board": self.estimate and board_figures(self.estimate),
            "search": self.choice and self.choice.figures(),
            "met": not self.shortfall,
        }

    def summary(self, title: str) -> str:
        """The facts under a title, and above it a warning if the memory has learned nothing useful."""
        return f"{self.accuracy.warning}\n{aligned({title: self.facts()})}".lstrip()

    def __repr__(self) -> str:
        return self.summary(f"{type(self.memory).__name__} on {self.rows:,} rows")


def fit_memory(
    untrained: AnyMemory,
    data: TableSource,
    *,
    targets: Sequence[str] = (),
    test: TableSource | None = None,
    progress: Progress = lambda message: None,
    **needs: Any,
) -> Fit:
    """Learn a table, and score the result on rows that it did not learn.

    Parameters
    ----------
    untrained
        An estimator, which is left as it is.
    data, targets, test
        The table, the columns to predict, and another table to score on in place of held-out rows.
    board
        Choose the most accurate sizes and formats that fit this board.
    max_error, error
        Choose the cheapest sizes and formats whose `error`, "largest" or "rms", is at most `max_error`.
        Where the answers are not numbers, the limit is on the share that are wrong.
    frozen, lanes
        The core's options.

    If the needs cannot be met, the result is the nearest memory, and its `shortfall` says why.
    """
    return Fitter(untrained, data, targets, test, Needs(**needs), progress).fit()


class Fitter:
    """Learns the table once. `fit` can then be asked again, for a memory that takes less of the board."""

    def __init__(
        self,
        untrained: AnyMemory,
        data: TableSource,
        targets: Sequence[str],
        test: TableSource | None,
        needs: Needs,
        progress: Progress,
    ) -> None:
        self.untrained, self.needs, self.progress = untrained, needs, progress
        self.targets = [targets] if isinstance(targets, str) else targets
        self.table = rows_with_targets(read_table(data), self.targets)
        types = {str(name): float if is_numeric(column) else str for name, column in self.table.items()}
        self.test = None if test is None else rows_with_targets(read_table(test, types=types), self.targets)
        self.limit = None
        if needs.max_error is not None:
            from .wordlength.limits import ErrorLimit

            self.limit = ErrorLimit(needs.max_error, needs.error)
        if needs.board:
            find_board(needs.board)
        progress(f"Learning {len(self.table):,} rows")
        self.unconstrained = clone(untrained).fit_table(self.table, self.targets)

    def fit(self, *, thorough: bool = False, room: float = 1.0) -> Fit:
        """If `thorough`, rivals are scored too, and on a small table the twin makes its own choices."""
        needs, choice = self.needs, None
        memory = self.unconstrained.freeze() if needs.frozen else self.unconstrained
        chooses_again = thorough and len(self.table) < _ROWS_TO_TRUST_CHOICES
        estimate, recipe = self._estimate(memory), None if chooses_again else Recipe.of(memory)
        if self.limit or (estimate and fullness(estimate) > room):
            self.progress(f"Searching sizes and formats for {self.limit or f'the {needs.board}'}")
            with warnings.catch_warnings(action="ignore"):  # a search overflows on purpose
                study = self._study()
                choice = study.choose(self.limit, frozen=needs.frozen, lanes=needs.lanes, room=room)
            memory, recipe = choice.memory, study.experiment.recipe(choice.point, fold=0)
            estimate = self._estimate(memory)
        design = estimate.design if estimate else self._design(memory, required=thorough)
        with warnings.catch_warnings():
            if self.test is None:  # a twin's troubles are not the user's
                warnings.simplefilter("ignore")
            accuracy = self._assess(memory, recipe)
            if thorough:
                self.progress("Comparing with float and with other methods")
                accuracy = accuracy.with_rivals()
        return Fit(memory, design, len(self.table), accuracy, estimate, choice)

    def _estimate(self, memory: AnyMemory) -> Estimate | None:
        board = self.needs.board
        return boards.best_fit(memory, board, lanes=self.needs.lanes) if board else None

    def _design(self, memory: AnyMemory, required: bool) -> AnyDesign | None:
        try:
            return design_for(memory, lanes=self.needs.lanes)
        except InputError:
            if required:
                raise
            return None

    def _study(self) -> Study:
        from .wordlength.study import Study

        return Study(
            self.untrained,
            self.table,
            self.targets,
            board=self.needs.board,
            folds=_FOLDS if FEWEST_ROWS <= len(self.table) < _ROWS_FOR_ONE_FOLD else 1,
            seed=self._seed,
            jobs=1,
            progress=False,
            fitted=self.unconstrained,
        )

    @property
    def _seed(self) -> int:
        seed = self.untrained.get_params()["random_state"]
        return seed if isinstance(seed, int) else 0

    def _assess(self, memory: AnyMemory, recipe: Recipe | None) -> Assessment:
        table, targets = self.table, self.targets
        if self.test is not None:
            return Assessment.of(memory, targets, Split(table, self.test, "test"))
        if memory.generalises and len(table) >= FEWEST_ROWS:
            training, rows = hold_out(table, seed=self._seed, targets=targets)
            train = recipe.in_fixed_point if recipe else clone(self.untrained).fit_table
            with suppress(InputError):  # the rows that are left may be too few, or have only one class
                return Assessment.of(train(training, targets), targets, Split(training, rows, "held-out"))
        return Assessment.of(memory, targets, Split(table, table, "learned"))
