"""The look that all figures share."""

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from numpy.typing import ArrayLike

from .intervals import Interval

#: The first seven are Okabe and Ito's, which readers with colour blindness can tell apart.
COLORS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#000000",
    "#7b52ab",
    "#8c6d31",
    "#8a94a0",
)
BAD, MUTED = COLORS[1], COLORS[-1]
WIDTH_INCHES = 9.0
MOST_VECTOR_POINTS = 3000

_INK = "#1f2933"
_STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": MUTED,
    "axes.grid": True,
    "axes.labelcolor": _INK,
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9.5,
    "grid.color": "#e8ebef",
    "legend.frameon": False,
    "lines.linewidth": 1.8,
    "lines.markersize": 4.5,
    "svg.fonttype": "none",  # the browser has the glyphs of every script
    "svg.hashsalt": "mnemogate",  # the same page gives the same bytes
    "text.color": _INK,
    "text.parse_math": False,  # a column called "$a_b$" is a name
    "xtick.color": "#52606d",
    "ytick.color": "#52606d",
}


@contextmanager
def styled_figure(height: float) -> Iterator[Figure]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield Figure(figsize=(WIDTH_INCHES, height), layout="constrained")


def to_svg(figure: Figure) -> bytes:
    for axes in figure.axes:
        _plain_log_labels(axes)
        _rasterize_crowds(axes)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def band(
    axes: Axes, x: ArrayLike, intervals: Iterable[Interval], label: str | None = None, **style: Any
) -> None:
    """A line through the intervals' values, shaded between their bounds."""
    values, low, high = np.array(list(intervals), dtype=np.float64).T
    (line,) = axes.plot(x, values, label=label, **{"marker": "o", **style})
    axes.fill_between(x, low, high, color=line.get_color(), alpha=0.15, linewidth=0)


def heatmap(axes: Axes, image: ArrayLike, label: str = "", **style: Any) -> None:
    """A matrix with its colour bar: centred on zero if it has both signs."""
    values = np.ma.masked_invalid(np.asarray(image, dtype=np.float64))
    defaults: dict[str, Any] = {"aspect": "auto", "interpolation": "nearest"}
    if values.min() < 0 < values.max():
        defaults |= {"cmap": "RdBu_r", "vmin": -abs(values).max(), "vmax": abs(values).max()}
    axes.grid(False)
    axes.figure.colorbar(axes.imshow(values, **defaults | style), ax=axes, label=label)


def _plain_log_labels(axes: Axes) -> None:
    """matplotlib's own labels are mathtext, which is off."""
    for axis in (axes.xaxis, axes.yaxis):
        if isinstance(axis.get_major_formatter(), ticker.LogFormatter):
            low, high = sorted(axis.get_view_interval())
            if axis.get_scale() == "log" and high < 100 * low and axis.get_transform().base == 10:  # type: ignore[attr-defined]
                axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter(
                lambda value, _: f"{value:,.0f}" if 1e3 <= value <= 1e7 else f"{value:g}"
            )
            axis.set_minor_formatter(ticker.NullFormatter())


def _rasterize_crowds(axes: Axes) -> None:
    for line in axes.lines:
        if np.size(line.get_xdata()) > MOST_VECTOR_POINTS:
            line.set_rasterized(True)
    for collection in axes.collections:
        if np.shape(collection.get_offsets())[0] > MOST_VECTOR_POINTS:
            collection.set_rasterized(True)
