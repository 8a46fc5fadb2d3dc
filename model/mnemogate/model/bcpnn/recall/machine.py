"""Recall, for any machine that can give its weights."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...errors import check_number
from ...jit import in_parallel
from ...machine import Array, Arrays, Machine
from ...memory import Usage
from ...numbers import Format
from ...state import Setting
from ..config import OCTAVE, BcpnnConfig, SweepConfig
from .soft import FRACTION, lone_weights, settle_softly, soft_limits, soft_weights, to_soft_scale
from .weights import Weights
from .winners import settle

SWEEP_BITS = 8
MAX_SWEEPS = (1 << SWEEP_BITS) - 1
MAX_BONUS = 40.0  #: in nats
IN_NATS = ("evidence", "inertia")
ALL = slice(None)
_NO_SUPPORTS = np.empty((0, 0))
_FEW_SYNAPSES = 1 << 18  # all their weights take about as long as the NumPy calls for a few rows


class _Nats(Setting):
    """A float machine's bonus, which need not be whole."""

    def checked(self, value: object) -> Any:
        return check_number(self.name, value, self.low, self.high)


class SweepMachine[SweepConfigT: SweepConfig](Machine[SweepConfigT]):
    """Recalls from the `Weights` that a subclass derives from its state.

    The settings `evidence` and `inertia` are at the weights' scale, `config.nats_per_code`. A subclass
    calls `changed` when it learns.
    """

    def __init__(self, config: SweepConfigT) -> None:
        super().__init__(config)
        self.changed()
        self.configure(**self.settings)

    def declare_settings(self) -> Sequence[Setting]:
        config = self.config
        bonus, high = (_Nats, int(MAX_BONUS)) if config.weight is None else (Setting, config.bonus.high)
        scale = "in nats" if config.weight is None else f"in octaves, {config.bonus.notation}"
        return (
            bonus("evidence", 0, high, 0, f"added to each cued unit, {scale}"),
            bonus("inertia", 0, high, 0, f"added to each active unit, {scale}"),
            Setting("max_sweeps", 1, MAX_SWEEPS, 32, "where recall gives up"),
        )

    @abstractmethod
    def _derive_weights(self) -> Weights: ...

    def changed(self) -> None:
        self._weights: Weights | None = None
        self._sweep: Callable[..., None] | None = None
        self._recalls_since_change = 0

    def weights(self) -> Weights:
        if self._weights is None:
            self._weights = self._derive_weights()
        return self._weights

    def log_priors(self) -> Array:
        """Each unit's log probability, in nats."""
        config = self.config
        biases = self.weights().biases * config.nats_per_code
        return biases - np.logaddexp.reduceat(biases, config.offsets[:-1])[config.owners]

    def profile(self) -> dict[str, Usage]:
        """How each quantity has used its format."""
        return {}

    @property
    def formats(self) -> Mapping[str, Format]:
        return {} if self.config.weight is None else {"weight": self.config.weight}

    @property
    def settings(self) -> dict[str, float]:
        return dict(self.setting_values)

    def configure(self, **settings: float) -> None:
        super().configure(**settings)
        self._sweep = None

    def recall(self, *fields: Array) -> Arrays:
        """From cues (-1 is unknown) and clamp flags to patterns, sweeps, settled flags and familiarities."""
        cues, clamps = fields
        return self._run(self._kernel(), cues, clamps, self.setting_values["max_sweeps"], 0)[:4]

    def potentials(self, cues: Array, clamps: Array, sweeps: int) -> tuple[Array, Array]:
        """The patterns after at most `sweeps` sweeps, and the units' potentials in nats.

        Each hypercolumn's potentials share an arbitrary offset.
        """
        config = self.config
        patterns, *_, supports = self._run(self._kernel(), cues, clamps, sweeps, config.size)
        if config.step is None:
            return patterns, supports * config.nats_per_code
        return patterns, supports * config.step * (1 if config.weight is None else OCTAVE / (1 << FRACTION))

    def _kernel(self) -> Callable[..., None]:
        self._sweep = self._sweep or self._bind_kernel(self.weights())
        return self._sweep

    def _run(
        self, sweep: Callable[..., None], cues: Array, clamps: Array, max_sweeps: int, kept_units: int
    ) -> Arrays:
        cues, clamps = np.ascontiguousarray(cues, np.int64), np.ascontiguousarray(clamps, np.bool_)
        count, columns = cues.shape
        answers = np.empty((count, columns + 2), np.int64)
        scores = np.empty(count, np.float64 if self.config.weight is None else np.int64)
        supports = np.empty((count, kept_units)) if kept_units else _NO_SUPPORTS
        if count == 1:
            sweep(max_sweeps, cues, clamps, answers, scores, supports)
        else:
            arrays, work = (cues, clamps, answers, scores, supports), columns * self.config.size
            in_parallel(lambda rows: sweep(max_sweeps, *(array[rows] for array in arrays)), count, work)
        return answers[:, :columns], answers[:, columns], answers[:, columns + 1], scores, supports

    def _bind_kernel(self, weights: Weights) -> Callable[..., None]:
        config, evidence = self.config, self.setting_values["evidence"]
        if config.step is None:
            arrays = tuple(weights.for_adding())
            return partial(settle, arrays, config.offsets, evidence, self.setting_values["inertia"])
        forms = soft_weights(weights, config), lone_weights(weights, config).for_adding()
        step = float(config.step) if config.weight is None else config.step_shift
        rule = to_soft_scale(evidence, config), step, soft_limits(config)
        return partial(settle_softly, tuple(map(tuple, forms)), config.offsets, *rule)


