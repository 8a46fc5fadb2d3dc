"""Associative memories as float references and bit-accurate fixed-point models."""

from pkgutil import resolve_name
from typing import Any

from .kinds import ESTIMATORS

# Imported on first use: scikit-learn and numba take a second, which `mnemogate --help` must not pay.
_HOMES = ESTIMATORS | {
    "load": "modelfile",
    "Format": "numbers",
    "read_table": "tables",
    "InputError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.{_HOMES[name]}:{name}")


def __dir__() -> list[str]:
    return __all__
