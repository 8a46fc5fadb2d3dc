"""95% confidence intervals."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

if TYPE_CHECKING:
    from mnemogate.model.memory import Score

UPPER_QUANTILE = 0.975


class Interval(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.4g} ({self.low:.4g} to {self.high:.4g})"


def mean_interval(samples: ArrayLike) -> Interval:
    """Student's interval for the mean. A single sample gives NaN bounds."""
    values = np.asarray(samples, dtype=np.float64).ravel()
    mean = float(values.mean())
    if len(values) < 2:
        return Interval(mean, np.nan, np.nan)
    margin = float(stdtrit(len(values) - 1, UPPER_QUANTILE) * values.std(ddof=1) / np.sqrt(len(values)))
    return Interval(mean, mean - margin, mean + margin)


def proportion_interval(successes: float, trials: int) -> Interval:
    """Wilson's interval, which stays inside 0 to 1 and keeps a width at either end."""
    share = float(successes / trials)
    pull = float(ndtri(UPPER_QUANTILE)) ** 2 / trials
    centre = (share + pull / 2) / (1 + pull)
    margin = (pull * share * (1 - share) + pull**2 / 4) ** 0.5 / (1 + pull)
    return Interval(share, max(0.0, min(share, centre - margin)), min(1.0, max(share, centre + margin)))


def score_interval(score: Score) -> Interval:
    """Over the score's rows: Wilson's if each is right or wrong, otherwise Student's."""
    rows = np.asarray(score.rows, dtype=np.float64).ravel()
    if not score.root and np.isin(rows, (0, 1)).all():
        return proportion_interval(rows.sum(), len(rows))
    bounds = np.clip(mean_interval(rows), 0 if rows.min() >= 0 else -np.inf, np.inf)
    return Interval(*map(float, score.summarise(bounds)))
