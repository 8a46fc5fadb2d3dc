"""The sparse Bayesian confidence propagation neural network, as an estimator."""

import dataclasses
from collections import deque
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple, Self

from numpy.typing import ArrayLike

from ..arguments import FormatSpecs
from ..errors import InputError
from ..machine import Array
from ..parameters import is_auto
from . import version1
from .checks import check_units
from .config import BcpnnConfig, choose_formats
from .encoding import Encoding, unit_stage
from .imputer import Imputer
from .inspection import Inspected
from .learning.fixed import BcpnnMachine, FrozenBcpnnMachine
from .learning.reference import FloatBcpnnMachine
from .recall.machine import AnySweepMachine, checked_nats, in_codes, in_nats
from .sparsity.compressed import FloatPrunedMachine, PrunedMachine
from .sparsity.pruning import BEST_RULE, possible_synapses
from .sparsity.refining import checked_passes, fitting_evidence, refine
from .sparsity.rewiring import Round, rewire
from .sparsity.twins import all_synapses, converted, pruned_twin, recall_only

#: The parameters that turn our additions off, and leave Sandh's own algorithm.
THESIS = {"evidence": 0.0, "inertia": 0.0, "weight_floor": None, "default_weight": "zero", "step": 0.125}


class Step(NamedTuple):
    """A round of rewiring, counted from 1: the memory after it, and the share of its synapses just moved."""

    round: int
    memory: Bcpnn
    moved_share: float


