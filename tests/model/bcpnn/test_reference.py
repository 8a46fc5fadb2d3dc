"""The float reference against the thesis's equations, written out directly."""

import numpy as np
import pytest

from mnemogate.model import Bcpnn
from tests.model.bcpnn.protocol import damaged, one_hot, random_patterns, recall_rate

UNITS = [4, 3, 5, 4]
OWNERS = np.repeat(np.arange(len(UNITS)), UNITS)
OUTSIDE = OWNERS[:, None] != OWNERS


@pytest.mark.parametrize(("alpha", "count"), [(1 / 30, 1), (1 / 30, 40), (0.5, 400)])
def test_forgetting_is_the_thesis_moving_average(alpha, count):
    patterns, size, background = random_patterns(count, UNITS), sum(UNITS), 0.001
    units, pairs = np.full(size, 1 / size), np.full((size, size), 1 / size**2)
    for x in one_hot(patterns, UNITS):
        units += alpha * ((1 - background) * x + background - units)
        pairs += alpha * ((1 - background**2) * np.outer(x, x) + background**2 - pairs)
    memory = Bcpnn.thesis(units=UNITS, forgetting=alpha).store(patterns)
    np.testing.assert_allclose(memory.biases_, np.log(units), atol=1e-9)
    np.testing.assert_allclose(memory.weights_, np.log(pairs / np.outer(units, units)) * OUTSIDE, atol=1e-9)


def test_counting_uses_frequencies_with_floors():
    x = one_hot(patterns := random_patterns(7, UNITS), UNITS)
    units, pairs = np.maximum(x.mean(axis=0), 1 / 8), np.maximum(x.T @ x / 7, 1 / 64)
    expected = np.log(pairs / np.outer(units, units)) * OUTSIDE
    np.testing.assert_allclose(Bcpnn.thesis(units=UNITS).store(patterns).weights_, expected, atol=1e-12)


def test_units_never_active_have_the_published_weight():
    memory = Bcpnn.thesis(10, 10, forgetting=1 / 30).store(random_patterns(10, [9] * 10))
    assert memory.weights_[9, 19] == pytest.approx(0.34, abs=0.09)  # the published figure neglects lambda


@pytest.mark.parametrize(("stored", "low", "high"), [(10, 0.99, 1), (30, 0.95, 1), (60, 0.65, 0.8)])
def test_the_preset_recalls_about_as_published(stored, low, high):
    assert low <= recall_rate(10, stored, 1500, make=Bcpnn.thesis, forgetting=1 / 30) <= high


@pytest.mark.parametrize("slots", [None, 2])
def test_soft_recall_takes_euler_steps(slots):
    patterns, step, evidence = random_patterns(14, UNITS), 0.3, 1.5
    memory = Bcpnn(units=UNITS, slots=slots, bits=None, soft=True, step=step, evidence=evidence).store(
        patterns
    )
    ratios, lowest, longest = np.exp(memory.weights_), -12 * np.log(2), 0
    for cue in damaged(patterns, UNITS):
        cued = one_hot(cue[None], UNITS)[0]
        potentials = (1 - cued) * lowest
        activities = memory.trajectory(cue).activities
        for actual in activities:
            active = np.where(potentials > lowest + 1e-9, np.exp(potentials), 0)
            mixed = sum(np.log(active[k == OWNERS] @ ratios[k == OWNERS]) * (k != OWNERS) for k in range(4))
            potentials += step * (memory.biases_ + mixed + evidence * cued - potentials)
            potentials = np.maximum(potentials - [potentials[h == OWNERS].max() for h in OWNERS], lowest)
            softmax = np.exp(potentials) / np.bincount(OWNERS, np.exp(potentials))[OWNERS]
            np.testing.assert_allclose(actual, softmax, atol=1e-9)
        longest = max(longest, len(activities))
    assert longest > 4


def held_counts(memory):
    """What unit 0 keeps toward the second hypercolumn, and what that group has lost."""
    machine = memory.machine_
    return dict(
        zip(machine.targets[0, 2:].tolist(), machine.pairs[0, 2:].tolist(), strict=True)
    ), machine.lost[0, 1]


def test_a_miss_evicts_the_weakest():
    patterns = [[0, target] for target in (1, 1, 1, 2, 2, 3, 4)]
    assert held_counts(Bcpnn(2, 6, slots=2, bits=None).store(patterns)) == ({1: 3, 4: 1}, 3)
    assert held_counts(Bcpnn(2, 6, slots=2, bits=None, eviction=False).store(patterns)) == ({1: 3, 2: 2}, 2)


@pytest.mark.parametrize("bits", [None, 16])
@pytest.mark.parametrize(("rule", "absent"), [("lost", np.log(3 / 7 * 6 / 4)), ("floor", -4), ("zero", 0)])
def test_an_absent_synapse_takes_the_default_weight(rule, absent, bits):
    patterns = [[0, target] for target in (1, 1, 1, 2, 2, 3, 4)]
    weights = Bcpnn(2, 6, slots=2, bits=bits, default_weight=rule).store(patterns).weights_
    assert weights[0, [6, 8, 9, 11]] == pytest.approx(absent, abs=0.02)
    assert weights[7, 1] == pytest.approx(0 if rule == "zero" else -4, abs=0.02)  # this group lost nothing


def test_slots_that_never_overflow_equal_dense_storage():
    patterns = random_patterns(50, [3] * 5)
    dense, sparse = (Bcpnn(5, 8, slots=slots, bits=None).store(patterns) for slots in (None, 3))
    np.testing.assert_allclose(sparse.weights_, dense.weights_, atol=1e-12)
