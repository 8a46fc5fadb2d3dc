"""What the defaults reach, in fixed point and in one pass."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

from mnemogate.model import Bcpnn
from tests.model.bcpnn.protocol import recall_rate


@pytest.mark.parametrize(
    ("size", "stored", "options"),
    [
        (10, 75, {}),
        (10, 85, {"soft": True}),
        (10, 56, {"slots": 5}),
        (10, 33, {"slots": 3}),
        (20, 540, {}),
        (20, 280, {"slots": 10}),
    ],
)
def test_nine_in_ten_are_recalled_as_in_float(size, stored, options):
    fixed, exact = (recall_rate(size, stored, 4000, bits=bits, **options) for bits in (8, None))
    assert fixed >= 0.9 and fixed == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize(("size", "slots"), [(6, None), (10, None), (10, 3), (20, None), (20, 10)])
def test_the_load_figure_brackets_capacity(size, slots):
    estimate = Bcpnn(size, size, slots=slots).started().machine_.config.estimated_capacity
    light, heavy = (recall_rate(size, round(load * estimate), 1500, slots=slots) for load in (0.6, 1.5))
    assert light > 0.9 > heavy


def test_digits_are_classified_about_as_well_as_in_float():
    pixels, labels = load_digits(return_X_y=True)
    table = np.column_stack([pixels * 4 // 17, labels]).astype(int)

    def accuracy(bits, seed):
        rows = np.random.default_rng(seed).permutation(table)
        memory = Bcpnn(units=[4] * 64 + [10], bits=bits, random_state=seed).store(rows[:1300])
        cues = np.where(np.arange(65) < 64, rows[1300:], -1)
        return np.mean(memory.recall(cues, clamp=True)[:, -1] == rows[1300:, -1])

    fixed, exact = (np.mean([accuracy(bits, seed) for seed in range(100, 120)]) for bits in (8, None))
    assert exact > 0.9 and fixed > exact - 0.015


@pytest.mark.parametrize(("bins", "slots"), [(4, 2), (6, 3)])
def test_sparse_storage_restores_damaged_digits(bins, slots):
    digits = np.random.default_rng(0).permutation(load_digits().data * bins // 17).astype(int)
    clean, rng = digits[1300:], np.random.default_rng(1)
    cues = np.where(rng.random(clean.shape) < 0.2, rng.integers(bins, size=clean.shape), clean)
    restored = Bcpnn(64, bins, slots=slots, evidence=8).store(digits[:1300]).recall(cues)
    assert np.abs(restored - clean).mean() < 0.8 * np.abs(cues - clean).mean()