class Bcpnn(Imputer, Inspected):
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
    evidence : float or "auto"
        Nats added to each cued unit on every sweep. "auto" is 4, or what suits a table or refined weights.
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
    bins : int, list of int, "auto" or None
        The most units for a table's column of numbers. None gives every value its own; "auto" tries both.
    clamp : bool or "auto"
        Whether recall holds what a cue or a row has, so that only blanks change. "auto" does so only for a
        table's rows that have blanks, and not in a store of single rows.
    density : float, optional
        Keep only this share of the synapses, in a memory that only recalls.
    pruning : str or int
        Which synapses go first, by name or as 1 to 10: random, random-symmetric, random-hypercolumns,
        random-balanced, weakest, around-median, proportional, random-negatives-first, strong-negatives-first,
        weak-negatives-first.
    rewiring : str, optional
        Reach `density` with no full matrix, by moving synapses: "constant" or "pivot".
    moved_share : float
        What constant rewiring moves each round.
    rounds : int
        Where rewiring stops.
    refined : bool
        Train by errors in many passes, in place of counting. It holds more patterns, but only recalls.
    passes : int or "auto"
        How often refinement shows each pattern. "auto" is 500, or fewer for over 1,000 patterns.
    random_state : int or None
        Seeds stochastic rounding, pruning, rewiring, refinement and the learning of blanks.
    """

    machine_types = (BcpnnMachine, FrozenBcpnnMachine, FloatBcpnnMachine, PrunedMachine, FloatPrunedMachine)
    upgrade = staticmethod(version1.upgrade)

    @classmethod
    def thesis(cls, *sizes: Any, **parameters: Any) -> Self:
        """The thesis's own algorithm, in float unless `bits` is given."""
        return cls(*sizes, **{**THESIS, "bits": None, "max_sweeps": 200, **parameters})

    def prune(self, density: float, rule: str | int = BEST_RULE) -> Self:
        """A recall-only twin that keeps this share of the synapses between hypercolumns. The rest weigh 0.

        `rule` is one of `PRUNING_RULES`, by name or by its number in the thesis.
        """
        machine = pruned_twin(self._trained_machine(), density, rule, self._generator())
        return self._twin(machine, density=density, pruning=rule)

    def rewire(
        self, patterns: ArrayLike, density: float, method: str = "pivot", **parameters: object
    ) -> Self:
        """A recall-only twin that has learned just these patterns, and never held the full matrix.

        `parameters` may set `pruning`, `moved_share` and `rounds`.
        """
        return self._untrained_twin(density=density, rewiring=method).set_params(**parameters).fit(patterns)

    def rewiring_steps(self, patterns: ArrayLike, every: Collection[int] | None = None) -> Iterator[Step]:
        """What `fit` goes through with `rewiring` set: each round, or those whose numbers are in `every`."""
        rows, units = self._with_sizes(patterns)
        config, encoding = self._config(units), Encoding(stage=unit_stage(units))
        for number, step in enumerate(self._rounds(config, rows), 1):
            if every is None or number in every:
                machine = recall_only(config, step.biases, step.synapses, self._settings(self.evidence))
                share = step.moved / max(len(step.synapses.weights), 1)
                yield Step(number, self._untrained_twin()._adopt(encoding, machine), share)

    def refine(self, patterns: ArrayLike, density: float = 1, passes: int | str = "auto") -> Self:
        """A recall-only twin that is trained by its errors on just these patterns, in many passes.

        It keeps this share of the synapses, in weights of `bits` bits. A trained memory lends it its columns.
        """
        twin = self._untrained_twin(refined=True, density=density, passes=passes)
        if not hasattr(self, "machine_"):
            return twin.fit(patterns)
        rows = check_units("patterns", self._in_order("patterns", patterns), self.config_.offsets, 0)
        return twin._adopt(*twin._fitted(self._encoding, rows))

    def quantize(self, bits: int | None = None, formats: FormatSpecs = None) -> Self:
        """A fixed-point twin of this memory, at `bits` or 8. It learns on if this one can."""
        source, bits = self.local_machine(), 8 if bits is None else bits
        old, chosen = source.config, choose_formats(bits, formats)
        if isinstance(source, BcpnnMachine):
            counts = source.as_float(dataclasses.replace(old, trace=None, unit=None, weight=None))
        elif isinstance(source, FloatBcpnnMachine):
            counts = source
        else:
            # One slot frees a pruned network from the limit on a full matrix.
            synapses = all_synapses(source)
            slots = None if len(synapses.weights) == possible_synapses(old) else 1
            like = BcpnnConfig(units=old.units, step=old.step, slots=slots, **chosen)
            return self._twin(converted(source, like, synapses), bits=bits, formats=formats)
        machine = BcpnnMachine.from_float(counts, dataclasses.replace(old, **chosen))
        machine.configure(**in_codes(in_nats(source), machine.config))
        return self._twin(machine, bits=bits, formats=formats)

    def smaller(self) -> list[dict[str, object]]:
        """Changes of parameters that each make the core a step cheaper."""
        encoding, widest, changes = self.current()._encoding, self.config_.widest, list[dict[str, Any]]()
        binned = [column.levels for column in encoding.stage.columns if not column.words]
        if encoding.has_fitted_columns and encoding.generalises and max(binned, default=0) > 2:
            changes.append({"bins": max(2 * max(binned) // 3, 2)})
        # An index costs about as much as a weight, so the first step away from a full matrix is a long one.
        if self.density is not None or self.refined:
            density = self.density if self.density is not None else 1
            return [*changes, {"density": round(density * (0.6 if density < 1 else 0.3), 6)}]
        slots = min(widest // 3, (self.slots or widest) // 2)
        return [*changes, {"slots": slots}] if slots else changes

    def _twin(self, machine: AnySweepMachine, **changes: object) -> Self:
        """A new estimator on this machine, with parameters that say how it came about."""
        return self.with_machine(machine).set_params(**changes)

    def _trained(self, patterns: Array, units: tuple[int, ...], evidence: float | str) -> AnySweepMachine:
        if not self.refined and self.rewiring is None:
            machine = self._counting_machine(units, evidence)
            machine.learn(patterns)
            if self.density is None:
                return machine
            return pruned_twin(machine, self.density, self.pruning, self._generator())
        config = self._config(units)
        settings = self._settings(
            fitting_evidence(config) if self.refined and is_auto(evidence) else evidence
        )
        if self.refined:
            bonuses = checked_nats("evidence", settings["evidence"]), checked_nats("inertia", self.inertia)
            density, passes = (
                1 if self.density is None else self.density,
                checked_passes(self.passes, len(patterns)),
            )
            biases, synapses = refine(config, patterns, density, passes, bonuses, self._generator())
        else:
            biases, synapses, _ = deque(self._rounds(config, patterns), maxlen=1)[0]
        return recall_only(config, biases, synapses, settings)

    def _rounds(self, config: BcpnnConfig, patterns: Array) -> Iterator[Round]:
        if self.density is None or self.rewiring is None:
            raise InputError("rewiring needs a density and a method")
        rule = self.rewiring, self.pruning, self.moved_share, self.rounds
        return rewire(config, patterns, self.density, *rule, self._generator())
