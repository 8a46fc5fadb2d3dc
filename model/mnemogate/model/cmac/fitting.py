"""What `fit` does: choose, then train."""

import dataclasses

import numpy as np

from ..machine import Array
from .encoding import CmacEncoding, Scaling
from .machine import BaseCmacMachine
from .parameters import CHOOSABLE, Parameters
from .selection import Search
from .training import shuffled_passes, train


def fitted(
    parameters: Parameters, encoding: CmacEncoding, X: Array, y: Array
) -> tuple[CmacEncoding, BaseCmacMachine]:
    """The encoding with the choices and clamped values noted, and the trained machine."""
    seed = parameters.seed()
    config, passes = Search(parameters.build, parameters.given, encoding, X, y, seed).best()
    config = parameters.with_formats(config)

    scaling = Scaling(encoding, config)
    (inputs, clamped_inputs), (targets, clamped_targets) = scaling.encode_inputs(X), scaling.encode_targets(y)
    order = shuffled_passes(len(X), passes, np.random.default_rng(seed))
    machine = train(config, inputs, targets, order, passes * len(X), seed)
    encoding = dataclasses.replace(
        encoding,
        passes=passes,
        chosen=tuple(name for name in CHOOSABLE if name not in parameters.given),
        collision_rate=config.tiling.collision_rate(inputs) if config.tiling.hashed else None,
        clamped=(clamped_inputs, clamped_targets),
    )
    return encoding, machine
