"""The thesis's ten pruning rules.

A rule gives each synapse a *merit*, and those with the most are kept. Rules that go by rank take it in a
`sample` of the network's weights, so that rewiring can judge synapses with no full matrix.
"""

from collections.abc import Callable, Iterable, Iterator
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...errors import check_choice, check_integer, check_number
from ...machine import Array
from ..config import SweepConfig


class Synapses(NamedTuple):
    """Source units, target units and log weights."""

    sources: Array
    targets: Array
    weights: Array


Merits = Callable[[Synapses, Array, SweepConfig, Generator], Array]


class Rule(NamedTuple):
    """`is_grouped`: synapses of equal merit stay or go together."""

    summary: str
    merits: Merits
    reads_weights: bool = True
    is_grouped: bool = False


def _random(synapses: Synapses, sample: Array, config: SweepConfig, rng: Generator) -> Array:
    return rng.random(len(synapses.weights))


def _random_symmetric(synapses: Synapses, sample: Array, config: SweepConfig, rng: Generator) -> Array:
    return _draw_for_each_pair(synapses.sources, synapses.targets, config.size, rng)


def _random_hypercolumns(synapses: Synapses, sample: Array, config: SweepConfig, rng: Generator) -> Array:
    owners = config.owners
    return _draw_for_each_pair(owners[synapses.sources], owners[synapses.targets], config.hypercolumns, rng)


def _random_balanced(synapses: Synapses, sample: Array, config: SweepConfig, rng: Generator) -> Array:
    groups = synapses.sources * config.hypercolumns + config.owners[synapses.targets]
    order, sizes = np.lexsort((rng.random(len(groups)), groups)), np.bincount(groups)
    ranks = np.empty(len(groups))
    ranks[order] = np.arange(len(groups)) - (np.cumsum(sizes) - sizes)[groups[order]]
    return (ranks + 0.5) / sizes[groups]


def _weakest(synapses: Synapses, sample: Array, config: SweepConfig, rng: Generator) -> Array:
    return np.abs(synapses.weights)


def _around_median(synapses: Synapses, sample: Array, config: SweepConfig, rng: Generator) -> Array:
    return np.abs(_shares_below(synapses.weights, sample, rng) - 0.5)


def _proportional(synapses: Synapses, sample: Array, config: SweepConfig, rng: Generator) -> Array:
    weights, merits = synapses.weights, np.empty(len(synapses.weights))
    for side, peers in ((weights > 0, sample[sample > 0]), (weights <= 0, sample[sample <= 0])):
        merits[side] = _shares_below(np.abs(weights[side]), np.abs(peers), rng)
    return merits


def _random_negatives_first(synapses: Synapses, sample: Array, config: SweepConfig, rng: Generator) -> Array:
    return (synapses.weights > 0) + rng.random(len(synapses.weights))


def _strong_negatives_first(synapses: Synapses, sample: Array, config: SweepConfig, rng: Generator) -> Array:
    return synapses.weights


def _weak_negatives_first(synapses: Synapses, sample: Array, config: SweepConfig, rng: Generator) -> Array:
    weights = synapses.weights
    return np.where(weights > 0, 1 + weights, -np.expm1(np.minimum(weights, 0)))


#: In the thesis's order. Each name says what goes first.
RULES = {
    "random": Rule("at random", _random, False),
    "random-symmetric": Rule("at random, both directions together", _random_symmetric, False, True),
    "random-hypercolumns": Rule("whole pairs of hypercolumns, at random", _random_hypercolumns, False, True),
    "random-balanced": Rule("at random, as many from each unit to each hypercolumn", _random_balanced, False),
    "weakest": Rule("the smallest magnitudes", _weakest),
    "around-median": Rule("outward from the median, as many on each side", _around_median),
    "proportional": Rule("the same share of negatives and of positives, weakest first", _proportional),
    "random-negatives-first": Rule("negatives at random, then positives at random", _random_negatives_first),
    "strong-negatives-first": Rule("the most negative, then the weakest positives", _strong_negatives_first),
    "weak-negatives-first": Rule("the weakest negatives, then the weakest positives", _weak_negatives_first),
}
BEST_RULE = "weak-negatives-first"


def rule_name(rule: object) -> str:
    """From a name, or from the rule's number in the thesis."""
    if isinstance(rule, Integral):
        return list(RULES)[check_integer("a rule's number", rule, 1, len(RULES)) - 1]
    return check_choice("rule", rule.replace("_", "-") if isinstance(rule, str) else rule, RULES)


def possible_synapses(config: SweepConfig) -> int:
    """How many join different hypercolumns. Density is a share of these."""
    return config.size**2 - sum(count**2 for count in config.units)


def budget(config: SweepConfig, density: float) -> int:
    return round(check_number("density", density, 0, 1) * possible_synapses(config))


def best_first(merits: Array, rng: Generator) -> Array:
    """Positions by falling merit. Many weights are equal, and their order must favour no unit."""
    shuffled = rng.permutation(len(merits))
    return shuffled[np.argsort(-merits[shuffled], kind="stable")]


def pruned(
    synapses: Synapses, config: SweepConfig, counts: Iterable[int], rule: object, rng: Generator
) -> Iterator[Synapses]:
    """For each count, that many synapses, or the nearest number that keeps the rule's groups whole."""
    chosen = RULES[rule_name(rule)]
    merits = chosen.merits(synapses, synapses.weights, config, rng)
    order = best_first(merits, rng)
    cuts = (
        np.flatnonzero(np.diff(merits[order], prepend=np.inf, append=-np.inf)) if chosen.is_grouped else None
    )
    for count in counts:
        kept = order[: count if cuts is None else cuts[np.abs(cuts - count).argmin()]]
        yield Synapses(*(field[kept] for field in synapses))


def _draw_for_each_pair(first: Array, second: Array, size: int, rng: Generator) -> Array:
    pairs, which = np.unique(
        np.minimum(first, second) * size + np.maximum(first, second), return_inverse=True
    )
    return rng.permutation(len(pairs))[which] / max(len(pairs), 1)


def _shares_below(values: Array, sample: Array, rng: Generator) -> Array:
    """Each value's rank, as a share of the sample. Equal values spread evenly over their ranks."""
    order, ranked = best_first(-values, rng), np.sort(sample)
    rising, shares = values[order], np.empty(len(values))
    first, end = rising.searchsorted(rising), rising.searchsorted(rising, "right")
    low, high = ranked.searchsorted(rising), ranked.searchsorted(rising, "right")
    shares[order] = low + (high - low) * (np.arange(len(values)) - first + 0.5) / (end - first)
    return shares / max(len(sample), 1)