AnySweepMachine = SweepMachine[Any]


def checked_nats(name: str, value: object) -> float:
    return check_number(name, value, 0, MAX_BONUS)


def in_codes(settings: dict[str, Any], config: SweepConfig) -> dict[str, float]:
    """Settings in nats, as a machine takes them."""
    codes = {
        name: checked_nats(name, settings[name]) / config.nats_per_code
        for name in IN_NATS
        if name in settings
    }
    return settings | (
        codes if config.weight is None else {name: round(code) for name, code in codes.items()}
    )


def in_nats(machine: Machine[Any]) -> dict[str, float]:
    settings, scale = machine.settings, machine.config.nats_per_code
    return settings | {name: min(settings[name] * scale, MAX_BONUS) for name in IN_NATS}


class TraceMachine(SweepMachine[BcpnnConfig]):
    """Derives its weights from traces, so every store changes them all.

    A few recalls between stores derive only the rows that they read, as the core does.
    """

    @abstractmethod
    def _weights_from(self, sources: Array | slice) -> Weights:
        """All biases, and the rows of `ALL` units or of an array of rising ones."""

    def _derive_weights(self) -> Weights:
        return self._weights_from(ALL)

    def recall(self, *fields: Array) -> Arrays:
        config = self.config
        if self._weights is None and config.step is None and config.synapses > _FEW_SYNAPSES:
            self._recalls_since_change += len(fields[0])
            # A recall derives its rows two or three times; by this count, that has cost as much as all rows.
            if 3 * self._recalls_since_change * config.hypercolumns <= config.size:
                return self._recall_from_few_rows(*fields)
        return super().recall(*fields)

    def _recall_from_few_rows(self, cues: Array, clamps: Array) -> Arrays:
        """Recall again and again, a sweep further each time, with the rows of all units active so far."""
        firsts, max_sweeps = self.config.offsets[:-1], self.setting_values["max_sweeps"]
        sources, states = np.empty(0, np.int64), np.asarray(cues)
        for limit in range(1, max_sweeps + 1):
            wanted = np.union1d(sources, (firsts + np.maximum(states, 0)).ravel())
            if limit == 1 or len(wanted) > len(sources):
                sources, sweep = wanted, self._bind_kernel(self._weights_from(wanted).placed(wanted))
            states, sweeps, settled, scores, _ = self._run(sweep, cues, clamps, limit, 0)
            if ((sweeps < limit) | (settled != 0)).all():
                break
        return states, sweeps, settled, scores
