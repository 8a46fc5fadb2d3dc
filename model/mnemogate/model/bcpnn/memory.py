"""A BCPNN as a memory: storing patterns of unit numbers, and recalling them."""

import dataclasses
from abc import abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..machine import Array, Arrays, Machine
from ..memory import NotTrainedError
from ..parameters import is_auto
from ..tasks import Restorer
from .checks import UNKNOWN, as_integers, check_units
from .config import OCTAVE, SweepConfig
from .encoding import Encoding, unit_stage
from .learning.fixed import BcpnnMachine
from .learning.reference import FloatBcpnnMachine
from .parameters import Parameters
from .recall.machine import AnySweepMachine, in_codes
from .sample import Sample

_ONE_CLAMP = np.array([False]), np.array([True])


class Recall(NamedTuple):
    """For each cue: the pattern, how many sweeps it took, and whether the last one changed nothing."""

    patterns: Array
    sweeps: Array
    settled: Array


class Trajectory(NamedTuple):
    """One recall, a row for each sweep: the winners, and each unit's share of its hypercolumn's activity."""

    patterns: Array
    activities: Array


class PatternMemory(Parameters, Restorer[Encoding, SweepConfig, AnySweepMachine]):
    """Each call takes one pattern or several. A pattern holds the active unit of every hypercolumn."""

    encoding_type = Encoding
    _encoding: Encoding
    _live_sample: Sample | None

    @property
    def encoding_(self) -> Encoding:
        """The columns, and a sample of the stored patterns."""
        sample = self._live_sample
        return self._encoding if sample is None else dataclasses.replace(self._encoding, sample=bytes(sample))

    @encoding_.setter
    def encoding_(self, encoding: Encoding) -> None:
        self._encoding, self._live_sample = encoding, None

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Start afresh and store these patterns."""
        patterns, units = self._with_sizes(X)
        return self._adopt(*self._fitted(Encoding(stage=unit_stage(units, _names_of(X))), patterns))

    def store(self, patterns: ArrayLike) -> Self:
        """Add patterns, in order."""
        if not hasattr(self, "machine_"):
            # Sizes must be given, since later patterns may use units that these do not show.
            self._unit_counts(as_integers("patterns", patterns).shape[-1])
            return self.fit(patterns)
        machine = self._learner()
        batch = check_units("patterns", self._in_order("patterns", patterns), machine.config.offsets, 0)
        machine.learn(batch)
        if not self._encoding.generalises:
            (self._live_sample or self._sample()).add(batch)
        return self

    def recall(self, cues: ArrayLike, *, clamp: bool | None = None) -> Array:
        """The patterns that the cues lead to. -1 means unknown.

        `clamp` holds the known hypercolumns. By default they are held if the parameter `clamp` is True.
        """
        answers, rows = self._recall(cues, clamp)
        return answers[0][rows]

    def recall_details(self, cues: ArrayLike, *, clamp: bool | None = None) -> Recall:
        """As `recall`, with each one's sweeps and whether it settled."""
        (patterns, sweeps, settled, *_), rows = self._recall(cues, clamp)
        return Recall(patterns[rows], sweeps[rows], settled.astype(bool)[rows])

    def familiarity(self, cues: ArrayLike) -> Array:
        """The sum of the log weights among each cue's own units, in nats.

        It is higher for a cue that resembles something stored. Compare cues with as many known hypercolumns.
        """
        answers, rows = self._recall(cues, False)
        scores, config = answers[3], self.config_
        return (scores if config.weight is None else config.familiarity.decode(scores) * OCTAVE)[rows]

    def activities(self, cues: ArrayLike, *, clamp: bool | None = None) -> Array:
        """The softmax of each hypercolumn's potentials at the end of recall: N shares for each cue."""
        (request, rows), machine = self.current()._request(cues, clamp), self.local_machine()
        return _after_sweeps(machine, request, int(machine.settings["max_sweeps"])).activities[rows]

    def trajectory(self, cue: ArrayLike, *, clamp: bool | None = None) -> Trajectory:
        """The state after each sweep of one recall."""
        (request, _), machine = self.current()._request(cue, clamp), self.local_machine()
        if len(request[0]) != 1:
            raise InputError(f"a trajectory starts from one cue, not {len(request[0])}")
        sweeps = int(machine.recall(*request)[1][0])
        steps = [_after_sweeps(machine, request, limit) for limit in range(1, sweeps + 1)]
        return Trajectory(*map(np.concatenate, zip(*steps, strict=True)))

    def configure(self, **settings: object) -> Self:
        """Change `evidence` or `inertia` (in nats) or `max_sweeps`, until the next `fit`."""
        return super().configure(**in_codes(settings, self.config_))

    def clear(self) -> Self:
        """Forget every pattern; keep the sizes, the columns and the settings."""
        super().clear()
        self.encoding_ = dataclasses.replace(self._encoding, sample=b"")
        return self

    def check_consistent(self) -> None:
        stage, spans = self._encoding.stage, self._encoding.spans
        if stage.levels != self.config_.units or len(spans) not in (0, len(stage)):
            raise InputError("damaged: its columns do not fit its hypercolumns")
        self._sample()

    @abstractmethod
    def _trained(self, patterns: Array, units: tuple[int, ...], evidence: float | str) -> AnySweepMachine:
        """A machine that holds just these patterns."""

    def _fitted(self, encoding: Encoding, patterns: Array) -> tuple[Encoding, AnySweepMachine]:
        evidence = encoding.evidence if is_auto(self.evidence) else self.evidence
        if self.refined is True and not encoding.generalises:
            # A repeat would only take passes from the others, and trials with counts say nothing of evidence.
            patterns, evidence = np.unique(patterns, axis=0), self.evidence
        machine = self._trained(patterns, encoding.stage.levels, evidence)
        sample = _new_sample(machine)
        if not encoding.generalises:
            sample.add(patterns)
        return dataclasses.replace(encoding, sample=bytes(sample)), machine

    def _empty(self) -> tuple[Encoding, AnySweepMachine]:
        units = self._unit_counts()
        machine = self._counting_machine(units, self.evidence)
        if self.density is not None or self.refined:
            raise NotTrainedError("this memory will only recall, so it cannot start empty: call fit")
        return Encoding(stage=unit_stage(units)), machine

    def _counting_machine(self, units: tuple[int, ...], evidence: float | str) -> AnySweepMachine:
        config = self._config(units)
        machine = FloatBcpnnMachine(config) if config.weight is None else BcpnnMachine(config)
        machine.configure(**in_codes(self._settings(evidence), config))
        return machine

    def _sample(self) -> Sample:
        """Unpacked on first use, so that each twin has its own."""
        if self._live_sample is None:
            sample = _new_sample(self.machine_)
            sample.add_bytes(self._encoding.sample, self.machine_.config.offsets)
            self._live_sample = sample
        return self._live_sample

    def _with_sizes(self, X: ArrayLike) -> tuple[Array, tuple[int, ...]]:
        patterns = as_integers("patterns", X)
        units = self._unit_counts(patterns.shape[-1], np.atleast_2d(patterns).max(axis=0, initial=0) + 1)
        return check_units("patterns", patterns, np.cumsum([0, *units]), 0), units

    def _in_order(self, what: str, rows: Any) -> Array:
        """Unit numbers, with a frame's columns in the order in which they were learned."""
        if type(rows) is not np.ndarray and sorted(_names_of(rows)) == sorted(self._encoding.stage.names):
            rows = rows[list(self._encoding.stage.names)]
        return as_integers(what, rows)

    def _request(self, cues: ArrayLike, clamp: bool | None) -> tuple[Arrays, int | slice]:
        """The fields of the recalls, and the index that gives their answers the shape of the cues."""
        rows, config = self._in_order("cues", cues), self.machine_.config
        try:
            batch = check_units("cues", rows, config.offsets, UNKNOWN)
        except InputError:
            if (
                self.units is not None
                or not self._encoding.has_unit_numbers
                or rows.shape[-1] != len(config.units)
            ):
                raise
            # The sizes came from the patterns, so a higher unit is no mistake. It was only never seen.
            batch = check_units("cues", np.where(rows < config.units, rows, UNKNOWN), config.offsets, UNKNOWN)
        is_held = self.clamp is True if clamp is None else bool(clamp)
        if rows.ndim == 1:
            return (batch, _ONE_CLAMP[is_held]), 0
        return (batch, np.full(len(batch), is_held)), slice(None)

    def _recall(self, cues: ArrayLike, clamp: bool | None) -> tuple[Arrays, int | slice]:
        memory = self.current()
        request, rows = memory._request(cues, clamp)
        return memory.machine_.recall(*request), rows


def _names_of(source: object) -> tuple[str, ...]:
    names = tuple(getattr(source, "columns", ()))
    return names if all(isinstance(name, str) for name in names) and len(set(names)) == len(names) else ()


def _new_sample(machine: Machine[Any]) -> Sample:
    return Sample(machine.config.hypercolumns, getattr(machine.config, "forgetting", 0.0))


def _after_sweeps(machine: AnySweepMachine, request: Arrays, sweeps: int) -> Trajectory:
    config, (cues, clamps) = machine.config, request
    patterns, potentials = machine.potentials(cues, clamps, sweeps)
    totals = np.logaddexp.reduceat(potentials, config.offsets[:-1], axis=1)
    shares = np.exp(potentials - totals[:, config.owners])
    is_winner = (patterns + config.offsets[:-1])[:, config.owners] == np.arange(config.size)
    is_held = ((cues >= 0) & clamps[:, None])[:, config.owners]
    return Trajectory(patterns, np.where(is_held, is_winner, shares))
