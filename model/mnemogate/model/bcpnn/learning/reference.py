"""The float reference: traces are plain counts, and weights are in nats.

Forgetting would multiply every trace by 1 - alpha for each pattern. Dividing the *increment* by that
instead leaves all ratios the same, and touches only the co-active pairs.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from ...errors import InputError
from ...jit import inline, kernel
from ...machine import Array, Arrays
from ...state import Stored
from ..config import CHURN, BcpnnConfig
from ..recall.machine import TraceMachine
from ..recall.weights import Weights, without_own
from .slots import weakest_slot

LAMBDA = 0.001  #: the thesis's background activity
TOTAL, INCREMENT, PATTERNS, EVICTIONS = range(4)
_UNSEEN = 0.5  # the count of a unit that was never active
_LARGEST_INCREMENT, _RESCALE = 2.0**100, 2.0**-78


@inline
def _count_in_group(
    pairs: Array, targets: Array, row: int, group: tuple[int, int], unit: int, increment: float, evict: bool
) -> float:
    """Count one co-activation in a group of slots, and return the count that the group loses."""
    for slot in range(group[0], group[1]):
        if targets[row, slot] == unit and pairs[row, slot] > 0:
            pairs[row, slot] += increment
            return 0.0
    slot = weakest_slot(pairs, row, group[0], group[1])
    evicted = pairs[row, slot]
    if evicted > 0 and not evict:
        return increment
    pairs[row, slot], targets[row, slot] = increment, unit
    return evicted


@kernel
def _count(
    pairs: Array,
    targets: Array,
    lost: Array,
    units: Array,
    scalars: Array,
    offsets: Array,
    alpha: float,
    evict: bool,
    patterns: Array,
) -> int:
    """Learn patterns until the traces need rescaling, and return how many that was."""
    slots = pairs.shape[1] // patterns.shape[1]
    for n, pattern in enumerate(patterns):
        if scalars[INCREMENT] > _LARGEST_INCREMENT:
            return n
        increment = scalars[INCREMENT]
        for k in range(len(pattern)):
            row = offsets[k] + pattern[k]
            units[row] += increment
            if targets.size == 0:
                for h in range(len(pattern)):
                    pairs[row, np.uint64(offsets[h] + pattern[h])] += increment
                continue
            for h in range(len(pattern)):
                group = h * slots, (h + 1) * slots
                loss = _count_in_group(pairs, targets, row, group, pattern[h], increment, evict)
                lost[row, h] += loss
                scalars[EVICTIONS] += loss > 0
        scalars[TOTAL] += increment
        scalars[INCREMENT] /= 1 - alpha
        scalars[PATTERNS] += 1
    return len(patterns)


def probabilities(config: BcpnnConfig, counts: Array, total: float, patterns: float, order: int) -> Array:
    """P_i (`order` 1) or P_ij (`order` 2) from counts. With no weight floor, these are the thesis's."""
    frequency = counts / max(total, 1)
    if config.weight_floor is not None:
        return np.maximum(frequency, _UNSEEN / max(total, 1)) if order == 1 else frequency
    if not config.forgetting:
        return np.maximum(frequency, (patterns + 1) ** -float(order))
    start = (1 - config.forgetting) ** patterns  # what is left of the initial value
    background = LAMBDA**order
    return (1 - start) * ((1 - background) * frequency + background) + start / config.size**order


class FloatBcpnnMachine(TraceMachine):
    """`pairs` has a row for each unit: all N counts, or its slots, whose units are in `targets`."""

    config_type = BcpnnConfig
    pairs: Array
    targets: Array
    lost: Array
    units: Array
    scalars: Array

    def __init__(self, config: BcpnnConfig) -> None:
        if config.weight is not None:
            raise InputError("a float machine takes no formats")
        super().__init__(config)
        arrays = self.pairs, self.targets, self.lost, self.units, self.scalars
        self._arguments = *arrays, config.offsets, float(config.forgetting), config.eviction
        self.scalars[INCREMENT] = 1

    def declare_state(self) -> Sequence[Stored]:
        config, sparse_rows = self.config, self.config.size * self.config.sparse
        last_units = np.repeat(config.units, np.diff(config.group_starts)) - 1
        return (
            Stored("pairs", (config.size, config.columns), low=0),
            Stored("targets", (sparse_rows, config.columns), dtype=np.uint16, limits=last_units),
            Stored("lost", (sparse_rows, config.hypercolumns), low=0),
            Stored("units", (config.size,), low=0),
            Stored("scalars", (4,), low=0),
        )

    def clear(self) -> None:
        super().clear()
        self.scalars[INCREMENT] = 1

    def restore(self, state: Mapping[str, Array]) -> None:
        if state["scalars"][INCREMENT] == 0:
            raise InputError("damaged: its increment is 0")
        super().restore(state)

    def log_priors(self) -> Array:
        return self.weights().biases.copy()

    def learn(self, *fields: Array) -> Arrays:
        patterns = np.ascontiguousarray(fields[0], np.int64)
        self.changed()
        while (learned := _count(*self._arguments, patterns)) < len(patterns):
            patterns = patterns[learned:]
            for traces in (self.pairs, self.lost, self.units, self.scalars[: INCREMENT + 1]):
                traces *= _RESCALE
        return ()

    def _weights_from(self, sources: Array | slice) -> Weights:
        config = self.config
        history = self.scalars[TOTAL], self.scalars[PATTERNS]
        floor = -np.inf if config.weight_floor is None else config.weight_floor
        with np.errstate(divide="ignore"):
            biases = np.log(probabilities(config, self.units, *history, order=1))
            weights = np.log(probabilities(config, self.pairs[sources], *history, order=2))
            weights -= biases[sources, None]
            if config.sparse:
                return self._sparse_weights(sources, weights, biases, floor)
        weights -= biases
        np.maximum(weights, floor, out=weights)
        return Weights.dense(biases, without_own(weights, config.owners[sources], config.offsets))

    def _sparse_weights(
        self, sources: Array | slice, conditionals: Array, biases: Array, floor: float
    ) -> Weights:
        config, owners = self.config, self.config.owners[sources]
        targets = self.targets[sources] + np.repeat(config.offsets[:-1], config.group_size).astype(np.int32)
        defaults = self._default_weights(sources, 2 * np.log(LAMBDA) if np.isinf(floor) else floor)
        bases = np.repeat(defaults, config.group_size, axis=1)
        least = floor if config.default_weight == "zero" else bases
        excess = np.where(
            self.pairs[sources] > 0, np.maximum(conditionals - biases[targets], least) - bases, 0
        )
        without_own(excess, owners, config.group_starts)
        defaults[np.arange(len(owners)), owners] = 0
        starts = np.arange(len(owners) + 1) * config.columns
        return Weights.sparse(biases, defaults, starts, targets.ravel(), excess.ravel())

    def _default_weights(self, sources: Array | slice, floor: float) -> Array:
        """The weight of an absent synapse, for each group."""
        config, lost_each = self.config, self.lost[sources] / self.config.absent_units
        if config.default_weight != "lost":
            return np.full(lost_each.shape, floor if config.default_weight == "floor" else 0.0)
        expected = lost_each * config.units / np.maximum(self.units[sources], _UNSEEN)[:, None]
        churned = np.minimum(lost_each / (CHURN * self.scalars[INCREMENT]), 1)
        return np.maximum(np.log(np.maximum(expected, churned)), floor)

    def status(self) -> dict[str, float]:
        counters = {"patterns": int(self.scalars[PATTERNS]), "evictions": int(self.scalars[EVICTIONS])}
        return self.settings | counters
