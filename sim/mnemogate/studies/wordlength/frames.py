"""Results as tidy tables: a row for each point, a column for each figure."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields

import pandas as pd

from ..report import Interval
from .measures import Cost, Result

_COUNTS = ("ram_bits", "multipliers", "ram_blocks")
_OPTIONAL = ("cycles_per_learn", "ram_blocks", "board_share", "fits")


def interval_columns(name: str, interval: Interval) -> dict[str, float]:
    return {name: interval.value, f"{name}_low": interval.low, f"{name}_high": interval.high}


def results_table(rows: Iterable[tuple[Mapping[str, object], Result]]) -> pd.DataFrame:
    """Each point's settings, then its figures."""
    settings, results = zip(*rows, strict=True)
    names = dict.fromkeys(name for each in settings for name in each)
    columns = {name: _setting_column([each.get(name, math.nan) for each in settings]) for name in names}
    figures = pd.DataFrame(map(_figures, results)).astype(dict.fromkeys(_COUNTS, "Int64"))
    unused = [name for name in _OPTIONAL if figures[name].isna().all()]
    return pd.concat([pd.DataFrame(columns), figures.drop(columns=unused)], axis=1)


def _setting_column(values: list[object]) -> pd.Series:
    """None is a value, as in `slots=None`, and NaN marks the rows of another grid. 8 stays 8."""
    cells = [tuple(value) if isinstance(value, list) else value for value in values]
    return pd.Series(cells, dtype=object if len(set(map(type, cells))) > 1 else None)


def _figures(result: Result) -> dict[str, object]:
    return {
        **interval_columns("score", result.accuracy.score),
        "float_score": result.accuracy.reference.value,
        **interval_columns("loss", result.accuracy.loss),
        **{field.name: getattr(result.cost, field.name, None) for field in fields(Cost)},
        "formats": "; ".join(f"{name}={format.spec}" for name, format in result.formats.items()),
        "refused": result.refused,
    }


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


def pareto_front(table: pd.DataFrame, higher_is_better: bool) -> pd.DataFrame:
    """The rows that no other beats on both RAM and score, by rising RAM."""
    built = table[table["refused"] == ""]
    error = -built["score"] if higher_is_better else built["score"]
    ordered = built.assign(error=error).sort_values(["ram_bits", "error"], kind="stable")
    best_so_far = ordered["error"].cummin().shift(fill_value=float("inf"))
    return ordered[ordered["error"] < best_so_far].drop(columns="error")
