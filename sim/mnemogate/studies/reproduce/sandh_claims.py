"""Each claim of the thesis beside our figure. The tests of agreement are our reading of its words."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .sandh_protocol import Protocol
from .sandh_pruning import HARD, SOFT, curve

#: What a claim is about, what the thesis says, our figure, and whether they agree.
Claim = tuple[str, str, str, bool]

#: How far a share may be from one that the thesis reads off a plot.
MARGIN = 0.05
_LOW, _HIGH, _ALL = (10, 20, 30), (70,), (10, 20, 30, 50, 70)
_RULES = range(1, 11)


@dataclass(frozen=True)
class _Figures:
    """Of one kind of recall. Loads go by their place: low, medium, full."""

    table: pd.DataFrame
    kind: str
    loads: list[int]

    def mean(
        self, rule: int, densities: tuple = _ALL, loads: tuple = (0, 1, 2), of: str = "recalled"
    ) -> float:
        curves = (curve(self.table, self.kind, self.loads[load], rule)[of] for load in loads)
        return float(np.mean([each[density].value for each in curves for density in densities]))

    def at(self, rule: int, density: int, load: int) -> float:
        return self.mean(rule, (density,), (load,))


def table(protocol: Protocol, pruning: pd.DataFrame, weights: pd.DataFrame) -> pd.DataFrame:
    hard, soft = (_recall_claims(_Figures(pruning, kind, protocol.loads)) for kind in (HARD, SOFT))
    rows = [
        (*claim[:2], claim[2], other[2], _verdict(claim[3], other[3]))
        for claim, other in zip(hard, soft, strict=True)
    ]
    rows += [(*claim[:3], claim[2], _verdict(claim[3], claim[3])) for claim in _weight_claims(weights)]
    return pd.DataFrame(rows, columns=["about", "published", HARD, SOFT, "reproduced"])


def _verdict(hard: bool, soft: bool) -> str:
    return "yes" if hard and soft else f"{HARD} only" if hard else f"{SOFT} only" if soft else "no"


def _against(ours: float, other: float) -> str:
    return f"{ours:.0%} against {other:.0%}"


def _recall_claims(figures: _Figures) -> Iterator[Claim]:
    published = ("100%", 1, 1), ("about 95%", 0.95, 0.95), ("65 to 70%", 0.65, 0.7)
    for load, (words, low, high) in enumerate(published):
        share = figures.at(1, 100, load)
        about = f"Unpruned, {figures.loads[load]:,} patterns"
        yield about, f"{words} recalled", f"{share:.0%}", low - MARGIN <= share <= high + MARGIN
    yield from _random_claims(figures)
    yield from _sorted_claims(figures)


def _random_claims(figures: _Figures) -> Iterator[Claim]:
    mean, at = figures.mean, figures.at
    shares = np.array([at(1, density, 2) for density in (20, 50, 70, 100)])
    line = shares[-1] * np.array([0, 30, 50, 80]) / 80
    words = "At full load, about linear from nothing at 20% density (shown: 20, 50, 70, 100%)"
    yield (
        "Rule 1",
        words,
        ", ".join(f"{share:.0%}" for share in shares),
        np.abs(shares - line).max() < 2 * MARGIN,
    )
    yield "Rule 2", "Recalls as rule 1 does", _against(mean(2), mean(1)), abs(mean(2) - mean(1)) < MARGIN
    ours, other = (mean(rule, of="sweeps") for rule in (2, 1))
    yield (
        "Rule 2",
        "Converges a little faster than rule 1",
        f"{ours:.1f} sweeps against {other:.1f}",
        ours < 0.98 * other,
    )
    yield (
        "Rule 3",
        "Recalls about as rule 1 does",
        _against(mean(3), mean(1)),
        abs(mean(3) - mean(1)) < MARGIN,
    )
    ours, other = (mean(rule, loads=(0,)) for rule in (4, 1))
    yield "Rule 4", "Clearly better than rule 1 at low load", _against(ours, other), ours > other + MARGIN


def _sorted_claims(figures: _Figures) -> Iterator[Claim]:
    mean, at = figures.mean, figures.at
    ours, other = at(5, 70, 2), at(5, 100, 2)
    yield "Rule 5", "At full load, 30% can go at no cost", _against(ours, other), ours > other - MARGIN
    share = at(5, 20, 0)
    yield "Rule 5", "At low load, nearly full recall at 20% density", f"{share:.0%}", share > 1 - 2 * MARGIN
    ours, other = (mean(rule, _LOW) for rule in (6, 5))
    yield "Rule 6", "Much better than rule 5 at low density", _against(ours, other), ours > other + MARGIN
    ours, other = (mean(rule, _HIGH) for rule in (6, 5))
    yield "Rule 6", "A little worse than rule 5 at high density", _against(ours, other), ours < other
    yield "Rule 7", "No better than rule 6", _against(mean(7), mean(6)), mean(7) < mean(6) + MARGIN
    ours, other = (mean(rule, _LOW) for rule in (8, 1))
    yield "Rule 8", "Better than rule 1 at low density", _against(ours, other), ours > other
    worst = min((5, 6, 7, 9, 10), key=mean)
    figure = f"{_against(mean(8), mean(worst))} (rule {worst})"
    yield "Rule 8", "Worse than every other sorted rule", figure, mean(8) < mean(worst)
    ours, other = (mean(rule, _HIGH) for rule in (9, 10))
    yield "Rule 9", "Clearly worse than rule 10 at high density", _against(ours, other), ours < other - MARGIN
    rival = max(_RULES[:-1], key=lambda rule: mean(rule, _LOW))
    ours, other = mean(10, _LOW), mean(rival, _LOW)
    yield (
        "Rule 10",
        "The best at low density",
        f"{_against(ours, other)} (rule {rival})",
        round(ours - other, 2) >= 0,
    )
    share = at(10, 10, 0)
    yield "Rule 10", "At low load, full recall at 10% density", f"{share:.0%}", share > 1 - MARGIN


def _weight_claims(weights: pd.DataFrame) -> Iterator[Claim]:
    published = ("About 80%", 0.8, 0.8), ("Most", 0.55, 1), ("64%", 0.64, 0.64)
    for (words, low, high), row in zip(published, weights.itertuples(), strict=True):
        share, about = row.negative.value, f"Weights, {row.patterns:,} patterns"
        yield about, f"{words} are negative", f"{share:.0%}", low - MARGIN <= share <= high + MARGIN
    row = next(weights.itertuples())
    share, about = row.silent.value, f"Weights, {row.patterns:,} patterns"
    figure = f"{share:.0%}, at {row.silent_weight:.2f}" if share else "none"
    agrees = abs(share - 0.12) < MARGIN and abs(row.silent_weight - 0.34) < MARGIN
    yield (
        about,
        "12% join units that were never active, with a log weight of 0.34 if λ₀ is neglected (we keep it)",
        figure,
        agrees,
    )
