"""The thesis's experiment, scaled to a network of `size` hypercolumns of `size` units."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mnemogate.model.bcpnn import Bcpnn, noisy_cues, random_patterns
from mnemogate.model.machine import Array

from ..report import Interval, mean_interval

_THESIS_SIZE, _THESIS_LOADS = 10, (10, 30, 60)


class Trial(NamedTuple):
    """Patterns to store, and cues for those at `tested`."""

    patterns: Array
    tested: Array
    cues: Array

    def score(self, answers: Array) -> float:
        """The share recalled, of as many as were answered."""
        return float(np.mean((answers == self.patterns[self.tested[: len(answers)]]).all(axis=1)))


@dataclass(frozen=True)
class Protocol:
    """`effort` scales how many networks, recalls and passes of refinement each figure rests on."""

    size: int
    seed: int
    effort: float = 1.0

    @property
    def loads(self) -> list[int]:
        return [self.scaled(load) for load in _THESIS_LOADS]

    @property
    def alpha(self) -> float:
        return 1 / self.loads[1]

    def scaled(self, count: int) -> int:
        """At these sizes, capacity grows about as the cube of the size."""
        return max(round(count * (self.size / _THESIS_SIZE) ** 3), 1)

    def networks(self, count: int) -> int:
        """Larger networks vary less, and need fewer repeats."""
        return max(round(count * self.effort * (_THESIS_SIZE / self.size) ** 2), 2)

    def thesis(self, **parameters: object) -> Bcpnn:
        return Bcpnn.thesis(self.size, self.size, **{"forgetting": self.alpha} | parameters)

    def ours(self, **parameters: Any) -> Bcpnn:
        passes = "auto" if self.effort >= 1 else max(round(500 * self.effort), 1)
        return Bcpnn(self.size, self.size, passes=passes, **parameters)

    def trials(self, load: int, networks: int) -> Iterator[Trial]:
        """The same for every contender."""
        for network in range(self.networks(networks)):
            rng = np.random.default_rng([self.seed, load, network])
            patterns = random_patterns(load, self.size, self.size, random_state=rng)
            tested = rng.permutation(load)
            yield Trial(patterns, tested, noisy_cues(patterns[tested], self.size, random_state=rng))

    def recall(self, memory: Bcpnn, load: int, networks: int) -> Interval:
        shares = []
        for number, trial in enumerate(self.trials(load, networks)):
            memory.random_state = number
            shares.append(trial.score(memory.fit(trial.patterns).recall(trial.cues)))
        return share_interval(shares)


def share_interval(shares: Any) -> Interval:
    """Over networks, since the recalls of one network are not independent."""
    return Interval(*np.clip(mean_interval(shares), 0, 1).tolist())
