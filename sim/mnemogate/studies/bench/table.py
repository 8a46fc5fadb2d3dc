"""Measurements as a Markdown table, which also reads well in a terminal."""

from collections.abc import Sequence

from .timing import Measurement

_HEADINGS = ("Job", "Interface", "Ours", "Baseline", "Its figure", "Ratio", "Target", "Peak MB")


def markdown(measurements: Sequence[Measurement]) -> str:
    rows = [_HEADINGS, *map(_cells, measurements)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, tuple("-" * width for width in widths))
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths, strict=True)) + " |" for row in rows)


def _cells(each: Measurement) -> tuple[str, ...]:
    return (
        each.job,
        each.interface,
        _figure(each.value, each.unit),
        each.baseline,
        "" if each.baseline_value is None else _figure(each.baseline_value, each.unit),
        ""
        if each.speedup is None
        else f"{each.speedup:,.0f}x"
        if each.speedup >= 100
        else f"{each.speedup:.2f}x",
        "" if each.target is None else f"{each.target:.3g}x, {'met' if each.met else 'MISSED'}",
        "" if each.peak_bytes is None else f"{each.peak_bytes / 1e6:,.1f}",
    )


def _figure(value: float, unit: str) -> str:
    scale, prefix = next(
        (step for step in ((1e9, "G "), (1e6, "M "), (1e3, "k ")) if value >= step[0]), (1, "")
    )
    return f"{value / scale:.3g} {prefix}{unit}"
