"""What the two Hopfield networks share: storing patterns, settling cues, and tables."""

from __future__ import annotations

import dataclasses
from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, check_integer
from ..inputs import UNKNOWN, Cells, Columns, Stage
from ..machine import Array, Arrays, Machine
from ..memory import Score, Usage, thumbnail
from ..modelfile import ArrayReader, Header, plain
from ..ranges import weight_usage
from ..tasks import Restorer
from . import patterns as bipolar
from .config import MAX_NEURONS, MatrixConfig
from .machine import FloatMatrixMachine, MatrixMachine

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class AttractorEncoding:
    stage: Stage | None = None  #: the columns of the table that it learned
    off: int | None = None  #: how the user writes a neuron that is off, -1 or 0, once a pattern has shown it
    scale: float = 1.0  #: a weight is its stored value times this; a sign does not care
    patterns: bytes = b""  #: one bit a neuron, for rules that need all patterns again to add one

    def having(self, **changes: Any) -> Self:
        """Itself if nothing changes, since a copy takes as long as storing a few patterns."""
        is_same = all(getattr(self, name) == value for name, value in changes.items())
        return self if is_same else dataclasses.replace(self, **changes)


class Settling(NamedTuple):
    """A recall in detail. `sweeps` includes the one that found nothing left to change."""

    states: Array
    sweeps: Array
    settled: Array


