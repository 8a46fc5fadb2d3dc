"""`prune`, `patterns` and `capacity`: the commands that only a BCPNN has."""

import sys
from pathlib import Path
from typing import Any

import click

from mnemogate.model.errors import InputError

from . import options
from .kinds import given_parameters, parameter_options, parse_value
from .models import model_output, save_model

_RULES = """\b
Rules, by what goes first:
   1 random                  6 around-median
   2 random-symmetric        7 proportional
   3 random-hypercolumns     8 random-negatives-first
   4 random-balanced         9 strong-negatives-first
   5 weakest                10 weak-negatives-first"""

correlation_option = click.option(
    "--correlation", default=0.0, help="The chance that a hypercolumn copies one hidden pattern."
)


@click.command(epilog=_RULES)
@options.model_argument
@click.option("--density", type=float, required=True, help="The share of the synapses to keep.")
@click.option(
    "--pruning", "--rule", default="weak-negatives-first", show_default=True, help="A name or number."
)
@model_output
@options.json_option
def prune(model: Path, density: float, pruning: str, output: Path, as_json: bool) -> None:
    """Prune a trained BCPNN into a recall-only one.

    To prune while learning a table, give `fit bcpnn` a --density. With --refined too, it holds far more.
    """
    from mnemogate.model import Bcpnn, BcpnnClassifier, load

    memory = load(model)
    if not isinstance(memory, Bcpnn | BcpnnClassifier):
        raise InputError(f"only a BCPNN can be pruned, and {model} holds a {type(memory).__name__}")
    if output.exists() and output.samefile(model):
        raise InputError(f"pruning drops what {model} needs to learn; write it to another file")
    save_model(memory.prune(density, parse_value(pruning)), output, as_json)


@click.command()
@click.argument("count", type=click.IntRange(min=1))
@click.option("--hypercolumns", type=int, default=10, show_default=True)
@click.option("--units", type=int, default=10, show_default=True)
@correlation_option
@click.option(
    "--copies", type=click.IntRange(min=1), help="Take them as prototypes, and print this many of each."
)
@click.option("--damage", default=0.0, help="Change this share of each row to other units.")
@click.option("--unknown", default=0.0, help="Make this share of each row -1.")
@options.seed_option
def patterns(
    count: int,
    hypercolumns: int,
    units: int,
    correlation: float,
    copies: int | None,
    damage: float,
    unknown: float,
    seed: int,
) -> None:
    """Random BCPNN patterns or cues, as CSV on standard output.

    With one seed, --damage and --unknown give cues for the patterns that are printed without them.
    """
    import numpy as np

    from mnemogate.model import bcpnn

    rng = np.random.default_rng(seed)
    rows = bcpnn.correlated_patterns(count, hypercolumns, units, correlation, random_state=rng)
    if copies is None:
        rows = bcpnn.noisy_cues(rows, units, damage, random_state=rng)
    else:
        rows = bcpnn.prototype_patterns(rows, copies, units, damage, random_state=rng)[0]
    header = ",".join(f"h{column}" for column in range(hypercolumns))
    rows = bcpnn.partial_cues(rows, unknown, random_state=rng)
    np.savetxt(sys.stdout, rows, "%d", ",", header=header, comments="")


class _WithNetworkOptions(click.Command):
    """Adds `Bcpnn`'s parameters only when it runs, since listing the commands must not import the model."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        from mnemogate.model import Bcpnn

        taken = {option.name for option in self.params} | {"bins", "clamp", "random_state"}
        self.params += parameter_options(Bcpnn, taken).values()
        return super().parse_args(ctx, args)


@click.command(cls=_WithNetworkOptions)
@click.option("--level", default=0.9, show_default=True, help="The share that must be recalled exactly.")
@click.option("--recalls", default=3000, show_default=True, help="The least number of recalls at each load.")
@click.option("--damage", default=0.2, show_default=True, help="The share of a cue that is wrong.")
@correlation_option
@click.option("--thesis", is_flag=True, help="Start from the thesis's algorithm, without our additions.")
@options.seed_option
@options.json_option
@options.config_option
def capacity(thesis: bool, as_json: bool, **values: Any) -> None:
    """How many random patterns a BCPNN holds. Its size is 10 x 10 unless given."""
    from mnemogate.model import bcpnn

    protocol = {name: values.pop(name) for name in ("level", "recalls", "damage", "correlation", "seed")}
    parameters = given_parameters(values)
    if not isinstance(parameters.setdefault("units", 10), list | tuple):
        parameters.setdefault("hypercolumns", 10)
    found = bcpnn.capacity((bcpnn.Bcpnn.thesis if thesis else bcpnn.Bcpnn)(**parameters), **protocol)
    rates = {f"{count:,} patterns": f"{rate:.1%} recalled" for count, rate in found.rates.items()}
    text = options.aligned({f"Capacity: {found.patterns:,} patterns": rates})
    options.emit({"capacity": found.patterns, "rates": found.rates}, as_json, text)
