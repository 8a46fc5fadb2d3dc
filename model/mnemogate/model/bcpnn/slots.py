"""Set-associative storage: a *group* of slots holds one unit's synapses toward one hypercolumn."""

import numpy as np

from ..jit import inline, kernel
from ..machine import Array


@inline
def weakest_slot(traces: Array, row: int, first: int, end: int) -> int:
    """The slot that a miss takes. An empty slot is the weakest of all, and ties go to the lowest."""
    least, weakest = traces[row, first], first
    for slot in range(first + 1, end):
        trace = traces[row, np.uint64(slot)]
        weakest = slot if trace < least else weakest
        least = min(trace, least)
    return weakest


@kernel
def list_excess(weights: Array, targets: Array, defaults: Array, offsets: Array) -> tuple[Array, Array]:
    """For `Weights.sparse`: the unit that each slot of codes leads to, and its weight above the default.

    As in the core, slots with one target are ORed, and a target beyond its hypercolumn is ignored.
    """
    units, excess = np.zeros(weights.shape, np.int32), np.zeros(weights.shape, np.int32)
    columns = len(offsets) - 1
    slots = weights.shape[1] // columns
    merged, pending = np.zeros(offsets[-1], np.int16), np.zeros(offsets[-1], np.bool_)
    for k in range(columns):
        for row in range(offsets[k], offsets[k + 1]):
            for h in range(columns):
                for slot in range(h * slots, (h + 1) * slots):
                    unit = offsets[h] + targets[row, slot]
                    if h != k and unit < offsets[h + 1]:
                        units[row, slot], pending[unit] = unit, True
                        merged[unit] |= weights[row, slot]
                for slot in range(h * slots, (h + 1) * slots):
                    unit = offsets[h] + targets[row, slot]
                    if unit < offsets[h + 1] and pending[unit]:
                        excess[row, slot] = merged[unit] - defaults[row, h]
                        merged[unit], pending[unit] = 0, False
    return units, excess
