"""One memory on one table: profile, sweep, search and faults."""

import inspect
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from sklearn.base import clone

from mnemogate.hw.boards.catalog import find_board
from mnemogate.hw.design import design_for
from mnemogate.hw.protocol import Verb
from mnemogate.model.errors import InputError, check_integer, check_number
from mnemogate.model.memory import Memory
from mnemogate.model.storage import PathLike, cache_directory
from mnemogate.model.tables import TableSource, read_table

from . import frames
from .choice import Choice
from .experiment import FINAL, MIN_ROWS, Experiment, Trials
from .faults import RATES, Flip
from .findings import Findings
from .measures import Budget, Measure, Result
from .points import CORES, Axes, Grid, Point
from .search import Search, Tried
from .workers import Workers

_FAULT_DRAWS = 8


class Study:
    """Compares a memory's fixed-point cores with its float reference, on the same rows and seeds.

    Parameters
    ----------
    memory
        An estimator, which is left as it is. Its `bits` and `formats` are where the study starts. Whatever
        it leaves "auto" is chosen once, and then held.
    data, targets
        A table, as `read_table` takes it, and the column or columns to predict.
    board
        Adds block RAM to each cost, and makes the search ask for a core that fits.
    folds
        How many times each point is trained and scored: by default 4, or 2 on a large table.
    jobs, scheduler
        Processes on this machine (-1 is one a core), or else the address of a Dask scheduler.
    checkpoints
        The folder that keeps finished points; by default, in the cache.
    """

    def __init__(
        self,
        memory: Memory,
        data: TableSource,
        targets: str | Sequence[str] = (),
        *,
        board: str | None = None,
        folds: int | None = None,
        seed: int = 0,
        jobs: int = -1,
        scheduler: str | None = None,
        checkpoints: PathLike | None = None,
        progress: bool = True,
    ) -> None:
        if jobs != -1:
            check_integer("jobs", jobs, 1, 1024)
        board = None if board is None else find_board(board).name
        table, targets = read_table(data), [targets] if isinstance(targets, str) else targets
        self.start = _in_fixed_point(memory).set_params(random_state=seed)
        trials = _fit(self.start, table, targets, folds, seed)
        self.experiment = Experiment.around(self.start, trials, board)
        main = self.start.assess(trials[0].scored, trials[0].seed)[0]
        self.metric, self.higher_is_better = main.name, main.higher_is_better
        self.cores = _cores_of(self.start)
        self._axes = Axes(self.experiment.parameters, self.start.machine_.formats, self.cores)
        folder = cache_directory("studies") if checkpoints is None else Path(checkpoints)
        self.workers = Workers(self.experiment, folder, jobs, scheduler, progress)

    def profile(self) -> pd.DataFrame:
        """A row for each quantity of the starting formats: its range, saturations and lost updates."""
        core = self.cores[0]
        return frames.profile_table({core: self._measure([Point(core)], "Profiling")[0]})

    def sweep(self, grid: Grid | Sequence[Grid]) -> pd.DataFrame:
        """A row for each combination of the grid's values, or of each grid in a list.

        A name is `core`, `lanes`, a parameter of the memory, or a quantity's `.width`, `.rounding`,
        `.overflow` or whole `.format`. A point that cannot be made says why under `refused`.
        """
        rows = [row for each in _as_grids(grid) for row in self._axes.expand(each)]
        results = self._measure([point for _, point in rows], "Sweeping")
        if all(math.isnan(result.accuracy.score.value) for result in results):
            raise InputError(f"no point of the sweep can be made: {results[0].refused}")
        return frames.results_table(zip((settings for settings, _ in rows), results, strict=True))

    def search(self, budget: float = 0.01, *, frozen: bool = False, slack: float = 0.0) -> Choice:
        """The cheapest formats that trail float by at most `budget` of its score, plus `slack`.

        A memory whose core cannot learn is always searched as frozen.
        """
        limit, core = Budget(budget, slack), "frozen" if frozen else self.cores[0]
        label = f"Searching for a {core} core"
        start = Point(core)
        search = Search(lambda points: self._measure(points, label), start, limit)
        if self.higher_is_better and search.start.result.accuracy.reference.value == 0:
            raise InputError(f"even in float the {self.metric} is 0; try a larger memory")
        best = search.best()
        candidates = [best, *search.safer_than(best)]
        rejected, confirmed = self._confirm(candidates, limit, label)
        chosen = candidates[rejected]
        memory = self.experiment.trained(chosen.point, FINAL)
        return Choice(
            memory=memory.freeze() if chosen.point.frozen else memory,
            point=chosen.point,
            budget=limit,
            searched=chosen.result,
            confirmed=confirmed,
            start=search.start.result,
            start_cost=self._measure([start], label, final=True)[0].built,
            narrower={name: tried.result for name, tried in search.one_bit_less(chosen).items()},
            rejected=rejected,
            tried=frames.results_table(
                ({"core": core, "chosen": tried.point == chosen.point}, tried.result)
                for tried in search.tried.values()
            ),
        )

    def faults(
        self, choice: Choice | None = None, rates: Sequence[float] = RATES, draws: int = _FAULT_DRAWS
    ) -> pd.DataFrame:
        """The score at each probability of a stored bit's flip, for a choice or the starting formats."""
        point = Point(self.cores[0]) if choice is None else choice.point
        draws = check_integer("draws", draws, 2, 10_000)
        jobs = [Flip(point, check_number("a rate of flips", rate, 0, 1), draws) for rate in rates]
        return pd.DataFrame(
            {
                "core": point.core,
                "rate": job.rate,
                "flips": damage.flips,
                **frames.interval_columns("score", damage.score),
            }
            for job, damage in zip(jobs, self.workers.run(jobs, "Flipping bits"), strict=True)
        )

    def run(
        self,
        budget: float = 0.01,
        *,
        sweep: Grid | Sequence[Grid] | None = None,
        frozen: bool = False,
        slack: float = 0.0,
    ) -> Findings:
        """All four, for both kinds of core or only the frozen one. By default it sweeps each width alone."""
        Budget(budget, slack)  # refused now, not after the sweep
        cores = ["frozen"] if frozen else self.cores
        grids = self._each_width(cores) if sweep is None else _as_grids(sweep)
        swept = self.sweep([{"core": cores[:1]} | dict(grid) for grid in grids])
        choices = {core: self.search(budget, frozen=core == "frozen", slack=slack) for core in cores}
        faults = [self.faults().assign(core="start")]
        faults += [self.faults(choice) for choice in choices.values()]
        profiled = {"start": choices[cores[0]].start} | {
            core: each.confirmed for core, each in choices.items()
        }
        trial, in_float, _ = self.experiment.reference(Point(cores[0]), FINAL)
        return Findings(
            experiment=self.experiment,
            description=self.start.describe(),
            metric=self.metric,
            higher_is_better=self.higher_is_better,
            baseline=in_float.baseline(*trial),
            profile=frames.profile_table(profiled),
            sweep=swept,
            choices=choices,
            faults=pd.concat(faults, ignore_index=True),
        )

    def _measure(self, points: Sequence[Point], label: str, final: bool = False) -> list[Result]:
        # Points that share their float memories run together, so that each worker trains those once.
        order = sorted(range(len(points)), key=lambda index: repr(points[index].parameters))
        answers = self.workers.run([Measure(points[index], final) for index in order], label)
        return [answer for _, answer in sorted(zip(order, answers, strict=True))]

    def _confirm(self, candidates: Sequence[Tried], budget: Budget, label: str) -> tuple[int, Result]:
        """The first candidate that the unseen rows confirm, or else the first that can be made."""
        results = self._measure([tried.point for tried in candidates], label, final=True)
        made = [(rank, result) for rank, result in enumerate(results) if not result.refused]
        if not made:
            raise InputError(f"the chosen formats do not suit the whole table: {results[0].refused}")
        return next((each for each in made if budget.holds(each[1].accuracy)), made[0])

    def _each_width(self, cores: Sequence[str]) -> list[Grid]:
        return [
            {"core": core, f"{name}.width": _widths_around(format.width)}
            for core, result in zip(cores, self._measure(list(map(Point, cores)), "Profiling"), strict=True)
            for name, format in result.formats.items()
        ]


