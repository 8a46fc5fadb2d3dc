"""The agent's steps, beside a NumPy Sarsa(λ) on tiles from numba."""

from collections.abc import Callable, Iterator

import numpy as np

from mnemogate.model import Sarsa
from mnemogate.model.machine import Array

from .tiles import active_cells
from .timing import Measurement, rate

_STEPS = 2000
Step = Callable[[Array, float], int]


def measure() -> Iterator[Measurement]:
    for inputs, actions in (2, 3), (4, 2):
        walk = np.cumsum(np.random.default_rng(0).normal(0, 0.02, (_STEPS, inputs)), axis=0)
        observations, agent = list(np.abs(walk % 2 - 1)), Sarsa([(0, 1)] * inputs, actions)
        peer = _rate(_numpy_agent(agent), observations)
        job = f"Sarsa(λ), {inputs} inputs, {agent.config_.weights:,} weights"
        ours = _rate(agent.step, observations)
        yield Measurement(job, "step", ours, "steps/s", "NumPy on numba's tiles", peer, 10)


def _rate(step: Step, observations: list[Array]) -> float:
    return rate(lambda: [step(observation, -1.0) for observation in observations], len(observations))


def _numpy_agent(like: Sarsa) -> Step:
    """The textbook agent of the same size, with a trace for every weight."""
    config = like.config_
    tiling, tiles = config.tiling, int(config.tiling.spans[0])
    weights, traces = np.zeros((2, config.actions, tiling.tilings * tiles**tiling.inputs))
    previous = [0, np.zeros(tiling.tilings, np.int64)]

    def step(observation: Array, reward: float) -> int:
        cells = active_cells(observation, tiling.tilings, tiles)
        values = weights[:, cells].sum(axis=1)
        action, place = int(values.argmax()), tuple(previous)
        error = reward + config.discount * values[action] - weights[place].sum()
        traces[place] += 1
        weights[:] += config.rate / tiling.tilings * error * traces
        traces[:] *= config.discount * config.trace_decay
        previous[:] = action, cells
        return action

    return step
