"""The classifier's input stage, from data or from what its parameters declare."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from msgspec.structs import replace

from ...errors import InputError, check_integer
from ...inputs import UNKNOWN, Binned, Categories, Cells, LevelColumn, Stage, whole_range
from ...machine import Array
from ...memory import NotTrainedError
from ...parameters import is_auto
from ..config import MAX_UNITS
from . import rule
from .config import MAX_COUNTS, ClassifierConfig
from .machines import CountingMachine
from .neighbourhoods import FAIR_SAMPLE, sample_rows

USUAL_BINS = 10  #: where there are no rows to choose by
_SMALL_SAMPLE = 10
_BINS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 64)
_MOST_ROWS, _MOST_WORK = 20_000, 2e8
_SMOOTHING = 0.2  # about what the weight floor does for a pair never seen
_NEGLIGIBLE = 0.003  # accuracy that is not worth more units


@dataclass(frozen=True)
class Request:
    """What `bins` and `bounds` say about one column."""

    name: str
    bins: Any
    bounds: Any

    @property
    def is_declared(self) -> bool:
        """Whether its levels need no data."""
        return _is_list(self.bins) or self.bounds is not None


def requests_for(cells: Cells, bins: object, bounds: Any) -> list[Request]:
    """Each parameter is one value for all columns, a list with one for each, or a dict by name."""
    names = [cells.name(column) for column in range(cells.width)]
    if _is_list(bounds) and len(bounds) and all(isinstance(end, Real) for end in bounds):
        bounds = [None if words else bounds for words in cells.labels]
    return list(
        map(
            Request,
            names,
            _each("bins", bins, names, "auto"),
            _each("bounds", bounds, names, None),
            strict=True,
        )
    )


def check_sample(cells: Cells, requests: list[Request], has_all_classes: bool) -> None:
    """Refuse first rows that can't show the range of every undeclared column.

    A small sample will do for a measurement, whose values mostly differ. Words and codes need a fair one.
    """
    for request, values in zip(requests, cells.values.T, strict=True):
        distinct = len(np.unique(values[~np.isnan(values)]))
        is_measured = len(cells) >= _SMALL_SAMPLE and distinct >= min(0.8 * len(cells), _SMALL_SAMPLE)
        if not request.is_declared and not (has_all_classes and (is_measured or len(cells) >= FAIR_SAMPLE)):
            raise NotTrainedError(
                f"the first rows {'are too few' if has_all_classes else 'lack some classes'}, so they can't "
                f"fix the bins of {request.name!r}: give bounds, or list its edges or words in bins, or "
                "call fit on a sample first"
            )


def stage_for(cells: Cells, requests: list[Request], auto_bins: int) -> Stage:
    """Every column has a last level for blanks and unseen words."""
    cells.check_finite(may_be_blank=True)
    values = np.ascontiguousarray(cells.values.T)
    columns = (_column(*each, auto_bins) for each in zip(requests, values, cells.labels, strict=True))
    return Stage(tuple(replace(each, blank=each.value_levels) for each in columns), bool(cells.names))


def levels_of(stage: Stage, cells: Cells) -> Array:
    """Declared words are numbered in their own order, so such cells are read again."""
    return stage.encode(cells if stage.words == cells.labels else stage.read(_source(cells)))


def choose_bins(cells: Cells, units: Array, requests: list[Request]) -> int:
    """The fewest bins that classify about as well as any number does."""
    classes = max(int(units.max()) + 1, 2)
    most = int(np.clip(_MOST_WORK / cells.width / (classes + 50), 500, _MOST_ROWS))
    rows = sample_rows(np.column_stack([cells.values, units]), most)
    sample, accuracies, before = cells.take(rows), dict[int, float](), None
    # A column that is blank in all of the sample says nothing about the bins.
    is_blank = [np.isnan(column).all() for column in sample.values.T]
    requests = [
        Request(each.name, (), None) if blank else each
        for each, blank in zip(requests, is_blank, strict=True)
    ]
    for bins in _BINS:
        stage = stage_for(sample, requests, bins)
        if stage.levels != before and sum(stage.levels) * (classes + 1) <= MAX_COUNTS // 4:
            config = ClassifierConfig(levels=(before := stage.levels), classes=classes)
            accuracies[bins] = _leave_one_out(config, levels_of(stage, sample), units[rows])
    if not accuracies:
        return _BINS[0]
    if not (best := max(accuracies.values())):  # no class has a second row to test on
        return USUAL_BINS
    return next(bins for bins, accuracy in accuracies.items() if accuracy >= best - _NEGLIGIBLE)


def _leave_one_out(config: ClassifierConfig, levels: Array, units: Array) -> float:
    """The accuracy of naive Bayes, with each row classified from all the others."""
    machine, cells = CountingMachine(config), rule.active_cells(config, levels)
    machine.learn(levels, units)
    counts, totals = machine.counts[:, 1:], machine.totals[config.owners, 1:]
    totals = totals + _SMOOTHING * np.take(config.units, config.owners)[:, None]

    def supports(left_out: int) -> Array:
        logs = np.log(np.maximum(counts - left_out, 0) + _SMOOTHING)
        sums = np.tile(logs[-1], (len(cells), 1))
        rule.add_weights(logs - np.log(np.maximum(totals - left_out, _SMOOTHING)), cells, sums)
        return sums

    is_own = units[:, None] == np.arange(config.classes)
    return float(np.mean(np.where(is_own, supports(1), supports(0)).argmax(axis=1) == units))


def _column(request: Request, values: Array, words: tuple[str, ...], auto_bins: int) -> LevelColumn:
    name, bins, known = request.name, request.bins, values[~np.isnan(values)]
    if _is_list(bins) and len(bins) and all(isinstance(word, str) for word in bins):
        if len(set(bins)) < len(bins):
            raise InputError(f"bins names a category of {name!r} twice")
        return _checked(Categories(name=name, labels=tuple(map(str, bins))), "categories")
    if words and request.is_declared:
        raise InputError(
            f"column {name!r} holds words, so it takes no edges or bounds; list its words in bins"
        )
    if words:
        return _checked(Categories(name=name, labels=words), "categories; leave it out")
    if _is_list(bins):
        edges = _numbers("edges", name, bins)
        return _checked(Binned(name=name, edges=tuple(edges.tolist()), whole=_whole(known, edges)), "bins")
    count = (
        None if bins is None else check_integer("bins", auto_bins if is_auto(bins) else bins, 2, MAX_UNITS)
    )
    if request.bounds is not None:
        return _even_bins(name, _numbers("bounds", name, request.bounds), count or auto_bins, known)
    if not len(known):
        raise InputError(f"column {name!r} is blank in every row")
    column = Binned.fitted(name, known, count or len(known), whole=whole_range(known))
    if column.whole and known.min() == 0 and known.max() == len(column.edges):  # these are unit numbers
        column = replace(column, missing=float(UNKNOWN))
    return _checked(replace(column, low=float(known.min()), high=float(known.max())), "values; give bins")


def _even_bins(name: str, bounds: Array, count: int, known: Array) -> Binned:
    if len(bounds) != 2:
        raise InputError(f"the bounds of {name!r} must be a (low, high) pair")
    low, *edges, high = np.linspace(bounds[0], bounds[1], count + 1).tolist()
    return Binned(name=name, edges=tuple(edges), low=low, high=high, whole=_whole(known, bounds))


def _whole(known: Array, declared: Array) -> tuple[int, int] | None:
    """The range of a declared column's codes, if enough rows show that it holds only whole numbers."""
    return whole_range(np.append(known, np.rint(declared))) if len(known) >= FAIR_SAMPLE else None


