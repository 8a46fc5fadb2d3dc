"""Small BCPNN designs."""

import numpy as np

from mnemogate.hw.design import design_for
from mnemogate.model import Bcpnn


def _bcpnn(units=(3, 5, 4), frozen=False, lanes=2, density=None, **options):
    memory = Bcpnn(len(units), list(units), max_sweeps=6, **options)
    memory.store(np.random.default_rng(0).integers(units, size=(6, len(units))))
    return design_for(memory.prune(density) if density else memory, lanes=lanes, frozen=frozen)


BUILDERS = {
    "bcpnn": lambda: _bcpnn(slots=2, forgetting=0.2),
    "bcpnn-dense": _bcpnn,
    "bcpnn-one-round": lambda: _bcpnn(lanes=3, forgetting=0.2),
    "bcpnn-one-lane": lambda: _bcpnn(lanes=1),
    "bcpnn-soft": lambda: _bcpnn(soft=True),
    "bcpnn-frozen": lambda: _bcpnn(slots=2, frozen=True),
    "bcpnn-wide": lambda: _bcpnn((3, 25, 6), slots=3),
    # With fewer hypercolumns, a round is shorter than the store's pipeline and some stalls cannot happen.
    "pruned": lambda: _bcpnn((4, 3, 4, 2, 4), density=0.5),
}
CORES = ["bcpnn", "pruned"]
