"""The integer kernels against the algorithm written out in fractions."""

import math
from collections import defaultdict
from fractions import Fraction

import numpy as np
import pytest

from mnemogate.model import Cmac, InputError
from mnemogate.model.cmac import CmacConfig
from mnemogate.model.machine import copy_state

ROUND = {"truncate": math.floor, "half_up": lambda x: math.floor(x + Fraction(1, 2)), "half_even": round}
EVERYTHING = {"depth": 2, "depth_until": 700, "average_from": 50, "decay_steps": 90, "hash_size": 48}


def memory(tilings=4, **options):
    return Cmac(tilings, (13, 9), **{"bounds": [(0, 12), (0, 8)], "target_bounds": (-1, 1)} | options)


def walk(machine, count, seed=0):
    rng, target = np.random.default_rng(seed), machine.formats["target"]
    inputs = np.abs(rng.integers(-1, 2, (count, 2)).cumsum(axis=0)) % machine.config.levels
    return inputs, rng.integers(target.low, target.high, (count, machine.config.outputs), endpoint=True)


def cast(value, format):
    code = ROUND[format.rounding](value / Fraction(format.step))
    if format.overflow == "wrap":
        return ((code - format.low) % 2**format.width + format.low) * Fraction(format.step)
    return min(max(code, format.low), format.high) * Fraction(format.step)


def by_the_book(config, inputs, targets):
    """Answers, as codes, with tiles kept in dictionaries. It is exact where the rate over p is."""
    formats, p = config.formats, config.tilings
    weights, means, counts = defaultdict(Fraction), defaultdict(Fraction), defaultdict(int)
    weight, unit = formats["weight"], Fraction(formats["target"].step)
    for n, ((a, b), (target,)) in enumerate(zip(inputs.tolist(), targets.tolist(), strict=True)):
        tiles = [(k, (a + k) // p, (b + 3 * k % p) // p) for k in range(p)]
        yield cast(sum(means[t] if counts[t] else weights[t] for t in tiles), formats["target"]) / unit
        rate = Fraction(config.rate) / 2 ** int(math.log2(1 + n / (config.decay_steps or math.inf)))
        step = rate * (target * unit - sum(weights[t] for t in tiles)) / p
        step = rounded(step, weight)
        for t in tiles:
            weights[t] = cast(weights[t] + step, weight)
            if config.averages and n >= config.average_from:
                counts[t] = min(counts[t] + 1, formats["count"].high)
                move = (weights[t] - means[t]) / 2 ** int(math.log2(counts[t]))
                means[t] += rounded(move, formats["mean"])


def rounded(value, format):
    return ROUND[format.rounding](value / Fraction(format.step)) * Fraction(format.step)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tilings": 1, "rate": 1.5},
        {"tilings": 8, "rate": 0.375, "bits": 9},
        {"formats": {"weight": "Q0.8"}},
        {"formats": {"weight": "Q0.8 wrap truncate", "target": "Q2.4 half_even wrap"}},
        {"formats": {"weight": "Q3.3 half_even", "target": "Q1.9 truncate"}},
        {"bits": 32},
        {"decay_steps": 7, "tunable_rate": True, "rate": 0.75},
        {"average_from": 20, "formats": {"count": 3, "mean": "18 half_even"}},
    ],
    ids=str,
)
def test_answers_are_those_of_the_algorithm(options):
    machine = memory(**options).started().machine_
    inputs, targets = walk(machine, 400)
    expected = list(by_the_book(machine.config, inputs, targets))
    assert machine.learn(inputs, targets)[0][:, 0].tolist() == expected


@pytest.mark.parametrize("tilings", [3, 4, 7, 16])
@pytest.mark.parametrize(
    "options", [{}, {"depth": 2}, {"depth": 2, "dependent": "discard"}, EVERYTHING], ids=str
)
def test_wide_words_follow_the_float_reference(tilings, options):
    X = np.abs(np.random.default_rng(1).integers(-1, 2, (1000, 2)).cumsum(axis=0)) % (13, 9)
    y = np.sin(X.sum(axis=1) / 5) / 2
    fixed, reference = (memory(tilings, bits=bits, **options).partial_fit(X, y) for bits in (24, None))
    assert fixed.status()["saturations"] == 0
    np.testing.assert_allclose(fixed.predict(X), reference.predict(X), atol=2e-3)  # gains have 12 bits


