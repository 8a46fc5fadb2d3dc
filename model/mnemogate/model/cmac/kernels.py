"""The sequential algorithm on integers. It defines every bit that the core answers and stores."""

from typing import Any

from ..casts import STOCHASTIC, limit, round_shift
from ..jit import inline
from ..machine import Array
from ..noise import next_noise
from .lowlevel import active, lean_kernel, scratch_cells
from .plan import floor_log2, locate, next_step, overlap, total

#: The low bits of the noise, which all the stochastic roundings of one step share.
DRAW_BITS = 16


@inline
def narrow(value: Any, shift: int, rounding: int, noise: Any) -> Any:
    """`value / 2**shift`. The draw is a fraction of the last place kept, whatever the shift."""
    draw: Any = 0
    if rounding == STOCHASTIC:
        draw = round_shift(noise & ((1 << DRAW_BITS) - 1), DRAW_BITS - shift, 0, 0)
    return round_shift(value, shift, rounding, draw)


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
                answers[row, output] = _means(plan, weights, means, counts, output, cells)
            else:
                answers[row, output] = total(weights, output, cells)
    _sums_to_predictions(plan, answers)


@lean_kernel
def learn_plain(
    plans: Array,
    shares: Array,
    weights: Array,
    means: Array,
    counts: Array,
    inputs: Array,
    targets: Array,
    answers: Array,
) -> None:
    """`learn` for depth 1, one layer, a steady rate and no noise. It is spared their tests."""
    plan, tilings = plans[0], shares.shape[1]
    # With few tilings the loops cost more than their bodies, and a constant count unrolls them.
    if tilings == 4:
        _plain_steps(plan, shares, weights, inputs, targets, answers, scratch_cells(4))
    elif tilings == 8:
        _plain_steps(plan, shares, weights, inputs, targets, answers, scratch_cells(8))
    else:
        _plain_steps(plan, shares, weights, inputs, targets, answers, scratch_cells(tilings))
    _finish_batch(plan, targets, answers)


@inline
def _plain_steps(
    plan: Any, shares: Array, weights: Array, inputs: Array, targets: Array, answers: Array, cells: Array
) -> None:
    gain, shift, rounding = plan.rate_code * plan.gains[0], plan.shift, plan.weight_rounding
    target_align, weight_align, stalled = plan.target_align, plan.weight_align, 0
    for row in range(len(inputs)):
        locate(plan, shares, inputs, row, cells)
        for output in range(len(weights)):
            summed = total(weights, output, cells)
            scaled = ((targets[row, output] << target_align) - (summed << weight_align)) * gain
            step = round_shift(scaled, shift, rounding, 0)
            stalled += (step == 0) & (scaled != 0)
            _add(plan, weights, output, cells, step)
            answers[row, output] = summed
    plan.rounded_to_zero += stalled


@lean_kernel
def learn(
    plans: Array,
    shares: Array,
    weights: Array,
    means: Array,
    counts: Array,
    inputs: Array,
    targets: Array,
    answers: Array,
) -> None:
    """One step a row. Each answer is the prediction made before the update."""
    plan = plans[0]
    cells, previous = scratch_cells(shares.shape[1]), scratch_cells(shares.shape[1])
    remembers = plan.back_gain != 0
    if remembers:
        locate(plan, shares, plan.history[:, : inputs.shape[1]], 0, previous)
    halvings, layer = 0, plan.layer
    for row in range(len(inputs)):
        locate(plan, shares, inputs, row, cells)
        while plan.steps >= plan.halvings[halvings]:
            halvings += 1
        deep = plan.depth > 1 and plan.remembered and plan.steps < plan.depth_until
        shared = overlap(cells, previous) if deep else 0
        gain = plan.rate_code * plan.gains[shared]

        for output in range(len(weights)):
            summed = total(weights, output, cells)
            answers[row, output] = (
                _means(plan, weights, means, counts, output, cells) if layer == 2 else summed
            )
            error = (targets[row, output] << plan.target_align) - (summed << plan.weight_align)
            step = narrow(error * gain, plan.shift + halvings, plan.weight_rounding, plan.noise)
            plan.rounded_to_zero += (step == 0) & (error * gain != 0)
            _add(plan, weights, output, cells, step)
            if 0 < shared < len(cells):
                back = -shared * step * plan.back_gain
                _add(
                    plan,
                    weights,
                    output,
                    previous,
                    narrow(back, plan.back_shift, plan.weight_rounding, plan.noise),
                )

        if plan.steps >= plan.average_from:
            _average(plan, weights, means, counts, cells)
        if remembers:
            _remember(plan, inputs, row, cells, previous)
        plan.steps = next_step(plan.steps)
        if plan.noise:
            plan.noise = next_noise(plan.noise)
    _finish_batch(plan, targets, answers)


