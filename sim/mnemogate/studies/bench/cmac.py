"""The CMAC, beside a numba loop for two inputs, and tile coders in plain Python and in numba with NumPy."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mnemogate.model.cmac import Cmac
from mnemogate.model.jit import kernel
from mnemogate.model.machine import Array
from mnemogate.model.tilings import Grids

from .tiles import active_cells
from .timing import Measurement, on_all_threads, peak_bytes, rate

_ROWS, _SINGLES, _LEVELS = 500_000, 2_000, 33
_STEPS, _PREDICTIONS = "steps/s", "predictions/s"
_LOOP = "numba loop for two ready codes"

#: Each variant of 16 tilings on two inputs, and the work of its step in plain steps. A plain step makes
#: four passes over the tilings: one for each input, one to sum, one to update.
_VARIANTS: dict[str, tuple[dict[str, Any], float]] = {
    "float": ({"bits": None}, 1),
    "schedule": ({"decay_steps": 1000}, 1),
    "stochastic rounding": ({"formats": {"weight": "stochastic"}}, 1),
    "hashing": ({"hash_size": 100}, 5 / 4),
    "second layer": ({"average_from": 0}, 8 / 4),
    "depth 2": ({"depth": 2}, 6 / 4),
    "depth 4, float": ({"depth": 4, "bits": None}, 16 / 4),
    "3 outputs": ({"outputs": 3}, 8 / 4),
    "6 inputs": ({"inputs": 6}, 8 / 4),
    "16 inputs, hashed": ({"inputs": 16, "hash_size": 1 << 16}, 19 / 4),
}


def measure() -> Iterator[Measurement]:
    for tilings, batch_target, single_target in (4, 0.5, 2), (32, 1, 5):
        yield from _batches(tilings, batch_target)
        yield from _singles(tilings, single_target)
    yield from _variants()
    yield _large()
    yield _threads()
    yield _automatic_fit()


def _job(tilings: int, inputs: int = 2, outputs: int = 1, **options: Any) -> tuple[Cmac, Array, Array]:
    X = np.random.default_rng(0).random((_ROWS, inputs))
    y = np.sin(3 * X.mean(axis=1))
    parameters: dict[str, Any] = {
        "levels": _LEVELS,
        "bounds": [(0, 1)] * inputs,
        "target_bounds": [(-1, 1)] * outputs,
    }
    return Cmac(tilings, **parameters | options), X, y if outputs == 1 else np.tile(y[:, None], outputs)


def _batches(tilings: int, target: float) -> Iterator[Measurement]:
    cmac, X, y = _job(tilings)
    job, loop = f"CMAC, {tilings} tilings", _loop_rate(cmac, X, y)

    def learn() -> None:
        cmac.partial_fit(X, y)

    yield Measurement(
        f"{job}: learn", "batch call", rate(learn, _ROWS), _STEPS, _LOOP, loop, target, peak_bytes(learn)
    )
    yield Measurement(
        f"{job}: predict",
        "batch call",
        rate(lambda: cmac.predict(X), _ROWS),
        _PREDICTIONS,
        peak_bytes=peak_bytes(lambda: cmac.predict(X)),
    )


def _loop_rate(cmac: Cmac, X: Array, y: Array) -> float:
    (codes, targets), tiling = cmac.encode(X, y), cmac.config_.tiling
    assert isinstance(tiling, Grids)
    weights, shift = np.zeros(tiling.cells, np.int64), tiling.tilings.bit_length() - 1
    return rate(lambda: _two_input_loop(codes, targets, weights, shift, tiling.spans[0]), _ROWS)


@kernel
def _two_input_loop(codes: Array, targets: Array, weights: Array, shift: int, span: int) -> None:
    """No scaling, checks, rounding, saturation or answers."""
    tilings = 1 << shift
    for row in range(len(codes)):
        first, second, summed = codes[row, 0], codes[row, 1], 0
        for k in range(tilings):
            summed += weights[(k * span + ((first + k) >> shift)) * span + ((second + k) >> shift)]
        step = (targets[row] - summed) >> shift
        for k in range(tilings):
            weights[(k * span + ((first + k) >> shift)) * span + ((second + k) >> shift)] += step


def _singles(tilings: int, target: float) -> Iterator[Measurement]:
    cmac, X, y = _job(tilings)
    samples = list(zip(X[:_SINGLES].tolist(), y[:_SINGLES].tolist(), strict=True))
    peers = {
        "tile coder in plain Python": _python_tile_coder(tilings),
        "tile coder in numba and NumPy": _numba_tile_coder(tilings),
    }

    def rates(learn: Callable[..., object], predict: Callable[..., object]) -> tuple[float, float]:
        return (
            rate(lambda: [learn(x, value) for x, value in samples], _SINGLES),
            rate(lambda: [predict(x) for x, _ in samples], _SINGLES),
        )

    ours, theirs = (
        rates(cmac.learn_one, cmac.predict_one),
        {name: rates(*peer) for name, peer in peers.items()},
    )
    for index, (verb, unit) in enumerate((("learn", _STEPS), ("predict", _PREDICTIONS))):
        best, peer = max((each[index], name) for name, each in theirs.items())
        yield Measurement(
            f"CMAC, {tilings} tilings: {verb}", "single call", ours[index], unit, peer, best, target
        )


def _python_tile_coder(tilings: int) -> tuple[Callable[..., object], Callable[..., object]]:
    """Any number of inputs, with tiles numbered through a dictionary as they are first seen."""
    numbers: dict[tuple[int, ...], int] = {}
    weights = [0.0] * 4096

    def cells(x: list[float]) -> list[int]:
        codes = [int(value * (_LEVELS - 1) + 0.5) for value in x]
        tiles = [
            (k, *[(q + k * (2 * d + 1)) // tilings for d, q in enumerate(codes)]) for k in range(tilings)
        ]
        return [numbers.setdefault(tile, len(numbers)) for tile in tiles]

    def learn(x: list[float], y: float) -> None:
        active = cells(x)
        step = (y - sum([weights[cell] for cell in active])) / tilings
        for cell in active:
            weights[cell] += step

    return learn, lambda x: sum([weights[cell] for cell in cells(x)])


def _numba_tile_coder(tilings: int) -> tuple[Callable[..., object], Callable[..., object]]:
    tiles = (_LEVELS - 1) // tilings + 1
    weights = np.zeros(tilings * tiles**2)

    def learn(x: list[float], y: float) -> None:
        active = active_cells(np.array(x), tilings, tiles)
        weights[active] += (y - weights[active].sum()) / tilings

    return learn, lambda x: weights[active_cells(np.array(x), tilings, tiles)].sum()


def _variants() -> Iterator[Measurement]:
    """Each may be three times slower than its extra work explains."""

    def steps_a_second(**options: Any) -> float:
        cmac, X, y = _job(16, **options)
        return rate(lambda: cmac.partial_fit(X, y), _ROWS)

    plain = steps_a_second()
    for name, (options, work) in _VARIANTS.items():
        baseline = f"the plain rule, at {work:g} times the work"
        ours = steps_a_second(**options)
        yield Measurement(
            f"CMAC, 16 tilings, {name}: learn", "batch call", ours, _STEPS, baseline, plain / work, 1 / 3
        )


def _large() -> Measurement:
    """Random rows of a table this size miss the cache, in the bare loop too."""
    cmac, X, y = _job(16, levels=4001)
    ours, loop = rate(lambda: cmac.partial_fit(X, y), _ROWS), _loop_rate(cmac, X, y)
    return Measurement("CMAC, 16 tilings, a million weights: learn", "batch call", ours, _STEPS, _LOOP, loop)


def _threads() -> Measurement:
    cmac, X, y = _job(32)
    cmac.partial_fit(X, y)
    return on_all_threads("CMAC, 32 tilings: predict", lambda: cmac.predict(X), _ROWS, _PREDICTIONS)


def _automatic_fit() -> Measurement:
    _, X, y = _job(8, inputs=8)
    seconds = 1 / rate(lambda: Cmac().fit(X[:500], y[:500]), 1)
    return Measurement("CMAC, automatic fit of 500 rows of 8 inputs", "batch call", seconds, "s")
