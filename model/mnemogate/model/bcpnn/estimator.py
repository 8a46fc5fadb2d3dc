"""The sparse Bayesian confidence propagation neural network, as an estimator."""

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from ..errors import InputError, check_choice, check_integer, check_number
from ..machine import Array
from ..memory import Memory, NotTrainedError, Usage
from .checks import UNKNOWN, as_integers, check_units
from .config import MAX_HYPERCOLUMNS, MAX_SYNAPSES, MAX_UNITS, BcpnnConfig, choose_formats
from .machine import BcpnnMachine
from .reference import FloatBcpnnMachine
from .sweeps import MAX_BONUS, SweepMachine

#: The parameters that turn our additions off, and leave Sandh's own algorithm.
THESIS = {"evidence": 0.0, "inertia": 0.0, "weight_floor": None, "default_weight": "zero", "step": 0.125}
_IN_NATS = ("evidence", "inertia")
_AUTO_FLOOR = {False: -4.0, True: -6.0}  # by whether recall is soft


class Recall(NamedTuple):
    """For each cue: the pattern, how many sweeps it took, and whether the last one changed nothing."""

    patterns: Array
    sweeps: Array
    settled: Array


class Trajectory(NamedTuple):
    """One recall, a row for each sweep: the winners, and each unit's share of its hypercolumn's activity."""

    patterns: Array
    activities: Array


@dataclass(frozen=True)
class PatternEncoding:
    """Patterns are already unit numbers."""


