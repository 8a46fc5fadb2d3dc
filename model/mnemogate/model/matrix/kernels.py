"""The matrix machine's loops, for codes and floats alike.

`columns[j]` holds the weights that leave input j, padded with zeros to whole vectors. A neuron that changes
then updates all potentials with one pass over adjacent memory, and one that does not change costs nothing.
The element types of the scratch arrays tell numba how narrow the arithmetic may be.
"""

from typing import Any

import numpy as np

from ..casts import SATURATE, limit, round_shift
from ..jit import inline, kernel
from ..machine import Array

#: How many columns one pass adds up.
PASS = 8


@inline
def _of_one_pass(total: float, amount: object) -> float:
    """With 16-bit amounts, the products of one pass add up within 16 bits."""
    if isinstance(amount, np.int16):
        return np.int16(total)  # type: ignore[return-value]
    return total


@inline
def _add_columns(potentials: Array, columns: Array, indices: Array, amounts: Array, count: int) -> None:
    """potentials += sum over k < count of amounts[k] * columns[indices[k]]"""
    long, whole = potentials.dtype.type, count - count % PASS
    for k in range(0, whole, PASS):
        a0, a1, a2, a3 = amounts[k], amounts[k + 1], amounts[k + 2], amounts[k + 3]
        a4, a5, a6, a7 = amounts[k + 4], amounts[k + 5], amounts[k + 6], amounts[k + 7]
        j0, j1, j2, j3 = indices[k], indices[k + 1], indices[k + 2], indices[k + 3]
        j4, j5, j6, j7 = indices[k + 4], indices[k + 5], indices[k + 6], indices[k + 7]
        for i in range(len(potentials)):
            first = a0 * columns[j0, i] + a1 * columns[j1, i] + a2 * columns[j2, i] + a3 * columns[j3, i]
            second = a4 * columns[j4, i] + a5 * columns[j5, i] + a6 * columns[j6, i] + a7 * columns[j7, i]
            potentials[i] = long(potentials[i] + _of_one_pass(first + second, a0))
    for k in range(whole, count):
        _add_column(potentials, columns, indices[k], amounts[k])


@inline
def _add_column(potentials: Array, columns: Array, index: int, amount: int) -> None:
    long = potentials.dtype.type
    for i in range(len(potentials)):
        potentials[i] = long(potentials[i] + amount * columns[index, i])


@inline
def _start(potentials: Array, columns: Array, key: Array, one: int, indices: Array, amounts: Array) -> None:
    """potentials = W key + b"""
    potentials[:] = 0
    for j in range(len(columns)):
        indices[j], amounts[j] = j, key[j] if j < len(key) else one
    _add_columns(potentials, columns, indices, amounts, len(columns))


@inline
def _move(potentials: Array, columns: Array, old: Array, new: Array, indices: Array, amounts: Array) -> int:
    """From the potentials of one state to those of another. Returns how many neurons differ."""
    count = 0
    for j in range(len(new)):
        indices[count], amounts[count] = j, new[j] - old[j]
        count += new[j] != old[j]
    _add_columns(potentials, columns, indices, amounts, count)
    return count


@inline
def _activated(potential: Any, old: Any, noise: float, rule: tuple[int, int, int, int]) -> Any:
    """A neuron's next state. It has no branch on the values, so that a sweep can do several at once."""
    sign, one, shift, rounding = rule
    if sign:
        new = one * (int(potential > noise) - int(potential < -noise))
        return new + old * (new == 0)
    if isinstance(potential, float):
        clipped = min(max(potential, -one), one)
        return clipped if abs(clipped - old) > noise else old
    return min(max(round_shift(np.int64(potential), shift, rounding, 0), -one), one)


@kernel
def multiply(columns: Array, keys: Array, one: int, sums: Array, like_amounts: Array) -> None:
    indices, amounts = np.empty(len(columns), np.uint32), np.empty(len(columns), like_amounts.dtype)
    for row in range(len(keys)):
        _start(sums[row], columns, keys[row], one, indices, amounts)


