"""One HTML page that needs no other file, no script and no network."""

import base64
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from numbers import Integral, Real
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from mnemogate.model.tables import to_csv

from .intervals import Interval
from .plots import styled_figure, to_svg

MOST_ROWS = 60


@dataclass
class _Section:
    title: str
    blocks: list[dict[str, object]] = field(default_factory=list)


class Page:
    """Built from top to bottom. Every string is text, never markup."""

    def __init__(self, title: str, subtitle: str = "") -> None:
        self.title = title
        self.subtitle = subtitle
        self.tables: dict[str, pd.DataFrame] = {}  #: the side files, by name
        self._sections = [_Section("")]

    def section(self, title: str) -> None:
        self._sections.append(_Section(title))

    def paragraph(self, text: str) -> None:
        self._add("paragraph", text=text)

    def bullets(self, items: Iterable[str]) -> None:
        self._add("bullets", lines=list(items))

    def code(self, text: str) -> None:
        self._add("code", text=text)

    def verdict(self, text: str, *, good: bool) -> None:
        """A finding that must not be missed."""
        self._add("verdict", text=text, good=good)

    def headline(self, figures: Mapping[str, object]) -> None:
        """A row of a few large figures, each over its label."""
        self._add("headline", pairs=list(figures.items()))

    def facts(self, facts: Mapping[str, object]) -> None:
        """Labels beside their values."""
        self._add("facts", pairs=list(facts.items()))

    def table(
        self,
        table: pd.DataFrame,
        caption: str = "",
        *,
        csv: str | None = None,
        highlight: Collection[int] = (),
    ) -> None:
        """The first rows, without the index. `csv` names a side file of all; `highlight` counts from 0."""
        if csv:
            self.attach(csv, table)
        shown = table.head(MOST_ROWS)
        self._add(
            "table",
            caption=caption,
            csv=csv,
            names=list(table.columns),
            numeric=[any(map(_is_figure, column)) for _, column in shown.items()],
            rows=list(shown.itertuples(index=False, name=None)),
            total=len(table),
            highlight=highlight,
        )

    def attach(self, name: str, table: pd.DataFrame) -> None:
        """A CSV side file. A column of intervals becomes three."""
        parts = []
        for label, column in table.items():
            if len(column) and column.dtype == object and all(isinstance(cell, Interval) for cell in column):
                labels = [label, f"{label} low", f"{label} high"]
                parts.append(pd.DataFrame(column.tolist(), index=table.index, columns=labels))
            else:
                parts.append(column)
        self.tables[name] = pd.concat(parts, axis=1) if parts else table

    @contextmanager
    def figure(
        self, caption: str, rows: int = 1, columns: int = 1, *, height: float | None = None, **subplots: Any
    ) -> Iterator[Any]:
        """Gives axes to draw on, as `Figure.subplots` does. `height` is in inches, of a figure nine wide."""
        with styled_figure(height or (3.8 if rows == 1 else 2.9 * rows)) as figure:
            yield figure.subplots(rows, columns, **subplots)
            self._add("figure", caption=caption, svg=base64.b64encode(to_svg(figure)).decode())

    def html(self) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters["shown"] = shown
        return environment.get_template("page.html").render(
            page=self, sections=self._sections, version=version("mnemogate")
        )

    def files(self) -> dict[str, bytes]:
        """report.html and the side files, for `OutputDirectory.write`."""
        texts = {"report.html": self.html()} | {name: to_csv(table) for name, table in self.tables.items()}
        return {name: text.encode() for name, text in texts.items()}

    def _add(self, kind: str, **content: object) -> None:
        self._sections[-1].blocks.append({"kind": kind, **content})


def shown(value: object) -> str:
    """A value for reading: counts in full, other numbers to four figures."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if value is None or value is pd.NA or (isinstance(value, Real) and value != value):
        return ""
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Real):
        return f"{value:,.0f}" if 1e3 <= abs(float(value)) < 1e12 else f"{value:.4g}"
    return str(value)


def _is_figure(value: object) -> bool:
    return isinstance(value, Real | Interval) and not isinstance(value, bool) and value == value
