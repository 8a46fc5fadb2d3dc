"""A directed case for a dense BCPNN's learner. Random draws almost never fall on the edge of a rounding."""

import numpy as np

from mnemogate.hw.protocol import Verb
from mnemogate.model.bcpnn import BcpnnMachine
from mnemogate.model.bcpnn.learning.groups import plane_words
from mnemogate.model.bcpnn.learning.traces import BUMP_FRACTION, NOISE, REGISTERS, gains_from_one, salts
from mnemogate.model.noise import NOISE_BITS, next_noise

from .cases import Case


def has_rounding_edges(design):
    return isinstance(design.machine, BcpnnMachine) and not (design.config.sparse or design.config.forgetting)


def noise_before(draw):
    """The noise that gives this draw two steps later. A step is linear in bits, so elimination finds it."""
    pairs = [(int(next_noise(next_noise(1 << bit))), 1 << bit) for bit in range(NOISE_BITS)]
    noise = 0
    for bit in range(NOISE_BITS):
        image, source = pivot = next(pair for pair in pairs if pair[0] >> bit & 1)
        pairs = [(a ^ image, b ^ source) if a >> bit & 1 else (a, b) for a, b in pairs if (a, b) != pivot]
        if draw >> bit & 1:
            draw, noise = draw ^ image, noise ^ source
    return noise


def rounding_edges(design):
    """Every trace, in each of two planes, meets the lowest draw that rounds it up and the one below that."""
    case, config = Case(design), design.config
    machine, steps = case.machine, 1 << BUMP_FRACTION - config.trace.fraction
    register, pattern = machine.state_words - len(REGISTERS) + NOISE, [[0] * config.hypercolumns]
    for trace, gain in enumerate(gains_from_one(config.trace).tolist()):
        for plane in (0, 1) if gain % steps and trace < config.trace.high else ():
            address, results = plane * plane_words(config), []
            for draw in -gain % steps - 1, -gain % steps:
                noise = noise_before(draw ^ int(salts(config)[plane]))
                case.send(Verb.WRITE, [address, register], np.full((2, config.widest), trace), [0, noise])
                case.send(Verb.LEARN, pattern).send(Verb.READ, [address])
                results.append(machine.read(np.array([address]))[0][0, 0])
            assert results[1] == results[0] + 1
    yield case.check()
