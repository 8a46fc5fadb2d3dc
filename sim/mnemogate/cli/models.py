"""`fit`, `new`, `predict` and `info`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import options
from .build import baud_option
from .kinds import per_kind

if TYPE_CHECKING:
    from pandas import DataFrame

    from mnemogate.model.memory import AnyMemory

model_output = click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The model file to write.",
)


@per_kind
@options.table_options
@model_output
@options.limit_options
@options.frozen_option
@options.test_option
@options.json_option
def fit(memory: AnyMemory, data: DataFrame, output: Path, as_json: bool, **settings: Any) -> None:
    """Learn a table and write a model file."""
    from mnemogate.model.modelfile import check_replaceable
    from mnemogate.studies.fitting import fit_memory

    check_replaceable(output)
    result = fit_memory(memory, data, progress=options.progress, **settings)
    result.memory.save(output)
    options.emit({"model": str(output)} | result.figures(), as_json, result.summary(f"Wrote {output}"))
    if result.shortfall:
        raise click.ClickException(f"{result.shortfall}; {output} holds that core")


@per_kind
@model_output
@options.json_option
def new(memory: AnyMemory, output: Path, as_json: bool) -> None:
    """Write an empty memory, to learn on the chip."""
    save_model(memory.started(), output, as_json)


def save_model(memory: AnyMemory, output: Path, as_json: bool) -> None:
    memory.save(output)
    description = memory.describe()
    options.emit(
        {"model": str(output), "memory": description},
        as_json,
        options.aligned({f"Wrote {output}": description}),
    )


@click.command()
@options.model_argument
@options.data_argument
@options.header_row_option
@click.option("--on", default="model", show_default=True, metavar="model|rtl|PORT", help="What answers.")
@options.lanes_option
@options.frozen_option
@baud_option
@click.option(
    "--load", "loads", is_flag=True, help="On a PORT: first write the model over what the board holds."
)
@options.json_option
@options.config_option
def predict(
    model: Path,
    data: Path,
    header_row: int | None,
    on: str,
    lanes: int | None,
    frozen: bool,
    baud: int,
    loads: bool,
    as_json: bool,
) -> None:
    """Answer a table's rows, as CSV on standard output."""
    from mnemogate import sim
    from mnemogate.model import load
    from mnemogate.model.tables import read_table, to_csv

    memory = load(model)
    signals = memory.signals()
    table = read_table(data, header_row=header_row, types=signals[0].types if signals else None)
    if on == "model":
        answers = memory.predict_table(table)
    else:
        opened = (
            sim.simulate(memory, lanes=lanes, frozen=frozen)
            if on == "rtl"
            else sim.connect(memory, on, frozen=frozen, baud=baud, load=loads)
        )
        if on != "rtl" and not loads:
            options.progress("Answering from what the board holds; --load would write this model over it")
        with opened as chip:
            answers = chip.predict_table(table)
    if as_json:
        options.emit({str(name): column.tolist() for name, column in answers.items()}, True, "")
    else:
        click.echo(to_csv(answers).encode(), nl=False)


@click.command()
@options.model_argument
@click.option("--board", help="Also estimate whether the core fits this board.")
@options.core_options
@options.json_option
@options.config_option
def info(model: Path, board: str | None, as_json: bool, **core: Any) -> None:
    """Formats, RAM and cycles, without synthesis."""
    from mnemogate.model import load
    from mnemogate.studies.summary import summarise

    summary = summarise(load(model), board=board, **core)
    options.emit(summary.figures, as_json, options.aligned(summary.sections))