@kernel
def settle(
    columns: Array,
    cues: Array,
    states: Array,
    sweeps: Array,
    settled: Array,
    like_sums: Array,
    like_amounts: Array,
    dynamics: Array,
) -> None:
    """Sweep each cue until a sweep changes nothing. Settings come as one array, which calls fastest."""
    max_sweeps, asynchronous, one, in_float = dynamics[0], dynamics[1], dynamics[3], dynamics[6]
    rule = dynamics[2], one, dynamics[4], dynamics[5]
    # Float sums carry rounding noise, which must neither break a tie nor count as a change.
    noise = like_sums.dtype.type(1e-12 * in_float)
    potentials, following = np.empty(columns.shape[1], like_sums.dtype), np.empty(cues.shape[1], cues.dtype)
    indices, amounts = np.empty(len(columns), np.uint32), np.empty(len(columns), like_amounts.dtype)
    for row in range(len(cues)):
        state = states[row]
        for i in range(len(state)):
            state[i] = cues[row, i]
        # Two unrelated patterns still agree on half. Only exact sums may depend on the cue before.
        if row and not in_float:
            _move(potentials, columns, states[row - 1], state, indices, amounts)
        else:
            _start(potentials, columns, state, one, indices, amounts)
        sweep, changes = 0, 1
        while changes and sweep < max_sweeps:
            sweep, changes = sweep + 1, 0
            if asynchronous:
                for i in range(len(state)):
                    new = _activated(potentials[i], state[i], noise, rule)
                    if new != state[i]:
                        _add_column(potentials, columns, i, amounts.dtype.type(new - state[i]))
                        state[i], changes = new, changes + 1
            else:
                for i in range(len(state)):
                    following[i] = _activated(potentials[i], state[i], noise, rule)
                changes = _move(potentials, columns, state, following, indices, amounts)
                for i in range(len(state)):
                    state[i] = following[i]
        sweeps[row], settled[row] = sweep, changes == 0


@kernel
def largest_row(columns: Array) -> int:
    """The largest sum of one row's magnitudes."""
    sums = np.zeros(columns.shape[1], np.int32)
    for j in range(len(columns)):
        for i in range(len(sums)):
            sums[i] += abs(np.int32(columns[j, i]))
    return int(sums.max())


@kernel
def hebb(
    columns: Array,
    keys: Array,
    targets: Array,
    saturated: Array,
    bounds: Array,
    shift: int,
    rounding: int,
    overflow: int,
    keep_diagonal: bool,
) -> None:
    """W += target key^T for each pair in turn, limited to `bounds`. A column stays in cache for all pairs."""
    short, low, high = targets.dtype.type, bounds[0], bounds[1]
    for j in range(keys.shape[1]):
        column = columns[j]
        for pair in range(len(keys)):
            key, target, outside = short(keys[pair, j]), targets[pair], False
            if keep_diagonal:
                target[j] = 0
            if shift == 0 and overflow == SATURATE:
                for i in range(len(target)):
                    total = short(column[i] + key * target[i])
                    outside |= (total < low) | (total > high)
                    column[i] = min(max(total, low), high)
            else:
                for i in range(len(target)):
                    code = np.int64(column[i]) + round_shift(np.int64(key * target[i]), shift, rounding, 0)
                    outside |= (code < low) | (code > high)
                    column[i] = limit(code, int(low), int(high), overflow)
            if keep_diagonal:
                target[j] = key
            saturated[pair] |= outside


@kernel
def first_not_ternary(values: Array, allow_zero: bool) -> int:
    """The position of the first value that is not -1, +1 or an allowed 0; -1 if there is none."""
    faults = 0
    for i in range(len(values)):
        faults += not ((values[i] == 1) | (values[i] == -1) | (allow_zero & (values[i] == 0)))
    for i in range(len(values) if faults else 0):
        if abs(values[i]) != 1 and not (allow_zero and values[i] == 0):
            return i
    return -1
