"""The parameters that mean the same for every estimator."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .arguments import Seed
from .errors import InputError
from .noise import NOISE_BITS


def is_auto(value: object) -> bool:
    """Safe for arrays, unlike `value == "auto"`."""
    return isinstance(value, str) and value == "auto"


def selects_float(bits: Any, formats: Any) -> bool:
    """Whether these parameters ask for float arithmetic. Refuses formats that it would ignore."""
    if bits is None and formats:
        raise InputError("bits=None selects float arithmetic, which has no formats; give bits too")
    return bits is None


def draw_seed(random_state: Seed) -> int:
    """A number that can also start a core's noise register."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(1, 1 << NOISE_BITS))
    try:
        return int(check_random_state(random_state).randint(1, 1 << NOISE_BITS, dtype=np.int64))
    except ValueError as error:
        raise InputError(f"random_state: {error}") from error
