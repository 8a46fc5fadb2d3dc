"""Associative memories as float references and bit-accurate fixed-point models."""

from .kinds import ESTIMATORS
from .lazy import lazy_names

__getattr__, __all__ = lazy_names(
    __name__,
    ESTIMATORS | {"load": "modelfile", "Format": "numbers", "read_table": "tables", "InputError": "errors"},
)
