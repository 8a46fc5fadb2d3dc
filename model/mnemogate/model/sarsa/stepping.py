"""One step, from the user's numbers to the action."""

import struct
from collections.abc import Callable
from functools import partial
from math import floor
from typing import Any

import numpy as np

from ..errors import InputError
from ..inputs import Stage
from ..machine import Machine
from .config import SarsaConfig
from .machine import SarsaMachine

#: Takes an observation, a reward and an event.
Stepper = Callable[[Any, float, int], int]


def stepper(stage: Stage, machine: Machine[SarsaConfig]) -> Stepper:
    """Its buffers and calls are made once, for speed."""
    weight, most, inputs = machine.config.weight, machine.config.max_reward, len(stage)
    values, request = np.zeros((1, inputs)), np.zeros((1, inputs + 2), np.int64)
    rewards, levels = np.zeros(1, np.int64 if weight else np.float64), request[0, :inputs][None]
    fill, encode = partial(struct.Struct(f"{inputs}d").pack_into, values.data, 0), stage.bind(values, levels)
    # Single cells are quicker to reach through a memoryview.
    cells, scale = request[0].data, 1 / weight.step if weight else 0
    reward_cell: Any = rewards.data
    least, ndarray = -most, np.ndarray  # looked up once, not on every step

    def ask_the_core() -> None:
        request[:, -1] = machine.learn(levels, rewards, request[:, inputs])[0]

    calls = machine.bind_learn(request, rewards) if isinstance(machine, SarsaMachine) else (ask_the_core,)

    def step(observation: Any, reward: float, event: int) -> int:
        try:
            fill(*(observation.tolist() if type(observation) is ndarray else observation))
        except struct.error, TypeError:
            values[:] = stage.read_one(observation, "observation").values
        if encode() < 0:
            stage.read_one(observation, "observation").check_finite()
        if not least <= reward <= most:
            raise InputError(
                f"a reward of {reward!r} is beyond max_reward={most:g}, which the agent was made for"
            )
        reward_cell[0] = floor(reward * scale + 0.5) if scale else float(reward)
        cells[inputs] = event
        for call in calls:
            call()
        return cells[-1]

    return step
