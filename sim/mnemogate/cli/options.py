"""Options that several commands share."""

import json
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Function = TypeVar("Function", bound=Callable[..., Any])

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
BUSES = ("stream", "axi", "wishbone", "uart")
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
data_argument = click.argument("data", type=EXISTING_FILE)
model_argument = click.argument("model", type=EXISTING_FILE)
target_option = click.option(
    "--target", "targets", multiple=True, metavar="COLUMN", help="A column to predict. Repeat it for several."
)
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
frozen_option = click.option("--frozen", is_flag=True, help="A recall-only core, with no update logic.")
lanes_option = click.option(
    "--lanes", type=click.IntRange(min=1), help="Parallel lanes: more speed for more logic."
)
bus_option = click.option(
    "--bus", type=click.Choice(BUSES), default="stream", show_default=True, help="The core's ports."
)


def core_options(function: Function) -> Function:
    """`--lanes`, `--frozen` and `--bus`, so that what is verified is what is built."""
    return lanes_option(frozen_option(bus_option(function)))


def progress(message: str) -> None:
    click.echo(message, err=True)


def emit(result: dict[str, Any], as_json: bool, text: str) -> None:
    """Print a command's result on standard output."""
    from mnemogate.model.modelfile import plain

    # JSON has no NaN or infinity.
    click.echo(
        json.dumps(json.loads(json.dumps(plain(result)), parse_constant=lambda _: None)) if as_json else text
    )


def aligned(sections: dict[str, dict[str, Any]]) -> str:
    """Titled lists of labels and values."""
    width = max(len(label) for facts in sections.values() for label in facts)
    return "\n\n".join(
        "\n".join([title, *(f"  {label:<{width}}  {value}" for label, value in facts.items())])
        for title, facts in sections.items()
        if facts
    )
