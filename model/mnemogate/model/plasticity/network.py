"""A feed-forward graph of fully connected modules, and the TOML file that describes one."""

import graphlib
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import msgspec

from ..errors import InputError, check_integer
from ..storage import PathLike

MAX_MODULES = 10_000
MAX_LINES = 1_000_000
_MAX_FILE_BYTES = 1 << 20


class Module(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A dense matrix from its own `inputs` and incoming lines to its own `outputs` and outgoing lines.

    `to` gives the number of lines to each later module. Modules share no inputs, outputs or lines.
    """

    inputs: int = 0
    outputs: int = 0
    to: dict[str, int] = {}


@dataclass(frozen=True)
class Network:
    modules: dict[str, Module] = field(default_factory=dict)

    @classmethod
    def layered(cls, sizes: Sequence[int]) -> Self:
        """Fully connected layers, from the inputs to the outputs."""
        check_integer("the number of layer sizes", len(sizes), 2, MAX_MODULES)
        sizes = [check_integer("a layer's size", size, 1, MAX_LINES) for size in sizes]
        last = len(sizes) - 1
        return cls(
            {
                f"layer {n}": Module(
                    sizes[0] * (n == 1),
                    sizes[n] * (n == last),
                    {f"layer {n + 1}": sizes[n]} if n < last else {},
                )
                for n in range(1, last + 1)
            }
        )

    def __post_init__(self) -> None:
        check_integer("the number of modules", len(self.modules), 1, MAX_MODULES)
        for name, module in self.modules.items():
            check_integer(f"the inputs of {name!r}", module.inputs, 0, MAX_LINES)
            check_integer(f"the outputs of {name!r}", module.outputs, 0, MAX_LINES)
            for destination, lines in module.to.items():
                if destination not in self.modules:
                    raise InputError(f"{name!r} leads to {destination!r}, which is not a module")
                check_integer(f"the lines from {name!r} to {destination!r}", lines, 1, MAX_LINES)
        for name in self.order:
            if 0 in self.shape(name):
                missing = (
                    "no inputs and no lines in" if self.shape(name)[0] else "no outputs and no lines out"
                )
                raise InputError(f"module {name!r} has {missing}")

    @cached_property
    def sources(self) -> dict[str, dict[str, int]]:
        """The lines into each module, by where they come from."""
        sources: dict[str, dict[str, int]] = {name: {} for name in self.modules}
        for name, module in self.modules.items():
            for destination, lines in module.to.items():
                sources[destination][name] = lines
        return sources

    @cached_property
    def order(self) -> list[str]:
        """The modules, each after all that feed it."""
        try:
            return list(graphlib.TopologicalSorter(self.sources).static_order())
        except graphlib.CycleError as error:
            raise InputError(f"the network has a loop: {' -> '.join(error.args[1])}") from error

    def shape(self, name: str) -> tuple[int, int]:
        """The rows and columns of a module's matrix."""
        module = self.modules[name]
        return module.outputs + sum(module.to.values()), module.inputs + sum(self.sources[name].values())

    @property
    def inputs(self) -> int:
        return sum(module.inputs for module in self.modules.values())

    @property
    def outputs(self) -> int:
        return sum(module.outputs for module in self.modules.values())

    @property
    def weights(self) -> int:
        return sum(rows * columns for rows, columns in map(self.shape, self.modules))


class _File(msgspec.Struct, forbid_unknown_fields=True):
    layers: list[int] | None = None
    modules: dict[str, Module] | None = None


def read_network(path: PathLike) -> Network:
    """A file of either `layers = [8, 3, 8]` or a `[modules]` table."""
    if Path(path).stat().st_size > _MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {_MAX_FILE_BYTES:,} bytes for a network")
    try:
        content = msgspec.convert(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")), _File)
        if (content.layers is None) == (content.modules is None):
            raise InputError("give either layers or modules")
        return Network(content.modules or {}) if content.layers is None else Network.layered(content.layers)
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{path} does not describe a network: {error}") from error
