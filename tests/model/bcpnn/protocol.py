"""The thesis's protocol: uniform patterns, and cues with a fifth of their hypercolumns changed."""

import numpy as np

from mnemogate.model import Bcpnn


def random_patterns(count, units, seed=0):
    return np.random.default_rng(seed).integers(units, size=(count, len(units)))


def damaged(patterns, units, seed=0):
    rng, units = np.random.default_rng([seed, 1]), np.array(units)
    is_changed = rng.random(patterns.shape).argsort(axis=1) < round(len(units) / 5)
    return np.where(is_changed, (patterns + rng.integers(1, units, patterns.shape)) % units, patterns)


def recall_rate(size, stored, recalls=3000, first_seed=70_000, make=Bcpnn, **parameters):
    units, rates = [size] * size, []
    for seed in range(first_seed, first_seed - (-recalls // stored)):
        patterns = random_patterns(stored, units, seed)
        memory = make(size, size, random_state=seed, **parameters).store(patterns)
        rates.append((memory.recall(damaged(patterns, units, seed)) == patterns).all(axis=1).mean())
    return np.mean(rates)


def one_hot(patterns, units):
    """-1 gives a hypercolumn of zeros."""
    return (
        np.hstack(
            [column[:, None] == np.arange(size) for column, size in zip(patterns.T, units, strict=True)]
        )
        * 1.0
    )
