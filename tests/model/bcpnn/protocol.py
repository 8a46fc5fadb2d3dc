"""The thesis's protocol: uniform patterns, and cues with a fifth of their hypercolumns changed."""

import numpy as np

from mnemogate.model import Bcpnn
from mnemogate.model.bcpnn import recall_rates


def random_patterns(count, units, seed=0):
    return np.random.default_rng(seed).integers(units, size=(count, len(units)))


def damaged(patterns, units, seed=0):
    rng, units = np.random.default_rng([seed, 1]), np.array(units)
    is_changed = rng.random(patterns.shape).argsort(axis=1) < round(len(units) / 5)
    return np.where(is_changed, (patterns + rng.integers(1, units, patterns.shape)) % units, patterns)


def recall_rate(size, stored, recalls, make=Bcpnn, **parameters):
    return recall_rates(make(size, size, **parameters), stored, recalls=recalls, seed=7).mean()


def one_hot(patterns, units):
    """-1 gives a hypercolumn of zeros."""
    return (
        np.hstack(
            [column[:, None] == np.arange(size) for column, size in zip(patterns.T, units, strict=True)]
        )
        * 1.0
    )
