"""What the float and fixed-point kernels share: their parameter record, and finding a sample's cells.

The kernels take one record in place of thirty arguments, because numba's cost of a call grows with each.
"""

from typing import Any

import numpy as np

from ..jit import inline
from ..machine import Array
from .config import MAX_DEPTH, MAX_HALVINGS, MAX_INPUTS, MAX_STEP, MAX_TILINGS, CmacConfig
from .lowlevel import active

NEVER = 1 << 62
#: The step counter's top bit sticks, so a core that runs for ever never starts its schedule again.
STEP_BITS = MAX_STEP.bit_length() + 1
_STICKY = 1 << (STEP_BITS - 1)

COUNTERS = (
    *("saturations", "rounded_to_zero", "means_rounded_to_zero", "saturated_predictions"),
    *("lowest_target", "highest_target"),
)
_INTEGERS = (
    *("hash_rows", "hash_bits", "average_from", "depth_until", "decay_steps", "discard", "exact"),
    *("learning", "layer", "depth", "steps", "rate_code", "noise", "remembered"),
    *("target_align", "weight_align", "mean_align", "shift", "back_gain", "back_shift", "count_high"),
    *("weight_low", "weight_high", "weight_rounding", "weight_overflow", "mean_rounding"),
    *("target_low", "target_high", "target_rounding", "target_overflow"),
    *COUNTERS,
)
PLAN = np.dtype(
    [
        *((name, np.int64) for name in _INTEGERS),
        ("rate", np.float64),
        ("starts", np.int64, (MAX_INPUTS,)),
        ("halvings", np.int64, (MAX_HALVINGS + 1,)),
        ("gains", np.int64, (MAX_TILINGS + 1,)),
        ("history", np.int64, (MAX_DEPTH, MAX_INPUTS)),  # the last `remembered` inputs, newest first
    ],
    align=True,
)


def new_plan(config: CmacConfig) -> Array:
    """An array of one record, with the fields that do not depend on the arithmetic filled in."""
    tiling, plans = config.tiling, np.zeros(1, PLAN)
    plan = plans[0]
    plan["hash_rows"] = tiling.rows if tiling.hashed else 0
    plan["hash_bits"] = tiling.hash_bits
    plan["starts"][: config.inputs] = tiling.starts
    plan["halvings"][:] = NEVER
    plan["halvings"][: len(config.halvings)] = config.halvings
    plan["average_from"] = NEVER if config.average_from is None else config.average_from
    plan["depth_until"] = NEVER if config.depth_until is None else config.depth_until
    plan["learning"], plan["layer"], plan["depth"] = 1, 1 + config.averages, config.depth
    return plans


@inline
def next_step(steps: Any) -> Any:
    return (steps + 1) & (2 * _STICKY - 1) | steps & _STICKY


@inline
def locate(plan: Any, shares: Array, inputs: Array, row: int, cells: Array) -> None:
    """Fill `cells` with the cell that `inputs[row]` activates in each tiling."""
    # Unsigned indices spare numba's test for negative ones.
    tilings = len(cells)
    first = np.uint64(inputs[row, 0])
    for k in range(tilings):
        cells[k] = shares[first, k]
    hash_rows, hash_bits = np.uint64(plan.hash_rows), np.uint64(plan.hash_bits)
    for d in range(1, inputs.shape[1]):
        code = np.uint64(plan.starts[d] + inputs[row, d])
        if hash_rows:
            for k in range(tilings):
                cells[k] ^= shares[code, k]
        else:
            for k in range(tilings):
                cells[k] += shares[code, k]
    if hash_rows:
        for k in range(tilings):
            cells[k] = np.int64(cells[k] * hash_rows >> hash_bits) * tilings + k


@inline
def total(weights: Array, output: int, cells: Array) -> Any:
    result = weights[output, cells[0]]
    for k in range(1, len(cells)):
        result += weights[output, active(cells, k)]
    return result


@inline
def overlap(cells: Array, others: Array) -> int:
    shared = 0
    for k in range(len(cells)):
        shared += cells[k] == others[k]
    return shared


@inline
def floor_log2(count: int) -> Any:
    """For `count` below 2**53: the exponent of its float, which needs no loop."""
    return (np.float64(count).view(np.int64) >> 52) - 1023