class Attractor(Restorer[AttractorEncoding, MatrixConfig, MatrixMachine]):
    """A network whose stored patterns are the resting points of its feedback."""

    encoding_type = AttractorEncoding
    machine_types = (MatrixMachine, FloatMatrixMachine)
    damage = 0.1
    default_bits: ClassVar[int]

    neurons: int | None
    max_sweeps: int

    @abstractmethod
    def _storing(self, neurons: int, patterns: Array) -> tuple[float, MatrixMachine]:
        """The weights' scale, and a machine that holds these patterns."""

    @abstractmethod
    def _encode(self, cues: Array) -> Array:
        """The machine's codes for states from -1 to +1."""

    @abstractmethod
    def _decode(self, states: Array) -> Array: ...

    @property
    def generalises(self) -> bool:
        return False

    @property
    def weights_(self) -> Array:
        """W, a row for each neuron's incoming weights."""
        return self.encoding_.scale * self.local_machine().weight_values[:, : self.config_.inputs]

    def fit(self, patterns: ArrayLike, y: None = None) -> Self:
        """Start afresh and store the rows, whose values are -1 and +1, or 0 and 1."""
        rows, off = bipolar.as_patterns(patterns, self.neurons, None)
        return self._adopt(*self._trained(rows, AttractorEncoding(off=off)))

    def store(self, patterns: ArrayLike) -> Self:
        """Add one pattern or many to what is stored."""
        if not hasattr(self, "machine_"):
            return self.fit(patterns)
        machine, neurons = self._learner(), self.config_.inputs
        rows, off = bipolar.as_patterns(patterns, neurons, self.encoding_.off)
        encoding, every = self.encoding_.having(off=off), rows
        if encoding.patterns:
            packed = np.frombuffer(encoding.patterns, np.uint8).reshape(-1, -(-neurons // 8))
            every = np.vstack([2 * np.unpackbits(packed, axis=1, count=neurons).astype(np.int64) - 1, rows])
        if self._add(machine, rows, every):
            self.encoding_ = encoding.having(patterns=self._kept(every))
            return self
        encoding, trained = self._trained(every, encoding)
        trained.configure(**machine.settings)
        return self._adopt(encoding, trained)

    def recall(self, cues: ArrayLike) -> Array:
        """The state in which each cue comes to rest, or where `max_sweeps` left it."""
        states = self._settle(cues)[0]
        return self._as_given(states[0] if np.ndim(cues) == 1 else states)

    def settle(self, cues: ArrayLike) -> Settling:
        """`recall`, with each cue's sweeps and whether it came to rest."""
        states, sweeps, settled = self._settle(cues)
        answers = self._as_given(states), sweeps, settled.astype(bool)
        return Settling(*(answer[0] if np.ndim(cues) == 1 else answer for answer in answers))

    def trajectory(self, cue: ArrayLike) -> Array:
        """One cue, then its state after each sweep that changed it."""
        machine, states = self.local_machine().copy(), [self._codes(cue)]
        if len(states[0]) != 1:
            raise InputError(f"a trajectory starts from one cue, not {len(states[0])}")
        sweeps = machine.settings["max_sweeps"]
        machine.configure(max_sweeps=1)
        for _ in range(sweeps):
            state, _, settled = machine.recall(states[-1])
            if settled[0]:
                break
            states.append(state)
        return self._as_given(np.vstack(states))

    def clear(self) -> Self:
        """Forget every pattern."""
        super().clear()
        self.encoding_ = self.encoding_.having(patterns=b"")
        return self

    def scores(self, answers: Array, rows: Cells) -> list[Score]:
        """The share of the bits that came back, and whether all of a row's did."""
        return bipolar.recall_scores(answers == self._stage().encode(rows))

    def signals(self) -> tuple[Columns, Columns] | None:
        """The columns of the table that it learned. Plain patterns have no names, and stay one field."""
        if (stage := self.current().encoding_.stage) is None:
            return None
        columns = bipolar.signals_of(stage, self.config_.activation == "sign")
        return columns, columns

    def profile(self) -> dict[str, Usage]:
        """How the weights have used their format."""
        machine = self.local_machine()
        usage = {"weight": weight_usage(machine.weight_values, machine.config.weight), "input": Usage(-1, 1)}
        return {name: usage[name] for name in machine.formats}

    def describe(self) -> dict[str, str]:
        """The size, the update, and how columns become neurons."""
        described = {"neurons": f"{self.config_.inputs:,}", "update": self.config_.update}
        if self.current().encoding_.stage:
            described["columns"] = "a column's lowest value or first label is -1, its highest or last is +1"
        return described

    def weight_image(self) -> tuple[str, Array]:
        """The weights, for a picture."""
        return "Weights, a row for each neuron", thumbnail(self.current().weights_)

    def check_consistent(self) -> None:
        neurons, encoding = self.config_.inputs, self.encoding_
        is_whole = self._stage().levels.count(2) + self._stage().levels.count(1) == neurons
        if not (self.config_.feeds_back and is_whole) or len(encoding.patterns) % -(-neurons // 8):
            raise InputError("damaged: its encoding does not fit its machine")

    @staticmethod
    def upgrade(header: Header, read: ArrayReader) -> ArrayReader:
        columns = tuple(bipolar.neuron(**column) for column in header.encoding.pop("columns"))
        header.encoding |= {"stage": plain(Stage(columns, True)) if columns else None, "off": -1}
        return read

    def _add(self, machine: Machine[MatrixConfig], patterns: Array, every: Array) -> bool:
        """Add patterns on the machine itself. False asks for `every` pattern to be learned again."""
        return False

    def _kept(self, patterns: Array) -> bytes:
        return np.packbits(patterns > 0, axis=1).tobytes()

    def _trained(self, patterns: Array, like: AttractorEncoding) -> tuple[AttractorEncoding, MatrixMachine]:
        scale, machine = self._storing(check_integer("neurons", patterns.shape[1], 1, MAX_NEURONS), patterns)
        machine.configure(max_sweeps=self.max_sweeps)
        return dataclasses.replace(like, scale=scale, patterns=self._kept(patterns)), machine

    def _empty(self) -> tuple[AttractorEncoding, Machine[MatrixConfig]]:
        if self.neurons is None:
            return super()._empty()
        neurons = check_integer("neurons", self.neurons, 1, MAX_NEURONS)
        return self._trained(np.zeros((0, neurons), np.int64), AttractorEncoding())

    def _codes(self, cues: ArrayLike) -> Array:
        memory = self.current()
        return self._encode(bipolar.as_cues(cues, memory.machine_.config.inputs, memory.encoding_.off))

    def _settle(self, cues: ArrayLike) -> Arrays:
        return self.current().machine_.recall(self._codes(cues))

    def _as_given(self, codes: Array) -> Array:
        """States as the user wrote the patterns."""
        states = self._decode(codes)
        if self.current().encoding_.off != 0:
            return states
        return (states + 1) // 2 if states.dtype.kind == "i" and states.all() else (states + 1) / 2

    def _stage(self) -> Stage:
        low = -1.0 if self.encoding_.off is None else self.encoding_.off
        return self.encoding_.stage or Stage(
            tuple(bipolar.neuron(f"x{index}", low, 1.0) for index in range(self.config_.inputs))
        )

    def _fit_rows(self, rows: Cells) -> tuple[AttractorEncoding, MatrixMachine]:
        stage = bipolar.neurons_for(rows)
        patterns, _ = bipolar.as_patterns(stage.encode(rows) > 0, self.neurons, -1)
        return self._trained(patterns, AttractorEncoding(stage, -1))

    def _restored(self, rows: Cells) -> DataFrame:
        stage = self._stage()
        states = self.machine_.recall(self._encode(self._table_cues(bipolar.states_of(stage, rows))))[0]
        return bipolar.rows_of(stage, self._decode(states))

    def _table_cues(self, states: Array) -> Array:
        return states

    def _patterns(self, levels: Array) -> Array:
        return np.where(levels == UNKNOWN, np.nan, np.where(levels, 1, 0 if self.encoding_.off == 0 else -1))

    def _recall_levels(self, cues: Array) -> Array:
        states = self._decode(self._settle(self._patterns(cues))[0])
        return np.where(states == 0, UNKNOWN, states > 0)
