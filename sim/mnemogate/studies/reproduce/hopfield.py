"""The capacity of a Hopfield network, with plain and with clipped weights."""

import numpy as np
import pandas as pd

from mnemogate.model.errors import check_integer
from mnemogate.model.machine import Array
from mnemogate.model.matrix import Hopfield

from ..report import MUTED, Page, band, mean_interval

#: Patterns a neuron, for infinitely many neurons, as Sandh's thesis quotes them.
PUBLISHED = {"hebb": 0.137, "clipped": 0.05}
LOADS = np.concatenate([np.arange(0.02, 0.205, 0.01), [0.25, 0.3, 0.4, 0.5]]).round(2)
NETWORKS = 5
_LEAST_OVERLAP = 0.95  # even at capacity, a remembered pattern has about 1.6% of its neurons wrong


def remembered(network: Hopfield, patterns: Array) -> Array:
    """Which patterns the network stays close to when it starts from them."""
    return np.mean(network.recall(patterns) * patterns, axis=1) >= _LEAST_OVERLAP


def reproduce(seed: int = 0, size: int = 1000) -> Page:
    size = check_integer("size", size, 100, 2048)
    sets = np.random.default_rng(seed).choice([-1, 1], (NETWORKS, round(LOADS[-1] * size), size))
    curves = {rule: np.array([_curve(rule, patterns) for patterns in sets]) for rule in PUBLISHED}
    capacities = {
        ("hebb", "load at which 90% are remembered"): [_load_at(0.9, curve) for curve in curves["hebb"]],
        ("hebb", "load at which half are remembered"): [_load_at(0.5, curve) for curve in curves["hebb"]],
        ("clipped", f"remembered at a load of {LOADS[-1]}"): curves["clipped"][:, -1].tolist(),
    }
    page = Page("Hopfield capacity", f"{size:,} neurons, random patterns, {NETWORKS} networks, 8-bit weights")
    rows = [(rule, how, PUBLISHED[rule], mean_interval(values)) for (rule, how), values in capacities.items()]
    table = pd.DataFrame(rows, columns=["rule", "measure", "published", "measured"])
    page.table(table, "Capacity in patterns a neuron, with 95% intervals", csv="capacity.csv")
    page.paragraph(
        f"A pattern is remembered if the network, started from it, settles with an overlap of "
        f"{_LEAST_OVERLAP} or more. The published figures are for infinite networks, which collapse at once."
    )
    with page.figure(
        "Hebb's rule collapses past its capacity. The clipped rule keeps the latest patterns."
    ) as axes:
        for rule, curve in curves.items():
            band(axes, LOADS, map(mean_interval, curve.T), rule)
            axes.axhline(PUBLISHED[rule], color=MUTED, linestyle=":")
        axes.set(xlabel="patterns stored a neuron", ylabel="patterns remembered a neuron")
        axes.legend()
    page.attach(
        "curves.csv",
        pd.DataFrame({"load": LOADS} | {rule: each.mean(axis=0) for rule, each in curves.items()}),
    )
    _limits(page, sets)
    return page


def _curve(rule: str, patterns: Array) -> list[float]:
    size = patterns.shape[1]
    stored = (patterns[: round(load * size)] for load in LOADS)
    return [remembered(Hopfield(rule=rule).fit(each), each).sum() / size for each in stored]


def _load_at(share: float, curve: Array) -> float:
    """Where the share remembered first falls below this, between two measured loads."""
    shares = curve / LOADS
    below = int(np.argmax(shares < share))
    return float(np.interp(share, shares[[below, below - 1]], LOADS[[below, below - 1]]))


def _limits(page: Page, sets: Array) -> None:
    page.section("Where to clip")
    size = sets.shape[2]
    limits = np.unique(np.round(np.sqrt(size) * np.arange(0.1, 0.75, 0.05))).astype(int)
    latest = size // 5  # no network remembers older ones
    kept = [
        mean_interval(
            [
                remembered(Hopfield(rule="clipped", limit=limit).fit(each), each[-latest:]).sum() / size
                for each in sets
            ]
        )
        for limit in limits.tolist()
    ]
    with page.figure("A low limit remembers only the last few patterns, and a high one collapses.") as axes:
        band(axes, limits, kept)
        axes.axvline(
            Hopfield(size, rule="clipped").started().machine_.config.limit, color=MUTED, label="default"
        )
        axes.set(xlabel="largest weight", ylabel="patterns remembered a neuron")
        axes.legend()
    page.attach("limits.csv", pd.DataFrame({"limit": limits, "remembered": kept}))
