"""Refinement: a recall-only network, trained by its errors in many passes and pruned as it goes.

Damage a pattern, and follow its recall. Wherever the right unit leads its strongest rival by less than a
margin, the weights from the active units rise toward the right unit and fall toward the rival.

Small steps gather in *exact* weights, but recall always reads their rounded *codes*. So the network learns
to make up for its word length.
"""

from typing import Any

import numpy as np

from ...errors import InputError, check_integer
from ...jit import inline, kernel, packed
from ...machine import Array
from ...noise import next_noise
from ...numbers import Format
from ...parameters import draw_seed, is_auto
from ...progress import track
from ..config import DAMAGE, EVIDENCE, OCTAVE, BcpnnConfig
from .compressed import MAX_KEPT
from .pruning import Synapses, budget, possible_synapses

_USUAL_PASSES, _FEWEST_PASSES, _MOST_PASSES = 500, 10, 100_000
_USUAL_CUES = 500_000  # a long table gets fewer passes, so that it is shown about this many cues
_STAGES, _PRUNING_STAGES = 30, 18
_SWEEPS = 3  # how far a recall is followed
_FLOAT_WEIGHT = Format(15, 10)  # a float network is trained on codes too, but fine ones
_EVIDENCE_SHARE = 0.08  # of the most that the other hypercolumns can vote against a unit
_FAR_BELOW = -(1 << 30)


