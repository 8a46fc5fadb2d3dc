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
    from mnemogate.model.memory import Memory
    from mnemogate.studies.wordlength.findings import Findings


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
@options.data_argument
@options.target_option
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
@click.option("--board", help="Count block RAM on this board, and ask for a core that fits.")
@click.option("--folds", type=int, help="Trainings of each point. [default: 4, or 2 on a large table]")
@click.option("--jobs", default=-1, help="Processes. [default: one for each core]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@options.json_option
def study(
    memory: Memory,
    data: Path,
    output: Path,
    budget: float,
    slack: float,
    sweep: tuple[str, ...],
    frozen: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Find the cheapest number formats that are accurate enough. Run it again to resume."""
    from mnemogate.model.output import OutputDirectory
    from mnemogate.studies.wordlength.findings import FILES
    from mnemogate.studies.wordlength.study import Study

    grid = dict(map(_axis, sweep))
    if len(grid) < len(sweep):
        raise InputError("--sweep names an axis twice; give all its values at once")
    OutputDirectory(output).check(FILES)
    options.progress(f"Fitting {data}")
    started = Study(memory, data, seed=memory.get_params()["random_state"], **settings)
    findings = started.run(budget, sweep=grid or None, frozen=frozen, slack=slack)
    findings.save(output)
    points = {"points_computed": started.workers.computed, "points_resumed": started.workers.resumed}
    options.emit(findings.figures() | points, as_json, _summary(findings, output))
    if not findings.main.met:
        raise click.ClickException(f"{findings.main.shortfall}; {output / 'report.html'} shows the front")


def _summary(findings: Findings, output: Path) -> str:
    from mnemogate.studies.wordlength.choice import loss_text

    files = {choice.core: output / name for name, choice in findings.models.items()}
    sections = {}
    for core, choice in findings.choices.items():
        accuracy = choice.confirmed.accuracy
        title = f"{core.capitalize()} core: {choice.shortfall or f'within {choice.budget} of float'}"
        sections[title] = {
            **{name: str(format) for name, format in choice.formats.items()},
            findings.metric: f"{accuracy.score.value:.4g}, unseen; float {accuracy.reference.value:.4g}",
            "loss": loss_text(accuracy),
            "RAM": f"{choice.cost.ram_bits:,} bits, {choice.ram_share:.0%} of the starting formats'",
        }
        if core in files:
            sections[title]["model"] = str(files[core])
    return f"{options.aligned(sections)}\n\nOpen {output / 'report.html'}"
