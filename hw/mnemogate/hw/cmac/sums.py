"""Adder trees that take up to four operands a clock, which keeps the hazard window short."""

import math
from collections.abc import Sequence
from typing import Any

from amaranth import Module, Value
from amaranth.utils import ceil_log2

from ..datapath import delayed


def tree_latency(count: int) -> int:
    return (ceil_log2(count) + 1) // 2


def tree(m: Module, values: Sequence[Value], latency: int) -> Any:
    """The exact sum, `latency` clocks later."""
    for remaining in range(latency, 0, -1):
        group = math.ceil(len(values) ** (1 / remaining) - 1e-9)
        values = [delayed(m, added(values[i : i + group])) for i in range(0, len(values), group)]
    return added(values)


def added(values: Sequence[Any]) -> Any:
    """A balanced sum, in the same clock."""
    half = len(values) // 2
    return added(values[:half]) + added(values[half:]) if half else values[0]
