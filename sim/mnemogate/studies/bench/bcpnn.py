"""The BCPNN, beside plain NumPy in the same run."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from mnemogate.model.bcpnn import Bcpnn, noisy_cues, random_patterns
from mnemogate.model.machine import Array

from ..datasets import digits
from .timing import Measurement, on_all_threads, one_thread, peak_bytes, rate

_PATTERNS, _RECALLS = "patterns/s", "recalls/s"
_BATCH_CELLS, _SINGLES = 2_000_000, 200  # a batch has this many pairs of hypercolumns
_ARITHMETIC = {"fixed point": 8, "float": None}
_OPTIONS: dict[str, dict[str, Any]] = {
    "forgetting": {"forgetting": 0.002},
    "4 bits": {"bits": 4},
    "16 bits": {"bits": 16},
    "3 slots": {"slots": 3},
    "10 slots": {"slots": 10},
    "10 slots, float": {"slots": 10, "bits": None},
    "soft": {"soft": True},
    "soft, float": {"soft": True, "bits": None},
    "pruned to 20%": {"density": 0.2},
    "pruned to 5%": {"density": 0.05},
}


class NumpyBcpnn:
    """The counting rule and synchronous winner-take-all sweeps, as one would write them with BLAS."""

    def __init__(self, size: int) -> None:
        self.size, self.offsets = size, np.arange(size) * size
        self.pairs, self.stored = np.zeros((size**2, size**2), np.float32), 0

    def store(self, patterns: Array) -> None:
        active = self._one_hot(patterns)
        self.pairs += active.T @ active
        self.stored += len(patterns)

    def weigh(self) -> None:
        least = 1 / (self.stored + 1)
        self.biases = np.log(np.maximum(self.pairs.diagonal() / self.stored, least))
        self.weights = (
            np.log(np.maximum(self.pairs / self.stored, least**2)) - self.biases - self.biases[:, None]
        )
        owners = np.arange(self.size).repeat(self.size)
        self.weights[owners[:, None] == owners] = 0

    def recall(self, cues: Array, max_sweeps: int = 8) -> Array:
        states = np.atleast_2d(cues).copy()
        moving = np.arange(len(states))
        for _ in range(max_sweeps):
            if len(moving) == 1:
                support = self.weights[states[moving[0]] + self.offsets].sum(axis=0)
            else:
                support = self._one_hot(states[moving]) @ self.weights
            winners = (support + self.biases).reshape(-1, self.size, self.size).argmax(axis=2)
            has_changed = (winners != states[moving]).any(axis=1)
            states[moving], moving = winners, moving[has_changed]
            if not len(moving):
                break
        return states

    def _one_hot(self, patterns: Array) -> Array:
        active = np.zeros((len(patterns), self.size**2), np.float32)
        np.put_along_axis(active, patterns + self.offsets, 1, axis=1)
        return active


def measure() -> Iterator[Measurement]:
    with one_thread():
        for size in 10, 17, 32:
            yield from _beside_numpy(size)
        yield from _options(20)
        yield from _near_capacity()
        yield from _large()
        yield from _tables()
    for size in 10, 32:
        yield _threads(size)


def _workload(size: int, stored: int | None = None) -> tuple[Array, Array, Array]:
    """A stream to store; about half of what the network holds; and cues for those, a fifth of each wrong."""
    rng, count = np.random.default_rng(0), _BATCH_CELLS // size**2
    patterns = random_patterns(stored or round(0.13 * size**2.5), size, size, random_state=rng)
    cues = noisy_cues(rng.choice(patterns, count), size, random_state=rng)
    return random_patterns(count, size, size, random_state=rng), patterns, cues


def _rates(
    store: Callable[[Array], object], recall: Callable[[Array], object], stream: Array, cues: Array
) -> dict:
    rows, some = list(stream[:_SINGLES, None]), list(cues[:_SINGLES])
    return {
        ("store", "batch call"): rate(lambda: store(stream), len(stream)),
        ("store", "single call"): rate(lambda: [store(row) for row in rows], len(rows)),
        ("recall", "batch call"): rate(lambda: recall(cues), len(cues)),
        ("recall", "single call"): rate(lambda: [recall(cue) for cue in some], len(some)),
    }


def _beside_numpy(size: int) -> Iterator[Measurement]:
    stream, patterns, cues = _workload(size)
    plain = NumpyBcpnn(size)
    plain.store(patterns)
    plain.weigh()
    baseline = _rates(NumpyBcpnn(size).store, plain.recall, stream, cues)
    for arithmetic, bits in _ARITHMETIC.items():
        empty, trained = Bcpnn(size, size, bits=bits), Bcpnn(size, size, bits=bits).fit(patterns)
        for (verb, interface), ours in _rates(empty.store, trained.recall, stream, cues).items():
            job, unit = (
                f"BCPNN {size} x {size}, {arithmetic}: {verb}",
                _PATTERNS if verb == "store" else _RECALLS,
            )
            yield Measurement(job, interface, ours, unit, "NumPy", baseline[verb, interface])


def _options(size: int) -> Iterator[Measurement]:
    """Each may be three times slower than its extra work explains."""
    stream, patterns, cues = _workload(size, stored=60)

    def recalls_and_work(**options: Any) -> tuple[float, float]:
        """A soft sweep is twice the work: it reads every active row, not only those that changed."""
        memory = Bcpnn(size, size, **options).fit(patterns)
        sweeps = memory.recall_details(cues).sweeps.mean()
        return rate(lambda: memory.recall(cues), len(cues)), sweeps * (2 if memory.soft else 1)

    def stores(**options: Any) -> float:
        memory = Bcpnn(size, size, **options).fit(patterns)
        return rate(lambda: memory.store(stream), len(stream))

    def beside_defaults(job: str, unit: str, ours: float, usual: float, work: float) -> Measurement:
        baseline = f"the defaults, at {work:.2g} times the work"
        return Measurement(job, "batch call", ours, unit, baseline, usual / work, 1 / 3)

    usual_stores, (usual_recalls, usual_work) = stores(), recalls_and_work()
    for name, options in _OPTIONS.items():
        job, (recalls, work) = f"BCPNN {size} x {size}, {name}", recalls_and_work(**options)
        if not options.keys() & {"density", "soft"}:
            searched = options.get("slots", 1)
            yield beside_defaults(f"{job}: store", _PATTERNS, stores(**options), usual_stores, searched)
        yield beside_defaults(f"{job}: recall", _RECALLS, recalls, usual_recalls, work / usual_work)
    memory = Bcpnn(size, size).fit(patterns)
    yield _timed(f"BCPNN {size} x {size}: prune to 20%", lambda: memory.prune(0.2))
    yield _timed(
        f"BCPNN {size} x {size}: 100 rounds of rewiring at 20%", lambda: memory.rewire(patterns, 0.2)
    )


def _near_capacity() -> Iterator[Measurement]:
    _, patterns, cues = _workload(10, stored=80)
    hard, soft = (Bcpnn(10, 10, soft=soft).fit(patterns) for soft in (False, True))
    ours, usual = (rate(partial(memory.recall, cues), len(cues)) for memory in (soft, hard))
    job = "BCPNN 10 x 10, near capacity"
    yield Measurement(f"{job}, soft: recall", "batch call", ours, _RECALLS, "winner-take-all", usual)
    yield _timed(f"{job}: refine", lambda: hard.refine(patterns))


def _large() -> Iterator[Measurement]:
    _, patterns, cues = _workload(100, stored=500)
    job, memory = "BCPNN 100 x 100, 5 slots", Bcpnn(100, 100, slots=5)

    def fit_and_recall() -> None:
        Bcpnn(100, 100, slots=5).fit(patterns).recall(cues[0])

    stores = rate(lambda: memory.fit(patterns), len(patterns))
    yield Measurement(f"{job}: store", "batch call", stores, _PATTERNS, peak_bytes=peak_bytes(fit_and_recall))
    yield Measurement(f"{job}: recall", "batch call", rate(lambda: memory.recall(cues), len(cues)), _RECALLS)


def _tables() -> Iterator[Measurement]:
    X = digits().drop(columns="digit").to_numpy()
    yield _timed("BCPNN, digits: automatic fit", lambda: Bcpnn().fit_table(X))


def _threads(size: int) -> Measurement:
    _, patterns, cues = _workload(size)
    memory, cues = Bcpnn(size, size).fit(patterns), np.tile(cues, (10, 1))
    return on_all_threads(f"BCPNN {size} x {size}: recall", lambda: memory.recall(cues), len(cues), _RECALLS)


def _timed(job: str, call: Callable[[], object]) -> Measurement:
    return Measurement(job, "batch call", 1 / rate(call, 1), "s", peak_bytes=peak_bytes(call))