@inline
def _means(plan: Any, weights: Array, means: Array, counts: Array, output: int, cells: Array) -> int:
    """The second layer's sum. A cell not yet counted reads its first-layer weight."""
    summed, align = 0, plan.mean_align
    for k in range(len(cells)):
        cell = active(cells, k)
        summed += means[output, cell] if counts[cell] else weights[output, cell] << align
    return summed


@inline
def _sums_to_predictions(plan: Any, sums: Array) -> int:
    """Cast to the target's format, in place. Returns how many overflowed."""
    low, high, rounding, overflow = (
        plan.target_low,
        plan.target_high,
        plan.target_rounding,
        plan.target_overflow,
    )
    shift = plan.target_align - plan.weight_align + (plan.mean_align if plan.layer == 2 else 0)
    flat, overflowed = sums.flat, 0
    for index in range(sums.size):
        wide = round_shift(flat[index], shift, rounding, 0)
        overflowed += (wide < low) | (wide > high)
        flat[index] = limit(wide, low, high, overflow)
    return overflowed


@inline
def _finish_batch(plan: Any, targets: Array, sums: Array) -> None:
    plan.saturated_predictions += _sums_to_predictions(plan, sums)
    flat, lowest, highest = targets.flat, plan.lowest_target, plan.highest_target
    for index in range(targets.size):
        lowest, highest = min(lowest, flat[index]), max(highest, flat[index])
    plan.lowest_target, plan.highest_target = lowest, highest


@inline
def _add(plan: Any, weights: Array, output: int, cells: Array, step: int) -> None:
    low, high = plan.weight_low, plan.weight_high
    # A weight is in range if `weight - low` has no bit above those of `high - low`: one test covers all.
    seen = 0
    for k in range(len(cells)):
        cell = cells[k]
        weight = weights[output, cell] + step
        weights[output, cell] = weight
        seen |= weight - low
    if seen & ~(high - low):
        for k in range(len(cells)):
            weight = weights[output, cells[k]]
            plan.saturations += not low <= weight <= high
            weights[output, cells[k]] = limit(weight, low, high, plan.weight_overflow)


@inline
def _average(plan: Any, weights: Array, means: Array, counts: Array, cells: Array) -> None:
    """A mean moves toward its weight and never past it, so it cannot overflow."""
    count_high, align, rounding, noise = plan.count_high, plan.mean_align, plan.mean_rounding, plan.noise
    for k in range(len(cells)):
        cell = active(cells, k)
        counts[cell] = min(counts[cell] + 1, count_high)
    stalled = 0
    for output in range(len(weights)):
        for k in range(len(cells)):
            cell = active(cells, k)
            gap = (weights[output, cell] << align) - means[output, cell]
            move = narrow(gap, floor_log2(counts[cell]), rounding, noise)
            means[output, cell] += move
            stalled += (move == 0) & (gap != 0)
    plan.means_rounded_to_zero += stalled


@inline
def _remember(plan: Any, inputs: Array, row: int, cells: Array, previous: Array) -> None:
    for k in range(len(cells)):
        previous[k] = cells[k]
    for d in range(inputs.shape[1]):
        plan.history[0, d] = inputs[row, d]
    plan.remembered = 1