def checked_passes(passes: object, patterns: int) -> int:
    if is_auto(passes):
        return int(np.clip(_USUAL_CUES // max(patterns, 1), _FEWEST_PASSES, _USUAL_PASSES))
    return check_integer("passes", passes, 1, _MOST_PASSES)


def fitting_evidence(config: BcpnnConfig) -> float:
    """In nats. Weights of few bits have a small range, and could not outvote the usual evidence."""
    weight = config.weight or _FLOAT_WEIGHT
    codes = _EVIDENCE_SHARE * (config.hypercolumns - 1) * -weight.low
    return min(max(codes, 2) * weight.step * OCTAVE, EVIDENCE)


def refine(
    config: BcpnnConfig,
    patterns: Array,
    density: float,
    passes: int,
    bonuses: tuple[float, float],
    rng: np.random.Generator,
) -> tuple[Array, Synapses]:
    """Biases and the kept synapses, in nats, for recall with these `bonuses`: evidence and inertia."""
    if config.size**2 > MAX_KEPT:
        raise InputError(
            f"refinement trains a full matrix of at most {MAX_KEPT:,} weights, "
            f"and {config.size:,} units have more; use slots or rewiring"
        )
    weight = config.weight or _FLOAT_WEIGHT
    nats_per_code = OCTAVE * weight.step
    evidence, inertia = (round(bonus / nats_per_code) for bonus in bonuses)
    margin = max(bonuses[0], fitting_evidence(config)) / nats_per_code
    bias_limit = (config.bias.high if config.weight else 2 * weight.high) // 2
    damaged = max(round(DAMAGE * config.hypercolumns), 1)
    rule = evidence, inertia, margin, (weight.low, weight.high, bias_limit), damaged

    is_kept = config.owners[:, None] != config.owners
    exact, codes = np.zeros(is_kept.shape, np.float32), np.zeros(is_kept.shape, np.int16)
    biases, units = np.zeros(config.size), packed(rng.permutation(patterns) + config.offsets[:-1], np.uint32)
    final, possible = budget(config, density), possible_synapses(config)
    shown, noise = np.linspace(0, passes * len(units), _STAGES + 1, dtype=np.int64), draw_seed(rng)
    for stage in track(range(_STAGES), "Refining"):
        if stage <= _PRUNING_STAGES:  # many go early, while the others have time to make up for them
            _prune(exact, is_kept, final + round((possible - final) * (1 - stage / _PRUNING_STAGES) ** 3))
            codes *= is_kept
        step = margin / config.hypercolumns * (1 - (stage + 0.5) / _STAGES)
        network = exact, codes, is_kept, biases
        noise = _train(network, config.offsets, units, (shown[stage], shown[stage + 1]), rule, step, noise)
    sources, targets = np.nonzero(is_kept)
    return np.rint(biases) * nats_per_code, Synapses(sources, targets, codes[is_kept] * nats_per_code)


def _prune(exact: Array, is_kept: Array, count: int) -> None:
    """Keep only the `count` strongest of the kept synapses."""
    kept = np.flatnonzero(is_kept)
    if surplus := len(kept) - count:
        is_kept.flat[kept[np.argpartition(np.abs(exact.flat[kept]), surplus - 1)[:surplus]]] = False


@inline
def _damage(cue: Array, offsets: Array, order: Array, count: int, noise: int) -> int:
    """Change `count` hypercolumns to other units. They are the first of `order`, which is shuffled here."""
    for place in range(count):
        noise = next_noise(noise)
        other = place + (noise * (len(order) - place) >> 32)
        h, order[other] = order[other], order[place]
        order[place], noise, units = h, next_noise(noise), offsets[h + 1] - offsets[h]
        cue[h] = offsets[h] + (cue[h] - offsets[h] + 1 + (noise * (units - 1) >> 32)) % units
    return noise


@inline
def _sum_support(
    support: Array, network: Any, cue: Array, active: Array, evidence: int, inertia: int
) -> None:
    _, codes, _, biases = network
    for unit in range(len(support)):
        support[unit] = np.rint(biases[unit])
    for h in range(len(active)):
        source = active[h]
        for unit in range(len(support)):
            support[unit] += codes[source, unit]
        support[cue[h]] += evidence
        support[source] += inertia


@inline
def _nudge(network: Any, active: Array, h: int, unit: Any, step: float, limits: Any) -> None:
    """weight[i, unit] += step for the active units i of the other hypercolumns, and so does its bias."""
    (exact, codes, is_kept, biases), (low, high, bias_limit) = network, limits
    biases[unit] = min(max(biases[unit] + step, -bias_limit), bias_limit)
    for k in range(len(active)):
        if k != h:
            at = active[k], unit
            exact[at] = value = min(max(exact[at] + step, low - 0.49), high + 0.49)
            codes[at] = np.rint(value) * is_kept[at]


@inline
def _correct(network: Any, support: Array, active: Array, h: int, right: Any, span: Any, rule: Any) -> Any:
    """Apply the rule to hypercolumn h, whose units are `span`. Returns the unit that won there."""
    margin, step, limits = rule
    own, support[right] = support[right], _FAR_BELOW
    best: Any = np.int32(_FAR_BELOW)
    for unit in range(np.uint64(span[0]), np.uint64(span[1])):
        best = max(best, support[unit])
    if own - best >= margin:
        return right
    rival: Any = np.uint32(span[0])
    while support[rival] != best:
        rival = np.uint32(rival + 1)
    _nudge(network, active, h, right, step, limits)
    _nudge(network, active, h, rival, -step, limits)
    return rival if best > own or (best == own and rival < right) else right


@kernel
def _train(
    network: tuple, offsets: Array, patterns: Array, shown: tuple, rule: tuple, step: float, noise: int
) -> int:
    """Show a range of cues, going round the patterns, which hold units counted across all hypercolumns."""
    evidence, inertia, margin, limits, damaged = rule
    columns = len(offsets) - 1
    cue, active, winners = np.empty((3, columns), np.uint32)
    support, order = np.empty(offsets[-1], np.int32), np.arange(columns)
    for number in range(shown[0], shown[1]):
        n = number % len(patterns)
        for h in range(columns):
            cue[h] = patterns[n, h]
        noise = _damage(cue, offsets, order, damaged, noise)
        for h in range(columns):
            active[h] = cue[h]
        for _ in range(_SWEEPS):
            _sum_support(support, network, cue, active, evidence, inertia)
            for h in range(columns):
                span = offsets[h], offsets[h + 1]
                winners[h] = _correct(
                    network, support, active, h, patterns[n, h], span, (margin, step, limits)
                )
            settled = True
            for h in range(columns):
                settled &= winners[h] == active[h]
                active[h] = winners[h]
            if settled:
                break
    return noise
