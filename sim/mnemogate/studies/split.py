"""Holding rows out."""

import numpy as np
import pandas as pd

from mnemogate.model.errors import InputError


def hold_out(table: pd.DataFrame, share: float = 0.2, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Training rows and held-out rows, drawn at random. Each part keeps the table's order and index."""
    if len(table) < 2:
        raise InputError(f"a table of {len(table)} row(s) has none to hold out")
    count = min(max(round(share * len(table)), 1), len(table) - 1)
    is_held = np.random.default_rng(seed).permutation(len(table)) < count
    return table[~is_held], table[is_held]
