"""Public names that are imported on first use.

scikit-learn, numba and Amaranth take over a second to import, which `mnemogate --help` must not pay.
"""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any


def lazy_names(package: str, homes: Mapping[str, str]) -> tuple[Callable[[str], Any], list[str]]:
    """A package's `__getattr__` and `__all__`, from the submodule that holds each name."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return resolve_name(f"{package}.{homes[name]}:{name}")

    return find, list(homes)
