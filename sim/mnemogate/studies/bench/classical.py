"""The classical memories, beside `hopfieldnetwork` from PyPI, scikit-learn and plain NumPy."""

import importlib.util
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.metrics.pairwise import rbf_kernel

from mnemogate.model.machine import Array
from mnemogate.model.matrix import Hopfield, LinearAssociator, SaturatedHopfield
from mnemogate.model.matrix.patterns import flip
from mnemogate.model.rbf import Rbf

from .timing import Measurement, peak_bytes, rate

_BATCH, _SINGLES = 2000, 100
_ARITHMETIC: dict[str, dict[str, Any]] = {"fixed point": {}, "float": {"bits": None}}
_PEER = "hopfieldnetwork, synchronous"


def measure() -> Iterator[Measurement]:
    rng = np.random.default_rng(0)
    for neurons in 100, 300, 1024:
        yield from _hopfield(neurons, rng)
    for neurons in 30, 300:
        yield from _saturated(neurons, rng)
    for size in 16, 500:
        yield from _associator(size, rng)
    for inputs, neurons in (2, 30), (12, 300):
        yield from _rbf(inputs, neurons, rng)


def _both_ways(
    job: str,
    unit: str,
    batch: Callable[[Array], Any],
    single: Callable[[Array], Any],
    rows: Array,
    **more: Any,
) -> Iterator[Measurement]:
    """`more` holds the baseline's name, and its rates and our targets as (batch, single)."""
    name, rates, targets = more["baseline"], more["rates"], more.get("targets", (None, None))
    ours = _rates(batch, single, rows)
    yield Measurement(
        job, "batch call", ours[0], unit, name, rates[0], targets[0], peak_bytes(lambda: batch(rows))
    )
    yield Measurement(job, "single call", ours[1], unit, name, rates[1], targets[1])


def _rates(
    batch: Callable[[Array], object], single: Callable[[Array], object], rows: Array
) -> tuple[float, float]:
    return rate(lambda: batch(rows), len(rows)), _singly(single, rows)


def _singly(call: Callable[[Array], object], rows: Array) -> float:
    some = list(rows[:_SINGLES])
    return rate(lambda: [call(row) for row in some], len(some))


def _patterns_and_cues(neurons: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """A twentieth of a pattern a neuron, and cues with a tenth of their neurons inverted."""
    patterns = rng.choice([-1, 1], (max(neurons // 20, 2), neurons))
    return patterns, flip(rng.choice(patterns, _BATCH), neurons // 10, rng)


def _hopfield(neurons: int, rng: np.random.Generator) -> Iterator[Measurement]:
    patterns, cues = _patterns_and_cues(neurons, rng)
    recalls, stores = (
        _peer_rates(patterns, cues) if importlib.util.find_spec("hopfieldnetwork") else (None, None)
    )
    variants: dict[str, dict[str, Any]] = {
        "": {},
        ", synchronous": {"update": "synchronous"},
        ", 16 bits": {"bits": 16},
        ", float": {"bits": None},
    }
    for variant, parameters in variants.items():
        network = Hopfield(rule="hebb", **parameters).fit(patterns)
        targets = (10, 2) if "bits" not in parameters else (None, None)
        job = f"Hopfield recall, {neurons:,} neurons{variant}"
        baseline = {"baseline": _PEER if recalls else "", "rates": (recalls, recalls), "targets": targets}
        yield from _both_ways(job, "recalls/s", network.recall, network.recall, cues, **baseline)
    empty = Hopfield(neurons, rule="hebb")
    ours = rate(lambda: empty.clear().store(patterns), len(patterns))
    job = f"Hopfield clear and store, {neurons:,} neurons"
    yield Measurement(job, "batch call", ours, "patterns/s", "hopfieldnetwork" if stores else "", stores)


def _peer_rates(patterns: Array, cues: Array) -> tuple[float, float]:
    """It has no batch call. Its synchronous mode is by far its faster one."""
    from hopfieldnetwork import HopfieldNetwork

    def trained() -> Any:
        network = HopfieldNetwork(patterns.shape[1])
        network.train_pattern(patterns.T)
        return network

    def recall(cue: Array) -> None:
        peer.set_initial_neurons_state(cue)
        peer.update_neurons(0, "sync", run_max=True)

    peer = trained()
    return _singly(recall, cues), rate(trained, len(patterns))


def _saturated(neurons: int, rng: np.random.Generator) -> Iterator[Measurement]:
    patterns, cues = _patterns_and_cues(neurons, rng)
    exact = SaturatedHopfield(bits=None).fit(patterns)
    weights, bias = exact.weights_.T.copy(), exact.bias_

    def iterate(states: Array) -> None:
        for _ in range(exact.max_sweeps):
            states, before = np.clip(states @ weights + bias, -1, 1), states
            if np.array_equal(states, before):
                return

    cues = cues[: _BATCH // 4]
    baseline = {"baseline": "NumPy loop", "rates": _rates(iterate, iterate, cues)}
    for name, parameters in _ARITHMETIC.items():
        recall = SaturatedHopfield(**parameters).fit(patterns).recall
        job = f"SaturatedHopfield, {neurons} neurons, {name}"
        yield from _both_ways(job, "recalls/s", recall, recall, cues, **baseline)


def _associator(size: int, rng: np.random.Generator) -> Iterator[Measurement]:
    keys, targets = rng.normal(size=(2, _BATCH, size))
    line = LinearRegression(fit_intercept=False).fit(keys, targets)
    rates = _rates(line.predict, lambda key: line.predict(key[None]), keys)
    for name, parameters in _ARITHMETIC.items():
        memory = LinearAssociator(**parameters).fit(keys, targets)
        job = f"LinearAssociator, {size} x {size}, {name}"
        baseline = {"baseline": "scikit-learn LinearRegression", "rates": rates}
        yield from _both_ways(job, "recalls/s", memory.predict, memory.predict_one, keys, **baseline)


def _rbf(inputs: int, neurons: int, rng: np.random.Generator) -> Iterator[Measurement]:
    points = rng.uniform(-1, 1, (10 * _BATCH, inputs))
    spread = 0.2 * inputs
    exact = Rbf(spread=spread, max_neurons=neurons, bits=None).fit(
        points[:1000], np.sin(3 * points[:1000]).sum(1)
    )
    centres, weights = exact.centres_, exact.weights_[0]

    def predict(rows: Array) -> Array:
        return rbf_kernel(np.atleast_2d(rows), centres, gamma=np.log(2) / spread**2) @ weights

    baseline = {"baseline": "scikit-learn rbf_kernel", "rates": _rates(predict, predict, points)}
    for name, network in ("fixed point", exact.quantize()), ("float", exact):
        job = f"Rbf, {inputs} inputs, {neurons} neurons, {name}"
        yield from _both_ways(job, "recalls/s", network.predict, network.predict_one, points, **baseline)
