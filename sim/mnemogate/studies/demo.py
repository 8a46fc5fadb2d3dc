"""The main job on real data: CMAC learns terrain, and a sparse BCPNN restores damaged digits."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, cpu_count, delayed
from matplotlib.colors import LightSource

from mnemogate.model import Bcpnn, Cmac
from mnemogate.model.output import OutputDirectory
from mnemogate.model.storage import PathLike

from . import datasets
from .job import Job, run_job
from .job_report import add_headline
from .report import Page, heatmap

_SHOWN_DIGITS = 12
_DAMAGED_SHARE = 0.2


def run_demo(
    directory: PathLike,
    *,
    simulator: str | None = None,
    progress: Callable[[str], None] = lambda message: None,
) -> dict[str, Job]:
    """Write `terrain/` and `digits/`, each as `run` does, and a page of pictures beside them."""
    output = OutputDirectory(directory)
    output.check(["report.html"])
    terrain, pixels = datasets.terrain(), datasets.digits().drop(columns="digit")

    # A level for each grid point, so that the core takes x and y as they are.
    cmac = Cmac(tilings=8, levels=(terrain.x.nunique(), terrain.y.nunique()), rate=1.0, passes=20)
    recipes: dict[str, dict[str, Any]] = {
        "terrain": {"untrained": cmac, "data": terrain, "targets": ["elevation"]},
        "digits": {"untrained": Bcpnn(bins=8, slots=2), "data": pixels, "lanes": 4},
    }
    finished = Parallel(n_jobs=min(len(recipes), cpu_count()))(
        delayed(run_job)(
            directory=output.path.absolute() / name,
            name=name,
            simulator=simulator,
            title=f"Demo: {name}",
            progress=lambda message, name=name: progress(f"{name}: {message}"),
            **recipe,
        )
        for name, recipe in recipes.items()
    )
    jobs = dict(zip(recipes, finished, strict=True))
    page = Page("Demo", "Two memories, from real data to Verilog that equals its model")
    _add_terrain(page, jobs["terrain"], terrain)
    _add_digits(page, jobs["digits"])
    output.write(page.files())
    return jobs


def _add_terrain(page: Page, job: Job, terrain: pd.DataFrame) -> None:
    page.section("CMAC learns terrain")
    add_headline(page, job)
    with page.figure(
        "Elevation in metres, and what the exported memory answers.", columns=3, height=2.7
    ) as axes:
        draw_terrain(axes, terrain, job.memory.predict_table(terrain)["elevation"].to_numpy())
    page.paragraph(f"{datasets.TERRAIN_CREDIT} terrain/ holds the full report and the Verilog.")


def draw_terrain(axes: Any, terrain: pd.DataFrame, predicted: np.ndarray) -> None:
    shape = terrain.y.nunique(), terrain.x.nunique()
    truth, learned = terrain.elevation.to_numpy(dtype=float).reshape(shape), predicted.reshape(shape)
    for panel, heights, title in zip(axes, (truth, learned), ("Terrain", "CMAC, fixed point"), strict=False):
        colours = panel.imshow(heights, cmap="gist_earth", vmin=0, vmax=truth.max())
        colours.set_data(LightSource().shade(heights, colours.cmap, colours.norm, "soft", vert_exag=0.05))
        panel.set_title(title)
    heatmap(axes[2], learned - truth, "metres", aspect="equal")
    axes[2].set_title("Error")
    for panel in axes:
        panel.axis("off")


def _add_digits(page: Page, job: Job) -> None:
    page.section("A sparse BCPNN restores digits")
    add_headline(page, job)
    caption = "Digits that the memory never learned, with a fifth of their pixels replaced by noise."
    with page.figure(caption, rows=3, height=3.3) as axes:
        draw_digits(axes, job)
    page.paragraph(f"{datasets.DIGITS_CREDIT} digits/ holds the full report and the Verilog.")


def draw_digits(axes: Any, job: Job) -> None:
    rng, clean = np.random.default_rng(0), job.accuracy.rows.head(_SHOWN_DIGITS)
    damaged = clean.mask(rng.random(clean.shape) < _DAMAGED_SHARE, rng.integers(17, size=clean.shape))
    rows = {"Original": clean, "Damaged": damaged, "Restored": job.accuracy.fixed.predict_table(damaged)}
    for panel, (title, table) in zip(axes, rows.items(), strict=True):
        images = np.pad(
            table.to_numpy(dtype=float).reshape(-1, 8, 8), ((0, 0), (0, 0), (0, 2)), constant_values=np.nan
        )
        panel.imshow(np.hstack(list(images)), cmap="Blues", vmin=-1, vmax=16)
        panel.set_title(title)
        panel.axis("off")