def _numbers(what: str, name: str, given: Any) -> Array:
    are_numbers = _is_list(given) and all(isinstance(each, Real) for each in given)
    if (
        not are_numbers
        or not np.isfinite(numbers := np.array(given, float)).all()
        or (np.diff(numbers) <= 0).any()
    ):
        raise InputError(f"the {what} of {name!r} must be finite, rising numbers, not {given!r}")
    return numbers


def _checked(column: LevelColumn, advice: str) -> LevelColumn:
    if (count := column.value_levels) > MAX_UNITS:
        raise InputError(
            f"a hypercolumn has at most {MAX_UNITS:,} units, and {column.name!r} has {count:,} {advice}"
        )
    return column


def _each(parameter: str, value: Any, names: list[str], default: object) -> list[Any]:
    if isinstance(value, Mapping):
        if unknown := value.keys() - set(names):
            raise InputError(f"{parameter} names {min(map(str, unknown))!r}, which is not an input")
        return [value.get(name, default) for name in names]
    if _is_list(value) and len(value) != len(names):
        raise InputError(f"{parameter} has {len(value)} entries, for {len(names)} columns")
    return list(value) if _is_list(value) else [value] * len(names)


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _source(cells: Cells) -> Any:
    return cells.values if cells.table is None else cells.table
