"""Carries a regressor's rows through the input stage to a machine and back, in batches or one at a time."""

import math
import struct
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..errors import SaturationWarning
from ..inputs import Cells, Uniform
from ..inputs.kernels import REFUSED
from ..jit import in_parallel
from ..machine import Array, Machine
from .config import CmacConfig
from .encoding import CmacEncoding, TargetCodes
from .machine import BaseCmacMachine
from .verbs import Bound

# A chunk's levels stay in cache between encoding and learning. A chip is better served by long batches.
_VALUES_PER_CHUNK = 1 << 16
_ROWS_PER_REMOTE_CHUNK = 1 << 18
# New rows often lie just past the extremes of those learned. Up to this share of the range, that is no news.
_HARMLESS_OVERSHOOT = 0.05
_NUMBERS = float, int

#: Takes one row's numbers and then any targets or errors. Gives None, having done nothing, if they need care.
OneStep = Callable[..., Any]


class Runner:
    """`clamped` counts the input values that were outside their bounds."""

    def __init__(self, encoding: CmacEncoding, machine: Machine[CmacConfig]) -> None:
        self.encoding, self.machine, self.clamped = encoding, machine, 0
        self.codes = TargetCodes(encoding.targets, machine.config)
        self.inputs, self.outputs = machine.config.inputs, machine.config.outputs
        self._is_local = isinstance(machine, BaseCmacMachine)
        self._told: set[str] = set()
        self._buffers_in_use = threading.Lock()
        # Plain attributes, which Python finds faster than cached properties.
        self.recall_one: OneStep = partial(self._first_step, "recall")
        self.learn_one: OneStep = partial(self._first_step, "learn")
        self.adjust_one: OneStep = partial(self._first_step, "adjust")

    def __reduce__(self) -> tuple[object, ...]:
        return Runner, (self.encoding, self.machine)

    def predict(self, inputs: Cells) -> Array:
        answers, counts = np.empty((len(inputs), self.outputs)), []

        def work(rows: slice) -> None:
            for chunk, levels, clamped in self._encoded(inputs, rows):
                self.codes.decode(self.machine.recall(levels)[0], out=answers[chunk])
                counts.append(clamped)

        operations = (self.machine.config.tilings + 4) * (min(self.inputs, 8) + self.outputs)
        in_parallel(work, len(inputs), operations if self._is_local else 0)
        self._note_clamped(inputs.values, sum(counts))
        return answers

    def learn(self, inputs: Cells, targets: Array) -> None:
        codes = self.codes.encode(targets)
        for _ in self._steps(self.machine.learn, inputs, codes):
            pass

    def adjust(self, inputs: Cells, errors: Array, mask: Array) -> Array:
        codes, clamped = self.codes.encode_errors(errors)
        answers = [np.empty((0, self.outputs)), *self._steps(self.machine.adjust, inputs, codes, mask)]
        if clamped:
            self._tell(
                "errors", "an error was larger than the range of target_bounds, so its step was cut short"
            )
        return self.codes.decode(np.concatenate(answers))

    def _steps(
        self, verb: Callable[..., tuple[Array, ...]], inputs: Cells, *fields: Array
    ) -> Iterator[Array]:
        """The machine's answers. Nothing is learned unless every row can be."""
        inputs.check_finite(self._may_be_blank)
        count = 0
        for chunk, levels, clamped in self._encoded(inputs, slice(0, len(inputs))):
            yield verb(levels, *(field[chunk] for field in fields))[0]
            count += clamped
        self._note_clamped(inputs.values, count)

    def _encoded(self, inputs: Cells, rows: slice) -> Iterator[tuple[slice, Array, int]]:
        size = _VALUES_PER_CHUNK // (self.inputs + self.outputs) if self._is_local else _ROWS_PER_REMOTE_CHUNK
        for start in range(rows.start, rows.stop, size):
            chunk = slice(start, min(start + size, rows.stop))
            yield chunk, *self.encoding.inputs.encode_counting(inputs, chunk)

    @cached_property
    def _may_be_blank(self) -> Array:
        return np.array([column.takes_blanks for column in self.encoding.inputs.columns])

    def _first_step(self, verb: str, *arguments: object) -> Any:
        step = self._one_step(verb)
        setattr(self, f"{verb}_one", step)
        return step(*arguments)

    def _one_step(self, verb: str) -> OneStep:
        """Its buffers and the kernels' arguments are made once, which saves most of the cost of a call."""
        if any(self.encoding.inputs.words):
            return lambda *_: None
        values, levels = np.zeros((1, self.inputs)), np.zeros((1, self.inputs), np.int64)
        targets, answers = np.zeros((2, 1, self.outputs), np.float64 if self.codes.is_float else np.int64)
        fill = partial(struct.Struct(f"{self.inputs}d").pack_into, values.data, 0)
        encode = self.encoding.inputs.bind(values, levels)
        locate, run = self._bind(verb, levels, targets, answers)
        has_one, has_many = (verb != "recall" and is_so for is_so in (self.outputs == 1, self.outputs > 1))
        origins, factors = (self.codes.centres * (verb == "learn")).tolist(), (1 / self.codes.units).tolist()
        origin, factor, low, high = origins[0], factors[0], float(self.codes.low), self.codes.high + 1.0
        nearest, half = (float, 0.0) if self.codes.is_float else (math.floor, 0.5)
        target_row: Any = targets[0].data
        answer, unit, centre = answers.item, float(self.codes.units[0]), float(self.codes.centres[0])
        flat, acquire, release = (
            self.encoding.flat,
            self._buffers_in_use.acquire,
            self._buffers_in_use.release,
        )

        def set_many(y: Any) -> bool:
            row = y.tolist() if type(y) is np.ndarray else y
            if type(row) not in (list, tuple) or len(row) != len(origins):
                return False
            for output, value in enumerate(row):
                if (
                    not isinstance(value, _NUMBERS)
                    or not low < (code := (value - origins[output]) * factors[output] + half) < high
                ):
                    return False
                target_row[output] = nearest(code)
            return True

        def step(x: Sequence[float], y: object = None) -> Any:
            acquire()  # half the cost of a with statement
            try:
                fill(*x)
                if has_one:  # written out, because a call would cost a tenth of the step
                    if not isinstance(y, _NUMBERS) or not low < (code := (y - origin) * factor + half) < high:
                        return None
                    target_row[0] = nearest(code)
                elif has_many and not set_many(y):
                    return None
                if clamped := encode():
                    if clamped == REFUSED:
                        return None
                    self._note_clamped(values, clamped)
                locate()
                run()
                return answer() * unit + centre if flat else self.codes.decode(answers[0])
            except struct.error:
                return None
            finally:
                release()

        return step

    def _bind(self, verb: str, levels: Array, targets: Array, answers: Array) -> Bound:
        mask = np.ones(targets.shape, np.int64)
        fields = {"recall": (levels,), "learn": (levels, targets), "adjust": (levels, targets, mask)}[verb]
        if self._is_local:
            bound: Bound = getattr(self.machine, f"bind_{verb}")(*fields, answers)
            return bound
        serve = getattr(self.machine, verb)

        def ask() -> None:
            (answers[:],) = serve(*fields)

        return lambda: None, ask

    def _note_clamped(self, values: Array, count: int) -> None:
        self.clamped += count
        if not count or "inputs" in self._told:
            return
        for column, cells in zip(self.encoding.inputs.columns, values.T, strict=True):
            if isinstance(column, Uniform) and column.count > 1 and not column.periodic:
                room = _HARMLESS_OVERSHOOT * (column.high - column.low)
                if len(far := cells[(cells < column.low - room) | (cells > column.high + room)]):
                    where = f"outside its bounds of {column.low:g} to {column.high:g}"
                    self._tell(
                        "inputs", f"{column.name} is {far[0]:g}, {where}, so it counts as the nearer bound"
                    )

    def _tell(self, subject: str, message: str) -> None:
        if subject not in self._told:
            self._told.add(subject)
            warnings.warn(f"{message}. This is said only once.", SaturationWarning, stacklevel=2)
