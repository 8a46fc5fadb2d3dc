"""Results as tidy tables: a row for each point, a column for each figure."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import pandas as pd

from ..report import Interval
from .measures import Result

_COUNTS = ("ram_bits", "multipliers", "ram_blocks")


def spread(name: str, interval: Interval) -> dict[str, float]:
    return {name: interval.value, f"{name}_low": interval.low, f"{name}_high": interval.high}


def results_table(rows: Iterable[tuple[Mapping[str, Any], Result]]) -> pd.DataFrame:
    """Each point's settings, then its figures."""
    records = [
        {
            **{name: tuple(value) if isinstance(value, list) else value for name, value in settings.items()},
            **spread("score", result.accuracy.score),
            "float_score": result.accuracy.reference.value,
            **spread("loss", result.accuracy.loss),
            **{
                name: value
                for name, value in (asdict(result.cost) if result.cost else {}).items()
                if value is not None
            },
            "formats": "; ".join(f"{name}={format.spec}" for name, format in result.formats.items()),
            "refused": result.refused,
        }
        for settings, result in rows
    ]
    table = pd.DataFrame(records)
    for name in records[0].keys() & {name for record in records for name in record if record[name] is None}:
        table[name] = pd.Series([record.get(name) for record in records], dtype=object)  # None is a setting
    table = table.astype({name: "Int64" for name in _COUNTS if name in table})
    return table[[*table.columns.drop(["formats", "refused"]), "formats", "refused"]]


def profile_table(results: Mapping[str, Result]) -> pd.DataFrame:
    """For each labelled core, how each quantity has used its format."""
    return pd.DataFrame(
        {
            "core": label,
            "quantity": name,
            "format": format.spec,
            "width": format.width,
            "step": format.step,
            "format_low": format.low * format.step,
            "format_high": format.high * format.step,
            **asdict(result.usage[name]),
        }
        for label, result in results.items()
        for name, format in result.formats.items()
        if name in result.usage
    )


def front(table: pd.DataFrame, higher_is_better: bool) -> pd.DataFrame:
    """The rows that no other beats on both RAM and score, by rising RAM."""
    built = table[table["refused"] == ""]
    error = -built["score"] if higher_is_better else built["score"]
    ordered = built.assign(error=error).sort_values(["ram_bits", "error"], kind="stable")
    best_so_far = ordered["error"].cummin().shift(fill_value=float("inf"))
    return ordered[ordered["error"] < best_so_far].drop(columns="error")
