"""Self-contained HTML pages, with one plot style and one way to state uncertainty."""

from .intervals import Interval, mean_interval, proportion_interval, score_interval
from .page import Page
from .plots import BAD, COLORS, GOOD, MUTED, band, heatmap

__all__ = [
    "BAD",
    "COLORS",
    "GOOD",
    "MUTED",
    "Interval",
    "Page",
    "band",
    "heatmap",
    "mean_interval",
    "proportion_interval",
    "score_interval",
]
