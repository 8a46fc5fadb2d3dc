"""Errors that are the user's to fix. The command line prints these without a traceback."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


class MnemogateError(Exception):
    """Its message names the cause."""


class InputError(MnemogateError, ValueError):
    """Bad data, parameters or files."""


class ToolError(MnemogateError, RuntimeError):
    """An external tool is missing, too old, or failed."""


class CoreError(MnemogateError, RuntimeError):
    """A core refused a request, stopped answering, or differs from its model."""


class SaturationWarning(RuntimeWarning):
    """Values did not fit their fixed-point format."""


def check_integer(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")
    return int(value)


def check_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    is_finite = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not is_finite or not low <= value <= high:
        span = "" if (low, high) == (-math.inf, math.inf) else f" from {low:g} to {high:g}"
        raise InputError(f"{name} must be a finite number{span}, not {value!r}")
    return float(value)


def check_choice(name: str, value: object, choices: Collection[Any]) -> Any:
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise InputError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")
    return value
