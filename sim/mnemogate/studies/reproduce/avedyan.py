"""E. D. Aved'yan, "The associative neural network CMAC, part II", beside our float and fixed-point models."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from mnemogate.model.machine import Array

from ..report import COLORS, Interval, Page, mean_interval
from . import avedyan_experiments as lab
from .avedyan_experiments import ARITHMETICS, AVERAGE_FROM, FUNCTIONS

TILINGS = (2, 4, 8, 16, 32)
STEPS = (125, 250, 500, 1_000, 2_000, 4_000, 8_000, 16_000)
SCAN_PASSES = 40
NOISY_STEPS = 32_000

#: The values of E that the paper's text gives, by function, tilings and steps.
PUBLISHED_ERRORS = {
    ("linear", 2, 16_000): "almost exact",
    ("step along an axis", 2, 16_000): "exact in the limit",
    ("step at 45°", 2, 16_000): 0.0130,
    ("step at 45°", 4, 4_000): 0.0227,
    ("step at 45°", 8, 4_000): 0.0425,
    ("box on a plane", 2, 4_000): 0.0157,
    ("smooth", 4, 500): 0.0181,
    ("smooth", 2, 16_000): "almost exact",
}
#: By depth and hashing: the error on the points learned, and between them.
PUBLISHED_SCAN = {
    (1, False): "about 4% between the points",
    (2, False): "faster; about 4% between the points",
    (1, True): "floor of 6%",
    (2, True): "floor of 12%",
}
#: Function, tilings and noise of each two-layer experiment, with the published variances of the layers.
TWO_LAYERS: dict[tuple[str, int, float], tuple[Any, Any]] = {
    ("linear", 4, 2.0): (1.3085, 0.0274),
    ("linear", 4, 0.0): ("almost 0", "almost 0"),
    ("step at 45°", 2, 2.0): ("lost", "lost"),
    ("step at 45°", 2, 0.0): ("lost", "about half of layer 1"),
    ("smooth", 4, 1.0): ("lost", "lost"),
    ("smooth", 4, 0.0): ("lost", "lost"),
}


def reproduce(seed: int = 0, runs: int = 20) -> Page:
    seeds = [seed * runs + run for run in range(runs)]
    page = Page("Aved'yan's CMAC experiments", "Published figures beside ours, in float and in 16 bits")
    page.paragraph(
        "E. D. Aved'yan, The associative neural network CMAC, part II, Informatsionnye Tekhnologii 6, 1997. "
        "The float model is the paper's algorithm. The 16-bit model is what the core computes: it rounds, "
        f"and divides by powers of two. Our figures are means of {runs} runs."
    )
    _choices(page)
    _test_functions(page, seeds)
    _scan(page)
    _noise(page, seeds)
    _other_filters(page, seeds[:4])
    return page


def _choices(page: Page) -> None:
    page.section("What is lost, and what we chose")
    page.paragraph(
        "Our copy of the paper has lost its formulas and tables, so only the figures in its running text can "
        "be compared. Where the formula is ours, compare trends and ratios, not values."
    )
    scanned = " and ".join(surface.formula for surface in lab.SCANNED)
    page.facts(
        {"domain (ours)": "the unit square, on the paper's grid of 33 by 33 points"}
        | {name + " (ours)" * (name != "linear"): each.formula for name, each in FUNCTIONS.items()}
        | {"scanned functions (ours)": f"{scanned}, on {lab.SCAN_TILINGS} tilings"}
    )


def _test_functions(page: Page, seeds: list[int]) -> None:
    page.section("Five test functions")
    page.paragraph("E is the sum of squared errors over the sum of squared targets, on the whole grid.")
    curves = {
        key: np.array([lab.learning_curve(*key, STEPS, seed) for seed in seeds])
        for key in product(FUNCTIONS, ARITHMETICS, TILINGS)
    }

    def row(name: str, tilings: int, steps: int, **published: object) -> dict[str, Any]:
        ours = {
            each: mean_interval(curves[name, each, tilings][:, STEPS.index(steps)]) for each in ARITHMETICS
        }
        return {"function": name, "tilings": tilings, "steps": steps} | published | ours

    compared = [row(*key, published=value) for key, value in PUBLISHED_ERRORS.items()]
    _means(page, compared, "published_errors.csv")
    page.attach("errors.csv", pd.DataFrame([row(*key) for key in product(FUNCTIONS, TILINGS, STEPS)]))
    _learning_curves(page, curves)
    _learned_surfaces(page, seeds[0])


def _learning_curves(page: Page, curves: dict[Any, Array]) -> None:
    with page.figure(
        "E against steps: lines in float, dots in 16 bits. errors.csv has the values.", 2, 3
    ) as axes:
        for panel, name in zip(axes.flat, FUNCTIONS, strict=False):
            for color, tilings in zip(COLORS, TILINGS, strict=False):
                in_float, in_fixed = (curves[name, each, tilings].mean(axis=0) for each in ARITHMETICS)
                panel.loglog(STEPS, in_float, color=color, label=f"{tilings} tilings")
                panel.loglog(STEPS, in_fixed, "o", color=color)
            panel.set(title=name, xlabel="steps", ylabel="E")
        axes.flat[-1].axis("off")
        axes.flat[-1].legend(*axes.flat[0].get_legend_handles_labels(), loc="center")


def _learned_surfaces(page: Page, seed: int) -> None:
    shown = {name: (tilings, steps) for name, tilings, steps in reversed(PUBLISHED_ERRORS)}
    targets, learned = {}, {}
    for name, surface in FUNCTIONS.items():
        tilings, steps = shown[name]
        cmac = lab.trained(name, "16 bits", tilings, steps, seed)
        targets[name] = surface.on(lab.grid())
        learned[f"{name}\n{tilings} tilings, {steps:,} steps"] = cmac.predict(lab.grid())
    _surfaces(page, "Each function, and below it what 16 bits learned.", targets | learned, columns=5)


def _scan(page: Page) -> None:
    page.section("The cyclic scan, at depth 1 and 2")
    page.paragraph(
        "Each pass visits 17 by 17 points in order, 6 levels apart. The error is the root of E: on those "
        "points, and on all points 3 levels apart. Hashing folds the memory to a third."
    )
    errors = {
        key: lab.scan(*key, SCAN_PASSES) for key in product(lab.SCANNED, ARITHMETICS, (1, 2), (False, True))
    }
    rows = [
        {
            "function": function.formula,
            "depth": depth,
            "hashed": hashed,
            "arithmetic": arithmetic,
            "passes to 10%": lab.passes_to_reach(curve[:, 0], 0.1),
            "% after 3": 100 * curve[2, 0],
            f"% after {SCAN_PASSES}": 100 * curve[-1, 0],
            "% with points between": 100 * curve[-1, 1],
            "published": PUBLISHED_SCAN[depth, hashed],
        }
        for (function, arithmetic, depth, hashed), curve in errors.items()
    ]
    table = pd.DataFrame(rows).astype({"passes to 10%": "Int64"})
    page.table(table.sort_values(["function", "hashed", "depth"], kind="stable"), csv="scan.csv")
    _scan_curves(page, errors)


def _scan_curves(page: Page, errors: dict[Any, Array]) -> None:
    with page.figure(
        "Error on the points learned: lines in float, dots in 16 bits.", 1, 2, sharey=True
    ) as axes:
        for panel, function in zip(axes, lab.SCANNED, strict=True):
            for color, (hashed, depth) in zip(COLORS, product((False, True), (1, 2)), strict=False):
                in_float, in_fixed = (
                    100 * errors[function, each, depth, hashed][:, 0] for each in ARITHMETICS
                )
                passes = np.arange(SCAN_PASSES) + 1
                panel.loglog(passes, in_float, color=color, label=f"depth {depth}" + ", hashed" * hashed)
                panel.loglog(passes, in_fixed, ".", color=color)
            panel.set(title=function.formula, xlabel="passes", ylabel="error, %")
        axes[0].legend()


def _noise(page: Page, seeds: list[int]) -> None:
    page.section("Noise, on one layer and on two")
    page.paragraph(
        "The figure is the error's variance on the grid. Noise uniform on ±2 has a variance of 1.3333, and "
        f"one layer passes all of it. The second layer averages the first from step {AVERAGE_FROM:,}."
    )
    rows = [
        _variance_row(("linear", tilings, 2.0), 8_000, 1, published, seeds)
        for tilings, published in ((2, 1.4428), (8, 1.4746))
    ]
    rows += [
        _variance_row(case, NOISY_STEPS, layer, published[layer - 1], seeds)
        for (case, published), layer in product(TWO_LAYERS.items(), (1, 2))
    ]
    _means(page, rows, "noise.csv")

    surfaces = {}
    for layer, (name, tilings, noise) in product((1, 2), (case for case in TWO_LAYERS if case[2])):
        cmac = lab.trained(name, "16 bits", tilings, NOISY_STEPS, seeds[0], noise, average_from=AVERAGE_FROM)
        surfaces[f"{name}, layer {layer}"] = cmac.configure(layer=layer).predict(lab.grid())
    _surfaces(page, "What each layer holds after 32,000 noisy steps, in 16 bits.", surfaces, columns=3)


def _variance_row(
    case: tuple[str, int, float], steps: int, layer: int, published: object, seeds: list[int]
) -> Any:
    name, tilings, noise = case

    def variance(arithmetic: str, seed: int) -> float:
        cmac = lab.trained(name, arithmetic, tilings, steps, seed, noise, average_from=AVERAGE_FROM)
        return lab.error_variance(cmac.configure(layer=layer), name)

    labels = {"function": name, "tilings": tilings, "noise": f"±{noise:g}", "steps": steps, "layer": layer}
    return labels | {"published": published} | _in_each_arithmetic(variance, seeds)


def _other_filters(page: Page, seeds: list[int]) -> None:
    page.section("The paper's three remedies for noise")
    page.paragraph(
        f"The noisy linear case again, over {len(seeds)} runs. The paper names all three, and measures only "
        "the second layer. Recursive least squares is the optimum, and exists only in float."
    )
    remedies: dict[str, dict[str, Any]] = {
        "none": {},
        "Robbins-Monro, rate 1 / (1 + n / 1,000)": {"decay_steps": 1_000},
        "second layer": {"average_from": AVERAGE_FROM},
        "recursive least squares": {"rule": "rls"},
    }
    rows = []
    for remedy, options in remedies.items():

        def variance(arithmetic: str, seed: int, options: dict[str, object] = options) -> float:
            cmac = lab.trained("linear", arithmetic, 4, NOISY_STEPS, seed, 2.0, **options)
            return lab.error_variance(cmac, "linear")

        arithmetics = ARITHMETICS[:1] if "rule" in options else ARITHMETICS
        rows.append({"remedy": remedy} | _in_each_arithmetic(variance, seeds, arithmetics))
    page.table(pd.DataFrame(rows).map(_mean), csv="remedies.csv")


def _in_each_arithmetic(
    figure: Callable[[str, int], float], seeds: list[int], arithmetics: tuple[str, ...] = ARITHMETICS
) -> dict[str, object]:
    return {each: mean_interval([figure(each, seed) for seed in seeds]) for each in arithmetics}


def _means(page: Page, rows: list[dict[str, object]], csv: str) -> None:
    """Published values keep all their digits."""
    table = pd.DataFrame(rows)
    page.table(table.map(_mean).astype({"published": str}), f"{csv} adds the 95% intervals.")
    page.attach(csv, table)


def _mean(cell: object) -> Any:
    return cell.value if isinstance(cell, Interval) else cell


def _surfaces(page: Page, caption: str, surfaces: dict[str, Array], columns: int) -> None:
    x1, x2 = lab.grid().T.reshape(2, lab.SIDE, lab.SIDE)
    with page.figure(caption, 2, columns, height=2 + 12 / columns, subplot_kw={"projection": "3d"}) as axes:
        for panel, (title, values) in zip(axes.flat, surfaces.items(), strict=True):
            panel.plot_surface(x1, x2, values.reshape(x1.shape), cmap="viridis", rasterized=True)
            panel.view_init(28, -115)
            panel.set(xticks=[0, 1], yticks=[0, 1])
            panel.set_title(title, loc="center", fontsize=8.5)
            panel.tick_params(labelsize=7, pad=-2)
