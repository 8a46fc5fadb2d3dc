"""The loop that gives every cell of a matrix its level."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..jit import inline, lean_kernel
from ..machine import Array
from .cells import UNSEEN
from .columns import UNKNOWN, Binned, Categories, LevelColumn, Uniform, nearest_step, periodic_step

#: What `encode` returns for a cell that is infinite, or blank where none may be.
REFUSED = -1

_STEPS, _PERIODIC, _EDGES = range(3)
_NO_LEVEL = UNKNOWN - 1
_FEW_EDGES = 16  # up to here, comparing with every edge beats a search
_MANY_COLUMNS = 16
_CELLS_IN_CACHE = 1 << 11
_REPEATED_CELLS = 1 << 8

_RULE = np.dtype(
    [
        *((name, np.float64) for name in ("low", "high", "scale", "count", "missing")),
        *((name, np.int64) for name in ("kind", "blank", "far_is_blank", "first_edge", "end_edge")),
    ]
)


def rules_of(columns: Sequence[LevelColumn]) -> tuple[Array, Array]:
    """A record for each column, and all their edges, as `encode` takes them."""
    rules, edges = np.zeros(len(columns), _RULE), list[float]()
    for rule, column in zip(rules, columns, strict=True):
        rule["count"], rule["blank"] = (
            column.value_levels,
            _NO_LEVEL if column.blank is None else column.blank,
        )
        if isinstance(column, Categories):
            rule["high"], rule["scale"], rule["missing"] = column.value_levels - 1, 1, UNSEEN
            continue
        rule["low"], rule["high"], rule["far_is_blank"] = column.low, column.high, column.far_is_blank
        rule["missing"] = np.nan if column.missing is None else column.missing
        if isinstance(column, Uniform):
            rule["kind"], rule["scale"] = _PERIODIC if column.periodic else _STEPS, column.scale
        if isinstance(column, Binned):
            rule["kind"], rule["first_edge"] = _EDGES, len(edges)
            edges += column.edges
            rule["end_edge"] = len(edges)
    return rules, np.array(edges, np.float64)


def steps_of(columns: Sequence[LevelColumn]) -> Array | None:
    """What `encode_steps` takes, if all the columns have plain even steps.

    Its rows are low, high, scale and the last level, repeated for many samples so that the loop is long.
    """
    plain = [
        each for each in columns if isinstance(each, Uniform) and not each.periodic and each.missing is None
    ]
    table = np.array([(each.low, each.high, each.scale, each.count - 1) for each in plain], np.float64)
    return (
        np.tile(table.T, max(_REPEATED_CELLS // len(plain), 1)).copy() if len(plain) == len(columns) else None
    )


def edges_of(columns: Sequence[LevelColumn]) -> Array | None:
    """What `encode_edges` takes, if there are many columns and all have a few edges.

    Its rows are low, high, missing and then the edges.
    """
    plain = [each for each in columns if isinstance(each, Binned)]
    most = max((len(each.edges) for each in plain), default=0)
    if not _MANY_COLUMNS <= len(plain) == len(columns) or most > _FEW_EDGES:
        return None
    rows = [(each.low, each.high, each.missing, *each.edges, *[np.inf] * most)[: 3 + most] for each in plain]
    return np.array(rows, np.float64).T.copy()


@lean_kernel
def encode_edges(table: Array, values: Array, levels: Array) -> bool:
    """`encode` on flat arrays, as `encode_steps` is."""
    low, high, missing, inside = table[0], table[1], table[2], 0
    for start in range(0, len(values), len(low)):
        source, result = values[start : start + len(low)], levels[start : start + len(low)]
        for i in range(len(source)):
            inside += (low[i] <= source[i]) & (source[i] <= high[i]) & (source[i] != missing[i])
            result[i] = 0
        for edge in range(3, len(table)):
            for i in range(len(source)):
                result[i] += source[i] > table[edge, i]
    return inside == len(values)


@lean_kernel
def encode_steps(steps: Array, values: Array, levels: Array) -> bool:
    """`encode` on flat arrays, with vector instructions. Right only if all were in range, as it returns."""
    low, high, scale, last, inside = steps[0], steps[1], steps[2], steps[3], 0
    for start in range(0, len(values), len(low)):
        source, result = values[start : start + len(low)], levels[start : start + len(low)]
        for i in range(len(source)):
            inside += (low[i] <= source[i]) & (source[i] <= high[i])
            result[i] = np.int64(nearest_step(source[i], low[i], scale[i], last[i]))
    return inside == len(values)


@lean_kernel
def encode(rules: Array, edges: Array, values: Array, levels: Array) -> int:
    """Fill `levels`. Returns how many values were outside their column's range, or `REFUSED`."""
    clamped, block = 0, max(_CELLS_IN_CACHE // len(rules), 8)
    # A column at a time within a block of rows, so that its rule stays in registers.
    for start in range(0, len(values), block):
        for column in range(len(rules)):
            rule = rules[column]
            low, high, missing = rule.low, rule.high, rule.missing
            for row in range(np.uint64(start), np.uint64(min(start + block, len(values)))):
                value = values[row, np.uint64(column)]
                if not low <= value <= high or value == missing:
                    is_far = rule.kind != _PERIODIC and np.isfinite(value) and value != missing
                    if np.isinf(value):
                        return REFUSED
                    if np.isnan(value) or value == missing or (is_far and rule.far_is_blank):
                        if rule.blank == _NO_LEVEL:
                            return REFUSED
                        levels[row, column] = rule.blank
                        continue
                    clamped += is_far
                levels[row, np.uint64(column)] = _level(rule, edges, value)
    return clamped


@inline
def _level(rule: Any, edges: Array, value: float) -> int:
    if rule.kind == _STEPS:
        return int(nearest_step(value, rule.low, rule.scale, rule.count - 1))
    if rule.kind == _PERIODIC:
        return int(periodic_step(value, rule.low, rule.scale, rule.count))
    first, end = rule.first_edge, rule.end_edge
    while end - first > _FEW_EDGES:
        middle = (first + end) // 2
        first, end = (middle + 1, end) if value > edges[middle] else (first, middle)
    level = first - rule.first_edge
    for edge in range(np.uint64(first), np.uint64(end)):
        level += value > edges[edge]
    return level
