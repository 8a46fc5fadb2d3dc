"""Pipelines that align themselves.

A schedule names the stages, and gives every latency without building anything:

    stages = Stages(issue=0, read=1, add=product_latency(a_bits, b_bits))

A value is put in where it is made, and taken out at any later stage. The registers between appear as
they are needed, and taking a value out before it exists is an error:

    issue, read, add = Pipeline(m, stages)
    issue.flag(valid=running)
    issue.put(weight=ram.read_data, after=1)
    read.put(term=product(m, read["weight"], gain), after=product_latency(a_bits, b_bits))
    with m.If(add["valid"]):
        m.d.sync += total.eq(total + add["term"])
"""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from amaranth import Module, Signal, Value
from amaranth.hdl import ValueLike


class Stages:
    """Stages in order, each with the clocks since the stage before it. Zero makes a stage disappear."""

    def __init__(self, **clocks: int) -> None:
        self._times = dict(zip(clocks, accumulate(clocks.values()), strict=True))

    def __iter__(self) -> Iterator[str]:
        return iter(self._times)

    def __getitem__(self, stage: str) -> int:
        """The clocks from the pipeline's start to this stage."""
        return self._times[stage]

    def between(self, earlier: str, later: str) -> int:
        return self[later] - self[earlier]

    @property
    def latency(self) -> int:
        return max(self._times.values())


@dataclass
class _Carried:
    """One value: `copies[k]` is what it was k clocks after it was `made`."""

    made: int
    copies: list[ValueLike]
    is_flag: bool


class Pipeline:
    """Carries named values through `stages`, in the module `m`. Iterating over it gives the stages.

    It moves only while `enable` is high, and `flush` clears every flag in flight.
    """

    def __init__(
        self, m: Module, stages: Stages, *, enable: Value | None = None, flush: Value | None = None
    ) -> None:
        self._stages, self._enable, self._flush = stages, enable, flush
        self._values: dict[str, _Carried] = {}
        # A module of its own, so that a value taken out under an `m.If` still moves on every clock.
        self._registers = Module()
        m.submodules += self._registers

    def __getitem__(self, stage: str) -> Stage:
        return Stage(self, self._stages[stage])

    def __iter__(self) -> Iterator[Stage]:
        return (self[stage] for stage in self._stages)

    def _put(self, name: str, value: ValueLike, time: int, is_flag: bool) -> None:
        assert name not in self._values, f"the pipeline carries a {name!r} already"
        self._values[name] = _Carried(time, [value], is_flag)

    def _get(self, name: str, time: int) -> Any:
        carried = self._values[name]
        assert time >= carried.made, f"{name!r} is made at clock {carried.made}, and wanted at {time}"
        while carried.made + len(carried.copies) <= time:
            label = f"{name}_{carried.made + len(carried.copies)}"
            carried.copies.append(self._register(carried.copies[-1], label, carried.is_flag))
        return carried.copies[time - carried.made]

    def _register(self, value: ValueLike, name: str, is_flag: bool) -> Any:
        m, held = self._registers, Signal(value.shape(), name=name, reset_less=not is_flag)
        with nullcontext() if self._enable is None else m.If(self._enable):
            m.d.sync += held.eq(value)
        if is_flag and self._flush is not None:
            with m.If(self._flush):
                m.d.sync += held.eq(0)
        return held


@dataclass(frozen=True)
class Stage:
    """One place in a pipeline. `stage[name]` is that value for the item that is here now."""

    pipeline: Pipeline
    time: int

    def __getitem__(self, name: str) -> Any:
        return self.pipeline._get(name, self.time)

    def __add__(self, clocks: int) -> Stage:
        return Stage(self.pipeline, self.time + clocks)

    def __sub__(self, clocks: int) -> Stage:
        return self + -clocks

    def put(self, *, after: int = 0, **values: ValueLike) -> None:
        """Data that belongs to the item that is here now, or was here `after` clocks ago."""
        for name, value in values.items():
            self.pipeline._put(name, value, self.time + after, is_flag=False)

    def carry(self, value: ValueLike, until: Stage, name: str) -> Any:
        """A value that is made here, as it arrives at a later stage. Only its registers get the name."""
        assert until.time >= self.time, f"{name!r} is made at clock {self.time}, and wanted at {until.time}"
        for time in range(self.time + 1, until.time + 1):
            value = self.pipeline._register(value, f"{name}_{time}", is_flag=False)
        return value

    def flag(self, *, after: int = 0, **values: ValueLike) -> None:
        """As `put`, for what says that an item is in flight. Only flags are reset and flushed."""
        for name, value in values.items():
            self.pipeline._put(name, value, self.time + after, is_flag=True)
