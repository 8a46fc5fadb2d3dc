"""The float reference, after Aved'yan, "The associative neural network CMAC, part II".

Numbers in parentheses are that paper's equations.
"""

from typing import Any

import numpy as np

from ..jit import inline, kernel
from ..machine import Array
from .lowlevel import active, lean_kernel, scratch_cells
from .plan import floor_log2, locate, next_step, total

# A sample is dependent if its squared distance from the span of newer ones is under half a cell.
# Two samples that differ at all are at least a whole cell apart.
_DEPENDENT_BELOW = 0.5


@lean_kernel
def recall(
    plans: Array, shares: Array, weights: Array, means: Array, counts: Array, inputs: Array, answers: Array
) -> None:
    plan = plans[0]
    cells = scratch_cells(shares.shape[1])
    for row in range(len(inputs)):
        locate(plan, shares, inputs, row, cells)
        for output in range(len(weights)):
            if plan.layer == 2:
                answers[row, output] = _means(weights, means, counts, output, cells)
            else:
                answers[row, output] = total(weights, output, cells)


@lean_kernel
def albus(
    plans: Array,
    shares: Array,
    weights: Array,
    means: Array,
    counts: Array,
    inputs: Array,
    targets: Array,
    answers: Array,
) -> None:
    """The Albus-Kaczmarz rule: each active weight gains `rate * error / p`."""
    plan = plans[0]
    cells = scratch_cells(shares.shape[1])
    share = 1 / len(cells)
    for row in range(len(inputs)):
        locate(plan, shares, inputs, row, cells)
        gain = _rate(plan) * share
        for output in range(len(weights)):
            summed = total(weights, output, cells)
            answers[row, output] = (
                summed if plan.layer == 1 else _means(weights, means, counts, output, cells)
            )
            _add(weights, output, cells, gain * (targets[row, output] - summed))
        _finish_step(plan, weights, means, counts, cells)


@kernel
def project(
    depth: int,
    plans: Array,
    shares: Array,
    weights: Array,
    means: Array,
    counts: Array,
    inputs: Array,
    targets: Array,
    answers: Array,
) -> None:
    """Depth l (12): `w += A inverse(A'A) [1, 0, ...]' error`, for the last l association vectors A."""
    plan = plans[0]
    cells = scratch_cells(shares.shape[1])
    recent = np.zeros((depth, len(cells)), np.uint32)  # the columns of A, newest first
    gram, factor, beta = np.zeros((depth, depth)), np.zeros((depth, depth)), np.zeros(depth)
    for age in range(plan.remembered - 1, -1, -1):
        locate(plan, shares, plan.history[:, : inputs.shape[1]], age, cells)
        _enter(cells, recent, gram)
        _age(recent, gram)

    for row in range(len(inputs)):
        locate(plan, shares, inputs, row, cells)
        _enter(cells, recent, gram)
        used = min(plan.depth, plan.remembered + 1) if plan.steps < plan.depth_until else 1
        independent = _first_column_of_inverse(gram, used, factor, beta)
        keep = independent or not plan.discard
        for output in range(len(weights)):
            answers[row, output] = _predict(plan, weights, means, counts, output, cells)
            correction = _rate(plan) * (targets[row, output] - total(weights, output, cells))
            for age in range(used if keep else 0):
                for k in range(len(cells)):
                    weights[output, active(recent[age], k)] += beta[age] * correction
        if keep:
            _age(recent, gram)
            _remember(plan, inputs, row, depth)
        _finish_step(plan, weights, means, counts, cells)


@kernel
def least_squares(
    covariance: Array,
    plans: Array,
    shares: Array,
    weights: Array,
    means: Array,
    counts: Array,
    inputs: Array,
    targets: Array,
    answers: Array,
) -> None:
    """Recursive least squares: `g = P a / (1 + a' P a); w += g error; P -= g a' P`."""
    plan = plans[0]
    cells = scratch_cells(shares.shape[1])
    size = len(covariance)
    spread = np.empty(size)  # P a
    for row in range(len(inputs)):
        locate(plan, shares, inputs, row, cells)
        spread[:] = 0.0
        for cell in cells:
            for i in range(size):
                spread[i] += covariance[cell, i]
        scale = 1.0
        for cell in cells:
            scale += spread[cell]
        for output in range(len(weights)):
            answers[row, output] = _predict(plan, weights, means, counts, output, cells)
            correction = (targets[row, output] - total(weights, output, cells)) / scale
            for i in range(size):
                weights[output, i] += spread[i] * correction
        shrink = 1 / scale
        for i in range(size):
            own = spread[i]
            for j in range(size):
                covariance[i, j] -= own * spread[j] * shrink
        _finish_step(plan, weights, means, counts, cells)


