"""The lecture slides' table of a linear associator's recall against the cue's Hamming distance."""

import itertools

import numpy as np
import pandas as pd

from mnemogate.model.machine import Array
from mnemogate.model.matrix import LinearAssociator

from ..report import MUTED, Page

BITS, MOST_PATTERNS, SETS = 10, 10, 100

#: Per cent recalled: a row for each distance from 0, and a column for each number of stored patterns from 1.
PUBLISHED = np.array(
    [
        [100.0, 100.0, 100.0, 100.0, 100.0, 100.0, 100.0, 100.0, 100.0, 100.0],
        [100.0, 100.0, 90.0, 85.0, 60.0, 60.0, 54.3, 56.2, 45.5, 33.0],
        [100.0, 86.7, 64.4, 57.2, 40.0, 31.8, 22.5, 23.1, 17.0, 13.3],
        [100.0, 50.0, 38.6, 25.4, 13.5, 8.3, 4.8, 5.9, 3.1, 2.4],
        [100.0, 0.0, 9.7, 7.4, 4.5, 2.7, 0.9, 0.8, 0.3, 0.2],
    ]
)
_VECTORS = np.array(list(itertools.product((1, -1), repeat=BITS)))
_DAMAGES = _VECTORS[(_VECTORS < 0).sum(axis=1) < len(PUBLISHED)]


def recalled(patterns: Array) -> Array:
    """Per cent of all cues at each distance that give back their pattern. A zero sum counts as wrong."""
    memory = LinearAssociator(rule="hebb", activation="sign", bits=8).fit(patterns)
    cues = patterns[:, None] * _DAMAGES
    right = (memory.predict(cues.reshape(-1, BITS)).reshape(cues.shape) == patterns[:, None]).all(axis=2)
    distances = (_DAMAGES < 0).sum(axis=1)
    return 100 * np.bincount(distances, right.mean(axis=0)) / np.bincount(distances)


def reproduce(seed: int = 0) -> Page:
    page = Page("The linear associator", "Hebb's rule with a sign, on patterns of 10 bits, in fixed point")
    pair = np.where(np.arange(BITS) < [[0], [4]], -1, 1)
    table = pd.DataFrame({"published": PUBLISHED[:, 1], "measured": recalled(pair).round(1)})
    same = table["published"].equals(table["measured"])
    page.verdict(
        f"Two patterns 4 bits apart {'give' if same else 'do not give'} the slides' second column.", good=same
    )
    page.table(
        table.reset_index(names="distance"), "Per cent recalled of two patterns", csv="two-patterns.csv"
    )
    _whole_table(page, np.random.default_rng(seed))
    return page


def _whole_table(page: Page, rng: np.random.Generator) -> None:
    page.section("The whole table")
    page.paragraph(
        f"The slides do not give their vectors, so the other columns cannot be repeated. These are "
        f"{SETS} sets of random patterns. The slides recall all ten from undamaged cues, which few random "
        "sets do, so their vectors were probably chosen to be nearly orthogonal."
    )
    counts = np.arange(1, MOST_PATTERNS + 1)
    sets = rng.choice([-1, 1], (SETS, MOST_PATTERNS, BITS))
    results = np.array([[recalled(patterns[:count]) for count in counts] for patterns in sets]).T
    low, high = np.percentile(results, [5, 95], axis=2)
    columns = {
        "published": PUBLISHED,
        "mean": results.mean(axis=2),
        "5th percentile": low,
        "95th percentile": high,
    }
    index = pd.MultiIndex.from_product([range(len(PUBLISHED)), counts], names=["distance", "patterns"])
    caption = (
        "Per cent recalled: the mean of the random sets, the middle 90% of them, and the slides' values."
    )
    with page.figure(caption, columns=len(PUBLISHED), height=2.8, sharey=True) as panels:
        for distance, axes in enumerate(panels):
            axes.fill_between(counts, low[distance], high[distance], alpha=0.15, linewidth=0)
            axes.plot(counts, columns["mean"][distance], label="random sets")
            axes.plot(counts, PUBLISHED[distance], "o", color=MUTED, label="published")
            axes.set(title=f"Distance {distance}", xlabel="patterns stored", xticks=counts[1::2])
        panels[-1].legend()
    table = pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)
    page.table(table.reset_index(), "Per cent recalled", csv="hamming.csv")
