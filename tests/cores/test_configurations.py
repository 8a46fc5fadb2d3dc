"""The pruned core over its configuration space. The other cores have such a test beside their own."""

import numpy as np
import pytest

from mnemogate.hw.design import design_for
from mnemogate.model import Bcpnn, InputError
from mnemogate.sim import verify


def random_design(rng):
    """Draws until one is accepted; every other must be refused with a reason."""

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    while True:
        units = [pick(1, 2, 3, 5, 8, 9) for _ in range(pick(2, 3, 4, 5))]
        try:
            memory = Bcpnn(
                units=units,
                bits=pick(1, 2, 4, 5, 8, 16, 32),
                formats=pick(None, {"weight": "Q8.0"}, {"weight": "Q2.14"}, {"weight": "Q2.2 wrap"}),
                soft=pick(False, False, False, True),
                max_sweeps=4,
            )
            memory.store(rng.integers(units, size=(pick(1, 8), len(units))))
            return design_for(memory.prune(pick(0.0, 0.05, 0.5, 1.0)), lanes=pick(1, 2, 3, 5))
        except InputError:
            continue


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 16))])
def test_any_accepted_configuration_matches_its_model(seed):
    verify(random_design(np.random.default_rng(seed)), simulator="icarus", requests=100, seed=seed).check()
