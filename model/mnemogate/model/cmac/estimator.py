"""The CMAC as a scikit-learn regressor."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import FormatSpecs, Row, Rows, Seed
from ..errors import InputError
from ..inputs import Cells, read_cells
from ..machine import Array, Machine
from ..memory import NotTrainedError
from ..tasks import Examples, Regressor
from ..tasks.supervised import check_rows, first_row
from ..tilings import Grids
from . import version1
from .base import BaseCmac
from .config import DEFAULT_BITS, CmacConfig
from .empty import empty_memory
from .encoding import CmacEncoding, TargetCodes, no_rows, target_scaling
from .machine import BaseCmacMachine
from .parameters import as_bounds, stated_inputs
from .runner import Runner

_LISTS = (list, tuple)


class Cmac(BaseCmac[CmacEncoding], Regressor[CmacEncoding, CmacConfig, BaseCmacMachine]):
    """Albus's cerebellar model articulation controller: a sum of one weight from each of several tilings.

    Parameters
    ----------
    tilings : how many weights an answer adds up, 1 to 1,024. A grid's tile is this many levels wide.
    levels : steps that each input is quantised to: one count, or one for each input.
    ram_bits : the most RAM that the sizes left at "auto" may take.
    degree : 0 for flat cells; 1 or 2 to interpolate with linear or quadratic B-splines.
    intervals : spline intervals along each input: one count, or one for each input.
    interactions : inputs that one spline surface spans. The answer sums a surface for each such set.
    cuts : yes-or-no tests that each tiling makes, 1 to 8, in place of a grid; 0 for none.
    smoothing : how gently `fit` follows the rows, with splines or cuts.
    periodic : inputs, by position or name, that wrap at their bounds.
    bounds : (low, high) of each input. `fit` takes missing bounds from its data.
    target_bounds : (low, high) of each output. Targets have as much room again.
    bits : word length of weights and targets, 2 to 32; None for float arithmetic.
    formats : format, rounding and overflow of weight, target, mean, count or rate.
    rate : share of the error that a step removes; 1.0 is Albus's rule.
    passes : shuffled passes that `fit` makes over its table.
    offsets : "asymmetric", or the paper's "diagonal".
    hash_size : cells in all; "auto" hashes only a table that is too large, None never does.
    depth : how many of the latest samples each step fits at once; at most 2 in fixed point.
    depth_until : step at which the depth falls to 1.
    dependent : "drop" the history that a sample depends on, or "discard" the sample as the paper does.
    average_from : step at which a second layer starts to average the weights; None for no second layer.
    decay_steps : Robbins-Monro schedule: step n has `rate / (1 + n / decay_steps)`.
    division : "shift" divides by the power of two at or below a count, as cores do; "exact" is float only.
    tunable_rate : let `configure(rate=...)` change the rate, for a multiplier in the core.
    rule : "albus", or "rls" for recursive least squares (float only, small memories).
    leak : share of an active weight that each step takes away.
    adjustable : give the core the request `adjust`, and a rate that suits a control loop.
    delay : the error of an `adjust` belongs to the input of so many calls earlier.
    random_state : seeds the search, the shuffles and stochastic rounding.
    """

    encoding_type = CmacEncoding
    least_logic: ClassVar = {"degree": 0}
    upgrade = staticmethod(version1.upgrade)
    _kept_runner: Runner | None = None

    def __init__(
        self,
        tilings: int | str = "auto",
        levels: int | Sequence[int] | str = "auto",
        *,
        ram_bits: int | None = None,
        degree: int | str = "auto",
        intervals: int | Sequence[int] | str = "auto",
        interactions: int | str = "auto",
        cuts: int | str = "auto",
        smoothing: float | str = "auto",
        periodic: Sequence[int | str] | None = None,
        bounds: ArrayLike | None = None,
        target_bounds: ArrayLike | None = None,
        bits: int | None = DEFAULT_BITS,
        formats: FormatSpecs = None,
        rate: float | str = "auto",
        passes: int | str = "auto",
        offsets: str = "asymmetric",
        hash_size: int | str | None = "auto",
        depth: int = 1,
        depth_until: int | None = None,
        dependent: str = "drop",
        average_from: int | None = None,
        decay_steps: int | None = None,
        division: str = "shift",
        tunable_rate: bool = False,
        rule: str = "albus",
        leak: float = 0.0,
        adjustable: bool = False,
        delay: int = 0,
        random_state: Seed = 0,
    ) -> None:
        self.tilings = tilings
        self.levels = levels
        self.ram_bits = ram_bits
        self.degree = degree
        self.intervals = intervals
        self.interactions = interactions
        self.cuts = cuts
        self.smoothing = smoothing
        self.periodic = periodic
        self.bounds = bounds
        self.target_bounds = target_bounds
        self.bits = bits
        self.formats = formats
        self.rate = rate
        self.passes = passes
        self.offsets = offsets
        self.hash_size = hash_size
        self.depth = depth
        self.depth_until = depth_until
        self.dependent = dependent
        self.average_from = average_from
        self.decay_steps = decay_steps
        self.division = division
        self.tunable_rate = tunable_rate
        self.rule = rule
        self.leak = leak
        self.adjustable = adjustable
        self.delay = delay
        self.random_state = random_state

    @classmethod
    def paper(cls, **parameters: Any) -> Self:
        """Aved'yan's own algorithm, in float, with our changes turned off."""
        preset: dict[str, Any] = {
            "bits": None,
            "rate": 1.0,
            "offsets": "diagonal",
            "dependent": "discard",
            "division": "exact",
        }
        return cls(**preset | parameters)

    def predict(self, X: Rows) -> Array:
        """An answer for each row."""
        return super().predict(X) if hasattr(self, "machine_") else self._empty_twin(read_cells(X)).predict(X)

    def learn_one(self, x: Row, y: Row) -> Any:
        """Learn one example, given as sequences or dicts. Returns the prediction made before it."""
        runner, row = self._kept_runner, x.tolist() if type(x) is np.ndarray else x
        is_ready = runner and runner.machine is self.machine_ and type(row) in _LISTS and not self.is_frozen
        answer = runner.learn_one(row, y) if is_ready else None  # type: ignore[union-attr]
        return super().learn_one(x, y) if answer is None else answer

    def predict_one(self, x: Row) -> Any:
        """The answer for one example: a float, or an array if there are several outputs."""
        runner, row = self._kept_runner, x.tolist() if type(x) is np.ndarray else x
        answer = (
            runner.recall_one(row)
            if runner and runner.machine is self.machine_ and type(row) in _LISTS
            else None
        )
        if answer is not None:
            return answer
        if not hasattr(self, "machine_"):
            return self._empty_twin(first_row(x, "x")).predict_one(x)
        return super().predict_one(x)

    def adjust(self, X: Rows, errors: ArrayLike, mask: ArrayLike | None = None) -> Array:
        """Answer each row, and then move that answer by `rate` times its error, in the targets' units.

        With a `delay`, the answer that moves is that of an earlier row. Outputs whose `mask` is false stay.
        """
        if not hasattr(self, "machine_"):
            state = self._start(self._examples(X, np.zeros(np.shape(errors))))
            return self._begin(state, lambda twin: twin.adjust(X, errors, mask))
        cells = self.encoding_.targets.read(self._as_columns(errors)[0], "errors", empty=True)
        answers = self._adjust(self._inputs(X, empty=True), cells, mask)
        return answers[:, 0] if self.encoding_.flat else answers

    def adjust_one(self, x: Row, error: Row, mask: ArrayLike | None = None) -> Any:
        """`adjust` for one example. Returns the answer made before the step."""
        runner, row = self._kept_runner, x.tolist() if type(x) is np.ndarray else x
        is_ready = runner and runner.machine is self.machine_ and type(row) in _LISTS and not self.is_frozen
        if runner and is_ready and mask is None and (answer := runner.adjust_one(row, error)) is not None:
            return answer
        if not hasattr(self, "machine_"):
            errors = first_row(
                dict.fromkeys(error, 0) if isinstance(error, Mapping) else np.zeros(np.size(error)), "y"
            )
            state = self._start(Examples(first_row(x, "x"), errors, errors.width == 1))
            return self._begin(state, lambda twin: twin.adjust_one(x, error, mask))
        encoding = self.encoding_
        answers = self._adjust(encoding.inputs.read_one(x), encoding.targets.read_one(error, "error"), mask)
        return float(answers[0, 0]) if encoding.flat else answers[0]

    def encode(self, X: Rows, y: Rows | None = None) -> Any:
        """The levels that the core takes for X, or the pair of those and the codes for y."""
        memory = self.current()
        levels = memory.encoding_.inputs.encode(memory._inputs(X))
        if y is None:
            return levels
        columns, flat = self._as_columns(y)
        codes = memory._runner().codes.encode(memory.encoding_.targets.read(columns, "y").numbers())
        return levels, codes[:, 0] if flat else codes

    def decode(self, codes: ArrayLike) -> Array:
        """The core's answers in the targets' units."""
        return self.current()._runner().codes.decode(np.asarray(codes))

    def status(self) -> dict[str, Any]:
        """The run-time settings and the counters."""
        return super().status() | {"clamped_inputs": self.current()._runner().clamped}

    def clear(self) -> Self:
        """Forget all that was learned; keep sizes, scaling and settings."""
        super().clear()._runner().clamped = 0
        return self

    def collision_rate(self, X: Rows) -> float:
        """The share of the tiles that X activates which hashing puts in one cell with another of them."""
        tiling = self.config_.tiling
        return tiling.collision_rate(self.encode(X)) if isinstance(tiling, Grids) else 0.0

    def float_parameters(self) -> dict[str, object]:
        """Parameters that train the same sizes in float, with every automatic choice pinned."""
        targets = self.current().encoding_.targets.columns
        bounds = tuple((each.offset - each.scale, each.offset + each.scale) for each in targets)
        return super().float_parameters() | {"target_bounds": bounds}

    def check_consistent(self) -> None:
        """Refuse columns that do not fit the machine."""
        super().check_consistent()
        if len(self.encoding_.targets) != self.config_.outputs or self.config_.classes:
            raise InputError("damaged: the targets do not match the machine")

    def _fit(self, examples: Examples) -> tuple[CmacEncoding, BaseCmacMachine]:
        parameters = self._parameters(examples.inputs, examples.targets.width)
        scaling = target_scaling(examples.targets, self.target_bounds)
        TargetCodes(scaling, parameters.smallest).encode(examples.targets.values)  # refuses before the search
        trained, record = self._train(parameters, examples.inputs, scaling.apply(examples.targets.values))
        encoding = CmacEncoding(inputs=trained.inputs, targets=scaling, flat=examples.flat, fit=record)
        return encoding, trained.machine

    def _start(self, first: Examples) -> tuple[CmacEncoding, BaseCmacMachine]:
        self._check_has_bounds()
        stage, machine = empty_memory(self._parameters(first.inputs, first.targets.width), first.inputs)
        # One row says nothing of what a column will hold.
        scaling = target_scaling(first.targets.take(slice(0)), self.target_bounds)
        return CmacEncoding(inputs=stage, targets=scaling, flat=first.flat), machine

    def _empty(self, inputs: Cells | None = None) -> tuple[CmacEncoding, BaseCmacMachine]:
        self._check_has_bounds()
        inputs = no_rows(stated_inputs(self.get_params())) if inputs is None else inputs.take(slice(0))
        targets = no_rows(len(as_bounds("target_bounds", self.target_bounds)), "y")
        return self._start(Examples(inputs, targets, targets.width == 1))

    def _empty_twin(self, inputs: Cells) -> Self:
        """What answers before anything is learned. A lone pair of bounds stands for all of these inputs."""
        return self._untrained_twin()._adopt(*self._empty(inputs))

    def _predict(self, inputs: Cells) -> Array:
        return self._runner().predict(inputs)

    def _learn(self, inputs: Cells, targets: Array) -> None:
        self._runner().learn(inputs, targets)

    def _adjust(self, inputs: Cells, errors: Cells, mask: object) -> Array:
        self._learner()
        check_rows(inputs, errors)
        shape = errors.values.shape
        try:
            chosen = np.array(True if mask is None else mask, bool)
            chosen = np.broadcast_to(chosen.reshape(-1, 1) if shape[1] == 1 else chosen, shape)
        except ValueError as error:
            raise InputError(
                "mask needs a truth value for each output, or a row of them for each row"
            ) from error
        errors.check_finite(may_be_blank=~chosen)
        return self._runner().adjust(inputs, np.where(chosen, errors.values, 0), chosen.astype(np.int64))

    def _check_has_bounds(self) -> None:
        if self.bounds is None or self.target_bounds is None:
            raise NotTrainedError(
                "a Cmac needs bounds and target_bounds to start without fit; give both, or call fit first"
            )

    def _adopt(self, encoding: CmacEncoding, machine: Machine[CmacConfig]) -> Self:
        # With its runner made now, a first `predict` changes no attribute, as scikit-learn asks.
        super()._adopt(encoding, machine)._runner()
        return self

    def _runner(self) -> Runner:
        runner = self._kept_runner
        if runner is None or runner.machine is not self.machine_ or runner.encoding is not self.encoding_:
            runner = self._kept_runner = Runner(self.encoding_, self.machine_)
        return runner