def test_batching_and_moving_by_the_verbs_change_no_bit():
    options = EVERYTHING | {
        "formats": {"weight": "10 stochastic", "mean": "stochastic"},
        "tunable_rate": True,
    }
    whole, pieces = (memory(**options).started().machine_ for _ in range(2))
    inputs, targets = walk(whole, 1000)
    answers = []
    for rows in np.array_split(np.arange(1000), 77):
        answers.append(pieces.learn(inputs[rows], targets[rows])[0])
        copy_state(pieces, pieces := type(pieces)(pieces.config))
    assert np.array_equal(whole.learn(inputs, targets)[0], np.concatenate(answers))
    assert np.array_equal(whole.means, pieces.means)
    assert whole.settings == pieces.settings


def test_counters_see_overflow_clamping_and_stalled_updates():
    cmac = memory(formats={"weight": "Q-1.6"})
    cmac.partial_fit([[0, 0], [99, -1]], [1.5, 7])
    status = cmac.status()
    assert (status["saturations"], status["clamped_inputs"], status["clamped_targets"]) == (8, 2, 1)
    cmac.learn_one([5, 20], 0.001)
    assert (cmac.status()["rounded_to_zero"], cmac.status()["clamped_inputs"]) == (1, 3)
    assert cmac.profile()["weight"].saturations == 8
    assert not any(value for name, value in cmac.clear().status().items() if name != "learning")


def test_stochastic_rounding_learns_what_nearest_rounding_cannot():
    X, y = np.zeros((4000, 2)), np.full(4000, 0.5)
    nearest, stochastic = (
        memory(rate=1 / 64, formats={"weight": f"8 {mode}"}).partial_fit(X, y).predict_one([0, 0])
        for mode in ("half_up", "stochastic")
    )
    assert (nearest, stochastic) == (0, 0.5)


def test_the_step_counter_never_restarts_the_schedule():
    cmac = memory(decay_steps=10).configure(steps=2**33 - 1)
    cmac.learn_one([0, 0], 1)
    cmac.learn_one([0, 0], 1)
    assert cmac.status()["steps"] == 2**32 + 1
    assert cmac.predict_one([0, 0]) < 0.001


def test_a_hundred_million_noisy_steps_keep_the_error_level_and_stay_off_the_rails():
    cmac = Cmac(4, 33, bounds=[(0, 1), (0, 1)], target_bounds=(7, 26), offsets="diagonal")
    grid = np.indices((33, 33)).reshape(2, -1).T / 32
    rng, truth = np.random.default_rng(0), grid @ [5, 10] + 9
    codes, clean = cmac.encode(grid, truth)
    noise, variances = round(2 / 9.5 * 2**14), []
    for _ in range(1000):
        rows = rng.integers(len(grid), size=100_000, dtype=np.int16)
        targets = clean.take(rows) + rng.integers(-noise, noise + 1, len(rows), dtype=np.int16)
        cmac.machine_.learn(codes.take(rows, axis=0), targets[:, None])
        variances.append(np.mean((cmac.predict(grid) - truth) ** 2))
    assert np.mean(variances[:200]) == pytest.approx(4 / 3, rel=0.03)
    assert np.mean(variances[-200:]) == pytest.approx(4 / 3, rel=0.03)
    assert cmac.status()["saturations"] == 0
    assert np.abs(cmac.weights_).max() < 0.6  # the rails are at 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"depth": 3}, "float only"),
        ({"rule": "rls"}, "float only"),
        ({"formats": {"weight": "UQ2.14"}}, "signed"),
        ({"formats": {"target": "stochastic"}}, "same answer"),
        ({"formats": {"mean": 20}}, "quantity"),
        ({"average_from": 0, "formats": {"mean": 12}}, "every value of weight"),
        ({"formats": {"weight": 60}, "rate": 0.3}, "intermediates"),
        ({"tunable_rate": True, "rate": 1e-4}, "does not fit"),
        ({"bits": None, "formats": {"weight": 8}}, "no formats"),
    ],
    ids=str,
)
def test_impossible_formats_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        memory(**options).started()


def test_oversized_memories_are_refused_before_allocation():
    with pytest.raises(InputError, match="over the limit"):
        CmacConfig((65536,) * 16, tilings=64)
