"""`demo` and `run`: the main job."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import options
from .kinds import per_kind

if TYPE_CHECKING:
    from pandas import DataFrame

    from mnemogate.model.memory import AnyMemory


@click.command()
@click.option(
    "-o", "--output", default="demo", show_default=True, type=click.Path(file_okay=False, path_type=Path)
)
@options.simulator_option
@options.json_option
def demo(output: Path, simulator: str | None, as_json: bool) -> None:
    """A calibration, a classifier and a restoring memory, to verified Verilog."""
    from mnemogate.studies.demo import run_demo

    jobs = run_demo(output, simulator=simulator, progress=options.progress)
    text = options.aligned({name: job.facts() for name, job in jobs.items()})
    options.emit(
        {name: job.figures() for name, job in jobs.items()},
        as_json,
        f"{text}\n\nOpen {output / 'report.html'}",
    )
    for job in jobs.values():
        job.verification.check()


@per_kind
@options.table_options
@options.directory_option
@options.limit_options
@options.test_option
@options.name_option
@options.lanes_option
@options.frozen_option
@click.option(
    "--bus", type=click.Choice(options.BUSES), help="The core's ports. Default: stream, or the board's."
)
@options.simulator_option
@options.json_option
def run(memory: AnyMemory, data: DataFrame, output: Path, as_json: bool, **settings: Any) -> None:
    """Fit, export, verify and report. With --board, go on to a bitstream."""
    from mnemogate.studies.job import run_job

    job = run_job(memory, data, output, progress=options.progress, **settings)
    options.emit(job.figures(), as_json, job.summary(f"Wrote {output}"))
    job.verification.check()
    if job.shortfall:
        raise click.ClickException(f"{job.shortfall}; {output} holds that core")
