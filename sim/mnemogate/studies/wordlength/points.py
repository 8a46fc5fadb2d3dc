"""The points of a study, and the grids that name them."""

import dataclasses
import itertools
import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from mnemogate.model.casts import OVERFLOWS, ROUNDINGS
from mnemogate.model.errors import InputError, check_choice, check_integer
from mnemogate.model.modelfile import plain
from mnemogate.model.numbers import MAX_WIDTH, Format, resolve_formats

from ..recipe import as_spec

MAX_POINTS = 100_000
CORES = ("learning", "frozen")
ASPECTS = ("width", "rounding", "overflow", "format")

Grid = Mapping[str, Any]


@dataclass(frozen=True)
class Point:
    """How one core differs from the study's own memory.

    A learning core is trained in its own arithmetic. A frozen core is trained in float, then quantized.
    """

    core: str
    parameters: dict[str, Any] = field(default_factory=dict)
    formats: dict[str, str] = field(default_factory=dict)
    bits: int | None = None
    lanes: int | None = None
    is_frozen_learner: bool = False  #: a frozen core that keeps the weights of a learning one

    @property
    def frozen(self) -> bool:
        return self.core == "frozen"

    @property
    def sizes(self) -> str:
        """The changed parameters in words, without any that are too long to read."""
        changes = (f"{name} {value}" for name, value in self.parameters.items())
        return ", ".join(change for change in changes if len(change) <= 60)

    def with_format(self, quantity: str, spec: str) -> Self:
        return dataclasses.replace(self, formats=self.formats | {quantity: spec})


def respecified(spec: str, change: str) -> str:
    """`spec` with `change` on top. A new width frees the point, which the memory then places."""
    words = spec.replace(",", " ").split()
    if any(word.isdigit() for word in change.split()):
        words = [word for word in words if word in ROUNDINGS + OVERFLOWS]
    return " ".join([*words, change])


class Axes:
    """The names that can be swept for one memory."""

    def __init__(
        self, parameters: Collection[str], quantities: Collection[str], cores: Collection[str]
    ) -> None:
        self.parameters = set(parameters) - {"formats", "random_state"}
        self.quantities = list(quantities)
        self.cores = list(cores)

    def expand(self, grid: Grid) -> list[tuple[dict[str, object], Point]]:
        """Every combination, as its settings and its point."""
        values = {self._full_name(name): _as_values(name, each) for name, each in grid.items()}
        values = {"core": self.cores[:1]} | values
        if (count := math.prod(map(len, values.values()))) > MAX_POINTS:
            raise InputError(f"this sweep has {count:,} points, over the limit of {MAX_POINTS:,}")
        values = {name: [self._checked(name, value) for value in each] for name, each in values.items()}
        rows = (dict(zip(values, row, strict=True)) for row in itertools.product(*values.values()))
        return [(settings, _point(settings)) for settings in rows]

    def _full_name(self, name: str) -> str:
        name = str(name).replace("-", "_")
        quantity, _, aspect = name.partition(".")
        if name in self.parameters | {"core", "lanes"} or (quantity in self.quantities and aspect in ASPECTS):
            return name
        if name in self.quantities:
            return f"{name}.width"
        raise InputError(
            f"cannot sweep {name!r}; choose from core, lanes, {', '.join(sorted(self.parameters))}, "
            f"or the .{', .'.join(ASPECTS)} of {', '.join(self.quantities)}"
        )

    def _checked(self, name: str, value: Any) -> Any:
        quantity, _, aspect = name.partition(".")
        choices = {"core": self.cores, "rounding": ROUNDINGS, "overflow": OVERFLOWS}
        if (aspect or name) in choices:
            return check_choice(name, value, choices[aspect or name])
        if aspect == "width" or name == "bits":
            return check_integer(name, value, 1, MAX_WIDTH)
        if aspect == "format":
            resolve_formats({quantity: value}, {quantity: lambda width: Format(width or 1)})
            return as_spec(value)
        return plain(value)


def _as_values(name: str, values: object) -> Any:
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [values]
    listed = list(itertools.islice(values, MAX_POINTS + 1))
    if not listed:
        raise InputError(f"the sweep gives {name} no values")
    return listed


def _point(settings: Mapping[str, Any]) -> Point:
    own = {name: value for name, value in settings.items() if name in ("core", "bits", "lanes")}
    parameters: dict[str, Any] = {}
    formats: dict[str, str] = {}
    for name, value in settings.items():
        quantity, _, aspect = name.partition(".")
        if aspect:
            formats[quantity] = respecified(formats.get(quantity, ""), str(value))
        elif name not in own:
            parameters[name] = value
    return Point(parameters=parameters, formats=formats, **own)
