"""`demo` and `run`: the main job."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import options
from .kinds import per_kind

if TYPE_CHECKING:
    from mnemogate.model.memory import Memory


@click.command()
@click.option(
    "-o", "--output", default="demo", show_default=True, type=click.Path(file_okay=False, path_type=Path)
)
@options.simulator_option
@options.json_option
def demo(output: Path, simulator: str | None, as_json: bool) -> None:
    """Both main memories on real data, to verified Verilog."""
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
@options.data_argument
@options.target_option
@options.directory_option
@options.name_option
@options.core_options
@options.simulator_option
@options.json_option
def run(memory: Memory, data: Path, output: Path, as_json: bool, **settings: Any) -> None:
    """Fit, export, verify and report: the main job."""
    from mnemogate.studies.job import run_job

    job = run_job(memory, data, output, progress=options.progress, **settings)
    options.emit(job.figures(), as_json, options.aligned({f"Wrote {output}": job.facts()}))
    job.verification.check()