def _fit(memory: Memory, table: pd.DataFrame, targets: Sequence[str], folds: int | None, seed: int) -> Trials:
    """Only a fitted memory knows whether it generalises, so a wrong guess costs a second fit."""
    trials = Trials(table, targets, folds, seed, holds_rows_out=bool(targets) and len(table) >= MIN_ROWS)
    memory.fit_table(trials[FINAL].training, targets)
    if memory.generalises != trials.holds_rows_out:
        trials = Trials(table, targets, folds, seed, holds_rows_out=memory.generalises)
        memory.fit_table(trials[FINAL].training, targets)
    return trials


def _as_grids(grids: Grid | Sequence[Grid]) -> list[Grid]:
    listed = list(grids) if isinstance(grids, Sequence) else [grids]
    if not listed or not all(isinstance(grid, Mapping) for grid in listed):
        raise InputError(f"a sweep maps names to lists of values, not {grids!r}")
    return listed


def _widths_around(width: int) -> list[int]:
    return [each for each in range(2, width + 3) if each <= 12 or each % 2 == width % 2]


def _in_fixed_point(memory: Memory) -> Memory:
    """A fresh copy. A float estimator stands for its class's default word length."""
    fresh = clone(memory)
    if fresh.bits is None:
        fresh.set_params(bits=inspect.signature(type(memory)).parameters["bits"].default)
    return fresh


def _cores_of(memory: Memory) -> list[str]:
    learns = Verb.LEARN in design_for(memory).protocol.commands
    return list(CORES if learns else CORES[1:])
