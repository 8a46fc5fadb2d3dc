"""The BCPNN classifier, as an estimator."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from ...arguments import FormatSpecs, Rows
from ...errors import InputError, check_integer, check_number
from ...machine import Array, Machine
from ...memory import NotTrainedError, Usage, thumbnail
from ...modelfile import ArrayReader, Header
from ...parameters import draw_seed, is_auto
from ...tasks.classify import ClassEncoding, Classifier, Labelled
from ...tilings.base import MAX_TILINGS
from ...tilings.cuts import MAX_TESTS
from ..config import MAX_UNITS
from ..sparsity.plasticity import WiringCost
from ..sparsity.pruning import BEST_RULE, rule_name
from . import summary, twins, version1
from .binning import USUAL_BINS, check_sample, choose_bins, levels_of, requests_for, stage_for
from .config import DEFAULT_BITS, ClassifierConfig, check_forgetting, with_formats
from .machines import ClassifierMachine, CountingMachine, FrozenClassifierMachine
from .neighbourhoods import FAIR_SAMPLE, choose_cuts, with_invented_rows

_CUTS_AN_EDGE, _MOST_CUT_BINS = 4, 16
_NO_FLOOR = -14.0  # about the thesis's background activity, squared


@dataclass(frozen=True, kw_only=True)
class BinnedEncoding(ClassEncoding):
    """`auto_bins` is what "auto" stood for."""

    auto_bins: int = field(compare=False)


class BcpnnClassifier(Classifier[BinnedEncoding, ClassifierConfig, ClassifierMachine]):
    """Counts how often each input's units meet each class, in one pass. See docs/bcpnn-classifier.md.

    Parameters
    ----------
    bins : int, "auto", None, list or dict
        The most units for a column of numbers. None gives every value its own; "auto" tries several. A list
        or a dict has an entry for each column, which may also be its edges, or its words.
    bounds : pair, list or dict, optional
        The (low, high) of all columns of numbers, or of each. Its bins are then even, and need no data.
    tilings : int, optional
        Learn from this many hidden hypercolumns, each of which sees a few inputs together.
    cuts : int
        The yes-or-no questions that a tiling asks. It has 2**cuts units.
    spare_classes : int
        Units for classes that arrive later.
    forgetting : float
        The share of every count that is lost with each new row. 0 never forgets.
    bits : int or None
        Width of weights. None selects float arithmetic.
    formats : dict, optional
        Formats for single quantities: `count`, `trace` (a count's logarithm), `weight`.
    weight_floor : float, "auto" or None
        The lowest log weight, in nats.
    density : float, optional
        Keep only this share of the synapses, in a memory that only recalls.
    pruning : str or int
        Which synapses go first; as for `Bcpnn`.
    random_state : int or None
        Seeds the tilings and pruning.
    """

    encoding_type = BinnedEncoding
    machine_types = (CountingMachine, FrozenClassifierMachine)

    def __init__(
        self,
        *,
        bins: object = "auto",
        bounds: ArrayLike | None = None,
        tilings: int | None = None,
        cuts: int = 6,
        spare_classes: int = 0,
        forgetting: float = 0.0,
        bits: int | None = DEFAULT_BITS,
        formats: FormatSpecs = None,
        weight_floor: float | str | None = "auto",
        density: float | None = None,
        pruning: str | int = BEST_RULE,
        random_state: int | None = 0,
    ) -> None:
        self.bins = bins
        self.bounds = bounds
        self.tilings = tilings
        self.cuts = cuts
        self.spare_classes = spare_classes
        self.forgetting = forgetting
        self.bits = bits
        self.formats = formats
        self.weight_floor = weight_floor
        self.density = density
        self.pruning = pruning
        self.random_state = random_state

    @property
    def weights_(self) -> Array:
        """log P(unit | class) / P(unit) in nats, with a row for each unit and a column for each class."""
        return twins.log_weights(self.local_machine())[:, np.argsort(self.encoding_.classes)]

    @property
    def biases_(self) -> Array:
        """log P(class) in nats."""
        return twins.log_priors(self.local_machine())[np.argsort(self.encoding_.classes)]

    def predict_proba(self, X: Rows) -> Array:
        """The softmax of the classes' support. Inputs that depend on each other make it overconfident."""
        return softmax(self.current()._sorted_supports(X), axis=1)

    def prune(self, density: float, rule: str | int = BEST_RULE) -> Self:
        """A recall-only twin that keeps this share of the synapses. The rest weigh 0."""
        if self.density is not None and check_number("density", density) > self.density:
            raise InputError(f"density {density:g} is above the {self.density:g} left")
        machine = twins.with_fewer_synapses(self.local_machine(), density, rule, self._generator())
        return self.with_machine(machine).set_params(density=density, pruning=rule_name(rule))

    def quantize(self, bits: int | None = None, formats: FormatSpecs = None) -> Self:
        """A fixed-point twin with the same counts, as far as its formats hold them."""
        bits = DEFAULT_BITS if bits is None else bits
        twin = self.with_machine(twins.quantized(self.local_machine(), bits, formats))
        return twin.set_params(bits=bits, formats=formats)

    def float_parameters(self) -> dict[str, object]:
        """Parameters that train the same algorithm in float, with the number of bins pinned."""
        bins = self.current().encoding_.auto_bins if is_auto(self.bins) else self.bins
        return super().float_parameters() | {"bins": bins}

    def smaller(self) -> list[dict[str, object]]:
        """Fewer tilings or cuts; without tilings, fewer bins."""
        if tiling := self.config_.tiling:
            steps = {"tilings": tiling.tilings // 2, "cuts": tiling.tests - 1}
            return [{name: size} for name, size in steps.items() if size]
        widest = max(
            (each.value_levels for each in self.encoding_.inputs.columns if not each.words), default=0
        )
        has_counts = is_auto(self.bins) or isinstance(self.bins, int | None)
        return [{"bins": 2 * widest // 3}] if has_counts and widest > 2 else []

    def profile(self) -> dict[str, Usage]:
        """How counts, their logarithms and weights have used their formats."""
        return summary.profile(self.local_machine())

    def describe(self) -> dict[str, str]:
        """Sizes, what was learned, the classes' units and each input's levels, in words."""
        return summary.describe(self.current().encoding_, self.local_machine())

    def plasticity(self) -> WiringCost:
        """Every unit has a place for a synapse into every class, so none needs an index."""
        synapses = (self.config_.cells - 1) * self.config_.classes
        return WiringCost(synapses, synapses, 0.0, 0)

    def weight_image(self) -> tuple[str, Array]:
        """The weights, with a row for each class."""
        return "Log weights in nats, from the column's unit to the row's class", thumbnail(self.weights_.T)

    def check_consistent(self) -> None:
        """Refuse a file whose columns or classes do not fit its machine."""
        inputs, classes, config = self.encoding_.inputs, self.encoding_.classes, self.config_
        has_blanks = all(column.blank == column.value_levels for column in inputs.columns)
        if inputs.levels != config.levels or not has_blanks or not 0 < len(classes) <= config.classes:
            raise InputError("damaged: its columns or classes do not fit its hypercolumns")

    @staticmethod
    def upgrade(header: Header, read: ArrayReader) -> ArrayReader:
        """See `Memory.upgrade`."""
        return version1.upgrade(header, read)

    def _fit(self, examples: Labelled) -> tuple[BinnedEncoding, ClassifierMachine]:
        encoding = self._encoding(examples, may_search=True)
        levels = levels_of(encoding.inputs, examples.inputs)
        machine = self._new_machine(encoding, levels, rows=len(levels))
        machine.learn(levels, examples.units)
        if self.density is None:
            return encoding, machine
        return encoding, twins.with_fewer_synapses(machine, self.density, self.pruning, self._generator())

    def _start(self, first: Labelled) -> tuple[BinnedEncoding, ClassifierMachine]:
        """Bins are for good, so the first rows must be a fair sample unless every column is declared."""
        if self.density is not None:
            raise InputError("a classifier with a density only recalls, so it cannot start empty: call fit")
        classes = len(first.classes) + self._spares()
        requests = requests_for(first.inputs, self.bins, self.bounds)
        if not all(request.is_declared for request in requests):
            check_sample(first.inputs, requests, has_all_classes=len(np.unique(first.units)) == classes > 1)
            encoding = self._encoding(first, may_search=len(first.units) >= FAIR_SAMPLE)
            return encoding, self._new_machine(encoding, levels_of(encoding.inputs, first.inputs))
        if classes < 2:
            raise NotTrainedError(
                "name the classes to come with partial_fit's classes, or give spare_classes"
            )
        encoding = self._encoding(first, may_search=False)
        sample = with_invented_rows(levels_of(encoding.inputs, first.inputs), encoding.inputs.levels)
        return encoding, self._new_machine(encoding, sample)

    def _encoding(self, examples: Labelled, may_search: bool) -> BinnedEncoding:
        cells, bins = examples.inputs, USUAL_BINS
        requests = requests_for(cells, self.bins, self.bounds)
        if shape := self._tiling_shape():
            # An input needs only as many edges as its share of the cuts can use.
            bins = min(max(math.prod(shape) // (_CUTS_AN_EDGE * cells.width), 2), _MOST_CUT_BINS)
        elif may_search and any(is_auto(request.bins) for request in requests):
            bins = choose_bins(cells, examples.units, requests)
        inputs = stage_for(cells, requests, bins)
        return BinnedEncoding(inputs=inputs, target=examples.target, classes=examples.classes, auto_bins=bins)

    def _new_machine(self, encoding: BinnedEncoding, sample: Array, rows: int = 0) -> CountingMachine:
        """`sample` holds the levels that any tilings are chosen from."""
        inputs, tiling, overlap_bits = encoding.inputs, None, 0
        rule_name(self.pruning)
        if shape := self._tiling_shape():
            categorical = [position for position, words in enumerate(inputs.words) if words]
            seed = draw_seed(self.random_state)
            tiling, overlap_bits = choose_cuts(sample, inputs.levels, categorical, shape, seed)
        # A tiling has many units that one class never shows, which makes that stronger evidence.
        floor = (-8.0 if tiling else -4.0) if is_auto(self.weight_floor) else self.weight_floor
        config = ClassifierConfig(
            levels=inputs.levels,
            classes=max(len(encoding.classes) + self._spares(), 2),
            tiling=tiling,
            overlap_bits=overlap_bits,
            forgetting=check_forgetting(self.forgetting),
            weight_floor=_NO_FLOOR if floor is None else check_number("weight_floor", floor, -40, 0),
        )
        return CountingMachine(with_formats(config, self.bits, self.formats, rows))

    def _tiling_shape(self) -> tuple[int, int] | None:
        cuts = check_integer("cuts", self.cuts, 1, MAX_TESTS)
        return (
            None if self.tilings is None else (check_integer("tilings", self.tilings, 1, MAX_TILINGS), cuts)
        )

    def _spares(self) -> int:
        return check_integer("spare_classes", self.spare_classes, 0, MAX_UNITS)

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(draw_seed(self.random_state))

    def _learner(self) -> Machine[ClassifierConfig]:
        if isinstance(super()._learner(), FrozenClassifierMachine):
            raise InputError("a pruned or frozen classifier only recalls; fit starts a new one")
        return self.machine_

    def _supports(self, levels: Array) -> Array:
        return self.local_machine().supports(levels) * self._margin_step

    @property
    def _margin_step(self) -> float:
        return self.config_.nats_per_support

    @property
    def _class_units(self) -> int:
        return self.config_.classes

    def _answer_and_learn(self, levels: Array, units: Array) -> Array:
        answers = self.machine_.recall(levels)[0]
        self.machine_.learn(levels, units)
        return answers
