"""Options that several commands share."""

import json
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from mnemogate.studies.text import aligned as aligned

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
TABLE_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
BUSES = ("stream", "axi", "wishbone", "uart", "ports")
SIMULATORS = ("verilator", "icarus", "native", "amaranth")


def _read_config(ctx: click.Context, param: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    try:
        entries = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise click.BadParameter(f"{path} is not valid TOML: {error}") from error
    options = {
        flag.removeprefix("--"): option
        for option in ctx.command.params
        for flag in option.opts
        if flag.startswith("--")
    }
    defaults = {}
    for key, value in entries.items():
        option = options.get(key.replace("_", "-"))
        if option is None or option is param:
            raise click.BadParameter(f"{path} sets {key!r}, which is not an option of this command")
        if option.multiple and not isinstance(value, list):
            value = [f"{name}={item}" for name, item in value.items()] if isinstance(value, dict) else [value]
        # As text, a typed option refuses 2.5 where it wants an integer; as a number, it would cut it short.
        defaults[option.name] = str(value) if isinstance(value, int | float) else value
    ctx.default_map = defaults


config_option = click.option(
    "--config",
    type=EXISTING_FILE,
    is_eager=True,
    expose_value=False,
    callback=_read_config,
    help="A TOML file of options. The command line overrides it.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
data_argument = click.argument("data", type=TABLE_FILE)
header_row_option = click.option(
    "--header-row",
    type=click.IntRange(min=0),
    help="The row with the column names, from 1, or 0 for none. Default: find it.",
)
model_argument = click.argument("model", type=EXISTING_FILE)
directory_option = click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write.",
)
name_option = click.option(
    "--name", default="mnemogate_core", show_default=True, help="The top module's name."
)
simulator_option = click.option(
    "--simulator", type=click.Choice(SIMULATORS), help="Default: the best one installed."
)
seed_option = click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
test_option = click.option("--test", type=TABLE_FILE, help="A table to score on, in place of held-out rows.")
frozen_option = click.option("--frozen", is_flag=True, help="A recall-only core, with no update logic.")
lanes_option = click.option(
    "--lanes", type=click.IntRange(min=1), help="Parallel lanes: more speed for more logic."
)
bus_option = click.option(
    "--bus", type=click.Choice(BUSES), default="stream", show_default=True, help="The core's ports."
)


def core_options[Function: Callable[..., Any]](function: Function) -> Function:
    """`--lanes`, `--frozen` and `--bus`, so that what is verified is what is built."""
    return lanes_option(frozen_option(bus_option(function)))


def table_options[Function: Callable[..., Any]](function: Function) -> Function:
    """DATA and the choice of its columns. `per_kind` turns them into one table."""
    repeated = {
        ("--drop",): "A column to leave out.",
        ("--input", "input_columns"): "A column to learn from, in place of all the others.",
        ("--target", "targets"): "A column to predict.",
    }
    function = header_row_option(function)
    for names, help in repeated.items():
        function = click.option(*names, multiple=True, metavar="COLUMN", help=f"{help} Repeatable.")(function)
    return data_argument(function)


def limit_options[Function: Callable[..., Any]](function: Function) -> Function:
    """What the search over sizes and formats must meet."""
    board = click.option("--board", help="Choose sizes and formats that fit this board.")
    max_error = click.option(
        "--max-error",
        type=float,
        help="Choose the cheapest memory with at most this error: in the target's units, or a share of "
        "wrong answers.",
    )
    error = click.option(
        "--error",
        type=click.Choice(["largest", "rms"], case_sensitive=False),
        default="largest",
        show_default=True,
        help="Which error of a number --max-error limits.",
    )
    return board(max_error(error(function)))


def progress(message: str) -> None:
    click.echo(message, err=True)


def emit(result: dict[str, Any], as_json: bool, text: str) -> None:
    """Print a command's result on standard output."""
    from mnemogate.model.modelfile import plain

    # JSON has no NaN or infinity.
    click.echo(
        json.dumps(json.loads(json.dumps(plain(result)), parse_constant=lambda _: None)) if as_json else text
    )