@inline
def _predict(plan: Any, weights: Array, means: Array, counts: Array, output: int, cells: Array) -> float:
    return total(weights, output, cells) if plan.layer == 1 else _means(weights, means, counts, output, cells)


@inline
def _means(weights: Array, means: Array, counts: Array, output: int, cells: Array) -> float:
    """The second layer's output. A cell not yet counted reads its first-layer weight."""
    summed = 0.0
    for k in range(len(cells)):
        cell = active(cells, k)
        summed += means[output, cell] if counts[cell] else weights[output, cell]
    return summed


@inline
def _add(weights: Array, output: int, cells: Array, step: float) -> None:
    for k in range(len(cells)):
        weights[output, active(cells, k)] += step


@inline
def _rate(plan: Any) -> float:
    """Robbins-Monro (29): `rate / (1 + n / decay_steps)`."""
    if not plan.decay_steps:
        return plan.rate
    if plan.exact:
        return plan.rate / (1 + plan.steps / plan.decay_steps)
    halvings = 0
    while plan.steps >= plan.halvings[halvings]:
        halvings += 1
    return plan.rate / (1 << halvings)


@inline
def _finish_step(plan: Any, weights: Array, means: Array, counts: Array, cells: Array) -> None:
    """The second layer (31, 32): `count += 1; mean += (weight - mean) / count`."""
    if plan.steps >= plan.average_from:
        for k in range(len(cells)):
            cell = active(cells, k)
            counts[cell] += 1
            share = 1 / (counts[cell] if plan.exact else 1 << floor_log2(counts[cell]))
            for output in range(len(weights)):
                means[output, cell] += (weights[output, cell] - means[output, cell]) * share
    plan.steps = next_step(plan.steps)


@inline
def _enter(cells: Array, recent: Array, gram: Array) -> None:
    """Make `cells` the first column of A. `gram` is the lower half of A'A (14): counts of shared cells."""
    for k in range(len(cells)):
        recent[0, k] = cells[k]
    for age in range(len(recent)):
        shared = 0
        for k in range(len(cells)):
            shared += cells[k] == recent[age, k]
        gram[age, 0] = shared


@inline
def _age(recent: Array, gram: Array) -> None:
    for age in range(len(recent) - 1, 0, -1):
        for k in range(recent.shape[1]):
            recent[age, k] = recent[age - 1, k]
        for other in range(1, age + 1):
            gram[age, other] = gram[age - 1, other - 1]


@inline
def _remember(plan: Any, inputs: Array, row: int, depth: int) -> None:
    for d in range(inputs.shape[1]):
        for age in range(depth - 2, 0, -1):
            plan.history[age, d] = plan.history[age - 1, d]
        plan.history[0, d] = inputs[row, d]
    plan.remembered = min(plan.remembered + 1, depth - 1)


@inline
def _first_column_of_inverse(gram: Array, size: int, factor: Array, beta: Array) -> bool:
    """Solve `gram beta = [1, 0, ...]` as L D L'. Dependent samples get a beta of 0; true if there are none.

    `factor` holds L below its diagonal, and 1 / D on it.
    """
    independent = True
    for i in range(size):
        pivot, forward = gram[i, i], 1.0 if i == 0 else 0.0
        for j in range(i):
            entry = gram[i, j]
            for m in range(j):
                entry -= factor[m, i] * factor[j, m]
            factor[j, i], factor[i, j] = entry, entry * factor[j, j]  # L D above the diagonal
            pivot -= entry * factor[i, j]
            forward -= factor[i, j] * beta[j]
        independent &= pivot >= _DEPENDENT_BELOW
        factor[i, i], beta[i] = 1 / pivot if pivot >= _DEPENDENT_BELOW else 0.0, forward
    for i in range(size - 1, -1, -1):
        beta[i] *= factor[i, i]
        for j in range(i + 1, size):
            beta[i] -= factor[j, i] * beta[j]
    return independent
