"""A baseline's tile coder: the active cells come from numba, and NumPy does the rest."""

import numpy as np

from mnemogate.model.jit import kernel
from mnemogate.model.machine import Array


@kernel
def active_cells(x: Array, tilings: int, tiles: int) -> Array:
    """One of `tiles ** len(x)` cells in each tiling, for inputs from 0 to 1."""
    cells = np.arange(tilings)
    for k in range(tilings):
        for value in x:
            cells[k] = cells[k] * tiles + int(value * (tiles - 1) + k / tilings)
    return cells
