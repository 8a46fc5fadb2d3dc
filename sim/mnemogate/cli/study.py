"""`study`: word lengths and sizes against accuracy and cost."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mnemogate.model.errors import InputError

from . import options
from .kinds import parse_value, per_kind

if TYPE_CHECKING:
    from pandas import DataFrame

    from mnemogate.model.memory import AnyMemory


def _share(text: str) -> float:
    return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)


def _axis(text: str) -> tuple[str, Any]:
    name, equals, values = (part.strip() for part in text.partition("="))
    if not equals or not values:
        raise InputError(f"--sweep takes NAME=VALUES, such as weight.width=4..12, not {text!r}")
    if span := re.fullmatch(r"([0-9]{1,9})\.\.([0-9]{1,9})(?::([1-9][0-9]{0,8}))?", values):
        return name, range(int(span[1]), int(span[2]) + 1, int(span[3] or 1))
    listed = parse_value(f"[{values.removeprefix('[').removesuffix(']')}]")
    return name, listed if isinstance(listed, list) else [
        parse_value(each.strip(" '[]")) for each in values.split(",")
    ]


@per_kind
@options.table_options
@options.directory_option
@click.option(
    "--budget",
    type=_share,
    default="1%",
    metavar="SHARE",
    show_default=True,
    help="How much worse than float a core may score: 1% or 0.01.",
)
@click.option("--slack", default=0.0, help="Added to the budget, in the score's own units.")
@click.option(
    "--sweep",
    multiple=True,
    metavar="NAME=VALUES",
    help="An axis of the sweep, such as weight.width=4..12 or weight.rounding=half_up,stochastic. "
    "Repeat it for a grid. [default: each quantity's width]",
)
@click.option("--frozen", is_flag=True, help="Study only the recall-only core.")
@options.limit_options
@click.option("--folds", type=int, help="Trainings of each point. [default: 4, or 2 on a large table]")
@click.option("--jobs", default=-1, help="Processes. [default: one for each core]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@options.json_option
def study(
    memory: AnyMemory,
    data: DataFrame,
    output: Path,
    budget: float,
    slack: float,
    max_error: float | None,
    error: str,
    sweep: tuple[str, ...],
    frozen: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Find the cheapest sizes and number formats that are accurate enough. Run it again to resume."""
    from mnemogate.model.output import OutputDirectory
    from mnemogate.studies.wordlength.findings import FILES
    from mnemogate.studies.wordlength.study import Study

    grid = dict(map(_axis, sweep))
    if len(grid) < len(sweep):
        raise InputError("--sweep names an axis twice; give all its values at once")
    OutputDirectory(output).check(FILES)
    options.progress(f"Learning {len(data):,} rows")
    started = Study(memory, data, seed=memory.get_params()["random_state"], **settings)
    findings = started.run(
        budget, sweep=grid or None, frozen=frozen, slack=slack, max_error=max_error, error=error
    )
    findings.save(output)
    points = {"points_computed": started.workers.computed, "points_resumed": started.workers.resumed}
    files = {f"{choice.core} core": output / name for name, choice in findings.models.items()}
    written = options.aligned({f"Wrote {output}": files | {"report": output / "report.html"}})
    options.emit(findings.figures() | points, as_json, f"{findings}\n\n{written}")
    if not findings.main.met:
        raise click.ClickException(f"{findings.main.shortfall}; {output / 'report.html'} shows the front")
