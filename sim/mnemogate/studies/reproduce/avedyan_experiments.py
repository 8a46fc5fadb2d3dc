"""The experiments of Aved'yan's paper, as tables of numbers. `avedyan` lays them out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mnemogate.model.cmac import Cmac
from mnemogate.model.machine import Array
from mnemogate.model.tilings import Grids

SIDE = 33
AVERAGE_FROM = 1_000
ARITHMETICS = ("float", "16 bits")

SCAN_TILINGS = 16
SCAN_LEVELS = 97
SCAN_STEP, SCAN_TEST_STEP = 6, 3

Function = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class Surface:
    formula: str
    function: Function

    def on(self, points: Array) -> Array:
        return self.function(*points.T).astype(np.float64)


FUNCTIONS = {
    "linear": Surface("5 x₁ + 10 x₂ + 9", lambda a, b: 5 * a + 10 * b + 9),
    "step along an axis": Surface("1 where x₁ ≥ ½, else 0", lambda a, b: a >= 0.5),
    "step at 45°": Surface("1 where x₁ + x₂ ≥ 1, else 0", lambda a, b: a + b >= 1),
    "box on a plane": Surface(
        "2 where both inputs are within ¼ of ½, else 1",
        lambda a, b: 1 + (np.maximum(abs(a - 0.5), abs(b - 0.5)) <= 0.25),
    ),
    "smooth": Surface("sin πx₁ · sin πx₂", lambda a, b: np.sin(np.pi * a) * np.sin(np.pi * b)),
}
SCANNED = (
    Surface("sin 2πx₁ · sin 2πx₂", lambda a, b: np.sin(2 * np.pi * a) * np.sin(2 * np.pi * b)),
    FUNCTIONS["smooth"],
)


def grid(side: int = SIDE) -> Array:
    """Points of the unit square, row by row."""
    return np.indices((side, side)).reshape(2, -1).T / (side - 1)


def paper_cmac(arithmetic: str, tilings: int, largest: float, levels: int = SIDE, **options: object) -> Cmac:
    """The paper's algorithm. Bounds that are even about zero make an empty memory answer zero, as there."""
    fixed_point = {} if arithmetic == "float" else {"bits": 16, "division": "shift"}
    return Cmac.paper(
        tilings=tilings,
        levels=levels,
        bounds=[(0, 1), (0, 1)],
        target_bounds=(-largest, largest),
        **fixed_point | options,
    )


def samples(name: str, steps: int, seed: int, noise: float = 0.0) -> tuple[Array, Array]:
    """Grid points drawn uniformly, and their values with noise uniform on -noise..noise."""
    rng = np.random.default_rng(seed)
    points = grid()[rng.integers(SIDE**2, size=steps)]
    return points, FUNCTIONS[name].on(points) + rng.uniform(-noise, noise, steps)


def new_memory(name: str, arithmetic: str, tilings: int, noise: float = 0.0, **options: Any) -> Cmac:
    return paper_cmac(arithmetic, tilings, float(FUNCTIONS[name].on(grid()).max()) + noise, **options)


def trained(
    name: str, arithmetic: str, tilings: int, steps: int, seed: int, noise: float = 0.0, **options: object
) -> Cmac:
    return new_memory(name, arithmetic, tilings, noise, **options).partial_fit(
        *samples(name, steps, seed, noise)
    )


def error_variance(cmac: Cmac, name: str) -> float:
    """The mean squared error on the whole grid (the paper's equation 28)."""
    return float(np.mean((cmac.predict(grid()) - FUNCTIONS[name].on(grid())) ** 2))


def relative_error(cmac: Cmac, function: Surface, points: Array) -> float:
    """E, the paper's equation 1: squared errors over squared targets."""
    targets = function.on(points)
    return float(np.sum((cmac.predict(points) - targets) ** 2) / np.sum(targets**2))


def learning_curve(name: str, arithmetic: str, tilings: int, steps: Sequence[int], seed: int) -> list[float]:
    """E after each number of steps."""
    cmac, (points, values) = new_memory(name, arithmetic, tilings), samples(name, steps[-1], seed)
    return [
        relative_error(cmac.partial_fit(points[start:stop], values[start:stop]), FUNCTIONS[name], grid())
        for start, stop in zip([0, *steps], steps, strict=False)
    ]


def layer_variances(cmac: Cmac, name: str) -> tuple[float, float]:
    first, second = (error_variance(cmac.configure(layer=layer), name) for layer in (1, 2))
    return first, second


def scan(function: Surface, arithmetic: str, depth: int, hashed: bool, passes: int) -> Array:
    """The root of E after each cyclic pass: on the points learned, and on a grid twice as fine."""
    cmac = paper_cmac(arithmetic, SCAN_TILINGS, 1, SCAN_LEVELS, depth=depth)
    if hashed:
        grids = cmac.config_.tiling
        assert isinstance(grids, Grids)
        cmac = paper_cmac(arithmetic, SCAN_TILINGS, 1, SCAN_LEVELS, depth=depth, hash_size=grids.tiles // 3)
    learned, tested = (grid((SCAN_LEVELS - 1) // step + 1) for step in (SCAN_STEP, SCAN_TEST_STEP))
    errors = []
    for _ in range(passes):
        cmac.partial_fit(learned, function.on(learned))
        errors.append([relative_error(cmac, function, points) for points in (learned, tested)])
    return np.sqrt(errors)


def passes_to_reach(errors: Array, level: float) -> int | None:
    reached = np.flatnonzero(errors <= level)
    return int(reached[0]) + 1 if len(reached) else None