class Bcpnn(Memory):
    """An attractor memory of hypercolumns, each with one active unit. See docs/bcpnn.md.

    Parameters
    ----------
    hypercolumns : int, optional
        How many. None takes it from `units` or from the first patterns.
    units : int or list of int, optional
        In each hypercolumn: one count, or one for each. None lets `fit` take it from its patterns.
    slots : int, optional
        Synapses that a unit keeps toward each other hypercolumn. None keeps all.
    forgetting : float
        The thesis's alpha. 0 counts without forgetting.
    bits : int or None
        Width of pair traces (at least 4) and of weights. None selects float arithmetic.
    formats : dict, optional
        Formats for single quantities: `trace`, `unit`, `weight`.
    soft : bool
        Recall with softmax activity and Euler steps, in place of winner-take-all sweeps.
    step : float
        Soft recall's Euler step; a power of two in fixed point.
    evidence : float
        Nats added to each cued unit on every sweep.
    inertia : float
        Nats added to each active unit in winner-take-all recall.
    weight_floor : float, "auto" or None
        The lowest log weight, in nats. None floors the probabilities, as the thesis does.
    default_weight : str
        Of a synapse with no slot: "lost" (from what its group lost), "floor" or "zero".
    eviction : bool
        Whether a new synapse replaces the weakest of a full group.
    max_sweeps : int
        Where recall gives up.
    random_state : int or None
        Seeds stochastic rounding.
    """

    encoding_type = PatternEncoding

    def __init__(
        self,
        hypercolumns: int | None = None,
        units: int | list[int] | None = None,
        *,
        slots: int | None = None,
        forgetting: float = 0.0,
        bits: int | None = 8,
        formats: dict | None = None,
        soft: bool = False,
        step: float = 0.5,
        evidence: float = 4.0,
        inertia: float = 0.5,
        weight_floor: float | str | None = "auto",
        default_weight: str = "lost",
        eviction: bool = True,
        max_sweeps: int = 32,
        random_state: int | None = 0,
    ) -> None:
        self.hypercolumns = hypercolumns
        self.units = units
        self.slots = slots
        self.forgetting = forgetting
        self.bits = bits
        self.formats = formats
        self.soft = soft
        self.step = step
        self.evidence = evidence
        self.inertia = inertia
        self.weight_floor = weight_floor
        self.default_weight = default_weight
        self.eviction = eviction
        self.max_sweeps = max_sweeps
        self.random_state = random_state

    @classmethod
    def thesis(cls, *sizes: Any, **parameters: Any) -> Self:
        """The thesis's own algorithm, in float unless `bits` is given."""
        return cls(*sizes, **{**THESIS, "bits": None, "max_sweeps": 200, **parameters})

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Start afresh and store these patterns."""
        patterns = as_integers("patterns", X)
        largest = np.atleast_2d(patterns).max(axis=0, initial=0)
        machine = self._new_machine(self._unit_counts(patterns.shape[-1], largest + 1))
        machine.learn(check_units("patterns", patterns, machine.config.offsets, 0))
        return self._adopt(PatternEncoding(), machine)

    def store(self, patterns: ArrayLike) -> Self:
        """Add one pattern or several, in order. Each holds the active unit of every hypercolumn."""
        rows = as_integers("patterns", patterns)
        if not hasattr(self, "machine_"):
            self._unit_counts(rows.shape[-1])  # later patterns may use units that these do not show
            return self.fit(rows)
        self.machine_.learn(check_units("patterns", rows, self.machine_.config.offsets, 0))
        return self

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        return self.store(X)

    def recall(self, cues: ArrayLike, *, clamp: bool = False) -> Array:
        """The patterns that the cues lead to. -1 means unknown; `clamp` holds the known hypercolumns."""
        rows = as_integers("cues", cues)
        patterns = self.started().machine_.recall(*self._requests(rows, clamp))[0]
        return patterns[0] if rows.ndim == 1 else patterns

    def recall_details(self, cues: ArrayLike, *, clamp: bool = False) -> Recall:
        """As `recall`, with each one's sweeps and whether it settled."""
        rows = as_integers("cues", cues)
        patterns, sweeps, settled = self.started().machine_.recall(*self._requests(rows, clamp))
        answers = patterns, sweeps, settled.astype(bool)
        return Recall(*(answer[0] if rows.ndim == 1 else answer for answer in answers))

    def activities(self, cues: ArrayLike, *, clamp: bool = False) -> Array:
        """The softmax of each hypercolumn's potentials at the end of recall: N shares for each cue."""
        rows, machine = as_integers("cues", cues), self.local_machine()
        shares = _sweep(machine, *self._requests(rows, clamp), machine.settings["max_sweeps"]).activities
        return shares[0] if rows.ndim == 1 else shares

    def trajectory(self, cue: ArrayLike, *, clamp: bool = False) -> Trajectory:
        """The state after each sweep of one recall."""
        machine = self.local_machine()
        request = self._requests(as_integers("cues", cue), clamp)
        if len(request[0]) != 1:
            raise InputError(f"a trajectory starts from one cue, not {len(request[0])}")
        sweeps = int(machine.recall(*request)[1][0])
        steps = [_sweep(machine, *request, limit) for limit in range(1, sweeps + 1)]
        return Trajectory(*map(np.concatenate, zip(*steps, strict=True)))

    @property
    def weights_(self) -> Array:
        """Log weights in nats, from the row's unit to the column's; zero inside a hypercolumn."""
        machine = self._trained_machine()
        config = machine.config
        if config.size**2 > MAX_SYNAPSES:
            raise InputError(f"the full matrix of {config.size:,} units is over {MAX_SYNAPSES:,} weights")
        return machine.weights().rows(config, np.arange(config.size)) * config.nats_per_code

    @property
    def biases_(self) -> Array:
        """Each unit's log probability, in nats."""
        return self._trained_machine().log_priors()

    def configure(self, **settings: Any) -> Self:
        """Change `evidence` or `inertia` (in nats) or `max_sweeps`, with no need to learn again."""
        super().configure(**_in_codes(settings, self.started().machine_.config))
        return self.set_params(**settings)

    def status(self) -> dict[str, Any]:
        """Settings and counters. `load` is the patterns held, over an estimate of capacity."""
        status, config = super().status(), self.machine_.config
        status |= {name: status[name] * config.nats_per_code for name in _IN_NATS}
        if "patterns" in status:
            alpha, stored = config.forgetting, status["patterns"]
            load = ((1 - (1 - alpha) ** stored) / alpha if alpha else stored) / config.estimated_capacity
            status |= {"load": load, "overloaded": load > 1}
        return status

    def quantize(self, bits: int | None = None, formats: Any = None) -> Self:
        source = self._trained_machine()
        twin = self.with_machine(source).set_params(bits=8 if bits is None else bits, formats=formats)
        if isinstance(source, BcpnnMachine):
            source = source.as_float(dataclasses.replace(source.config, trace=None, unit=None, weight=None))
        if not isinstance(source, FloatBcpnnMachine):
            raise InputError("a frozen memory has no traces left to quantize")
        config = dataclasses.replace(source.config, **choose_formats(twin.bits, formats))
        twin.machine_ = BcpnnMachine.from_float(source, config)
        status = self.status()
        twin.machine_.configure(**_in_codes({name: status[name] for name in source.settings}, config))
        return twin

    def profile(self) -> dict[str, Usage]:
        machine = self.local_machine()
        return machine.profile() if isinstance(machine, BcpnnMachine) else {}

    def _requests(self, cues: Array, clamp: bool) -> tuple[Array, Array]:
        batch = check_units("cues", cues, self.machine_.config.offsets, UNKNOWN)
        return batch, (np.ones if clamp else np.zeros)(len(batch), bool)

    def _trained_machine(self) -> Any:
        """Reading a fitted attribute must not start a memory."""
        if not hasattr(self, "machine_"):
            raise NotTrainedError("nothing is stored yet: call store or fit first")
        return self.local_machine()

    def _empty(self) -> tuple[PatternEncoding, SweepMachine]:
        return PatternEncoding(), self._new_machine(self._unit_counts())

    def _unit_counts(self, columns: int | None = None, seen: Array | None = None) -> tuple[int, ...]:
        """Each hypercolumn's size, from the parameters or else from what some patterns show."""
        units: Any = seen if self.units is None else self.units
        if units is None:
            raise NotTrainedError("give units, or call fit to take the sizes from data")
        if np.ndim(np.asarray(units, object)) == 0:
            count = columns if self.hypercolumns is None else self.hypercolumns
            if count is None:
                raise NotTrainedError("give hypercolumns, or store some patterns first")
            units = [units] * check_integer("hypercolumns", count, 2, MAX_HYPERCOLUMNS)
        if self.hypercolumns not in (None, len(units)):
            raise InputError(f"hypercolumns is {self.hypercolumns!r}, but there are {len(units)} unit counts")
        return tuple(check_integer("units", count, 1, MAX_UNITS) for count in units)

    def _new_machine(self, units: tuple[int, ...]) -> SweepMachine:
        """An empty machine with these sizes, and the other parameters as they stand."""
        soft = check_choice("soft", self.soft, (False, True))
        floor = _AUTO_FLOOR[soft] if self.weight_floor == "auto" else self.weight_floor
        slots = None if self.slots is None else check_integer("slots", self.slots, 1, MAX_UNITS)
        config = BcpnnConfig(
            units=units,
            slots=slots if slots and slots < max(units, default=0) else None,
            forgetting=check_number("forgetting", self.forgetting, 0, 0.5),
            step=check_number("step", self.step) if soft else None,
            weight_floor=None if floor is None else check_number("weight_floor", floor),
            default_weight=self.default_weight,
            eviction=self.eviction,
            seed=_seed(self.random_state),
            **choose_formats(self.bits, self.formats),
        )
        settings = {"evidence": self.evidence, "inertia": self.inertia, "max_sweeps": self.max_sweeps}
        machine = (FloatBcpnnMachine if self.bits is None else BcpnnMachine)(config)
        machine.configure(**_in_codes(settings, config))
        return machine


def _seed(random_state: Any) -> int:
    try:
        return int(check_random_state(random_state).randint(1, 1 << 32, dtype=np.int64))
    except ValueError as error:
        raise InputError(f"random_state: {error}") from error


def _in_codes(settings: dict[str, Any], config: BcpnnConfig) -> dict[str, Any]:
    """Settings in nats, as a machine takes them."""
    converted = dict(settings)
    for name in settings.keys() & set(_IN_NATS):
        value = check_number(name, settings[name], 0, MAX_BONUS) / config.nats_per_code
        converted[name] = value if config.weight is None else round(value)
    return converted


def _sweep(machine: SweepMachine, cues: Array, clamps: Array, sweeps: int) -> Trajectory:
    patterns, potentials = machine.potentials(cues, clamps, sweeps)
    config = machine.config
    totals = np.logaddexp.reduceat(potentials, config.offsets[:-1], axis=1)
    shares = np.exp(potentials - totals[:, config.owners])
    is_winner = (patterns + config.offsets[:-1])[:, config.owners] == np.arange(config.size)
    is_held = ((cues >= 0) & clamps[:, None])[:, config.owners]
    return Trajectory(patterns, np.where(is_held, is_winner, shares))
