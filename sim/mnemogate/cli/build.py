"""`build` and `emulate`."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import options

if TYPE_CHECKING:
    from mnemogate.sim.bitstream import Build

BOARDS = ("icebreaker", "tangnano9k", "ulx3s", "xc7")

baud_option = click.option(
    "--baud", type=int, default=1_000_000, show_default=True, help="The serial port's rate."
)


@click.command()
@options.model_argument
@click.option(
    "--board",
    required=True,
    type=click.Choice(BOARDS, case_sensitive=False),
    help="xc7 gives counts and a Vivado script.",
)
@options.directory_option
@options.name_option
@options.lanes_option
@options.frozen_option
@click.option("--bus", type=click.Choice(options.BUSES), help="Boards have uart; the default for xc7 is axi.")
@click.option(
    "--mhz", type=int, help="The core's clock. Default: the board's usual one, or less if timing needs it."
)
@baud_option
@click.option("--seed", type=int, default=1, show_default=True, help="The placer's seed.")
@options.json_option
@options.config_option
def build(model: Path, board: str, output: Path, as_json: bool, **choices: Any) -> None:
    """Verify a core, and synthesise, place and route it to a bitstream."""
    from mnemogate.model import load
    from mnemogate.sim import bitstream

    result = bitstream.build(load(model), board, output, progress=options.progress, **choices)
    options.emit(dataclasses.asdict(result), as_json, _describe(result, output))


def _describe(result: Build, output: Path) -> str:
    from mnemogate.hw.boards.catalog import RESOURCE_NAMES

    core = {
        "board": result.board,
        "bus": result.bus,
        "lanes": result.lanes,
        "verification": result.verification,
    }
    used = {
        label: f"{getattr(result.resources, name):,} of {getattr(result.capacity, name):,}"
        for name, label in RESOURCE_NAMES.items()
    }
    cycles = {"learn": result.cycles_per_learn, "recall": result.cycles_per_recall}
    sections: dict[str, dict[str, Any]] = {
        f"Wrote {output}": core | ({"note": result.note} if result.note else {}),
        "Resources": used,
        "Cycles (simulated, at the core's streams)": {
            verb: f"{count:g}" for verb, count in cycles.items() if count
        },
    }
    if result.bitstream is None:
        return options.aligned(sections)
    sections["Timing (routed)"] = {
        "Fmax": f"{result.fmax_mhz:.1f} MHz",
        "clock": f"{result.clock_mhz} MHz",
        "baud": f"{result.baud:,}",
    }
    return f"{options.aligned(sections)}\n\nProgram the board with\n  {result.program}"


@click.command()
@options.model_argument
@options.lanes_option
@options.frozen_option
def emulate(model: Path, **core: Any) -> None:
    """Run a simulated board, and print the name of its serial port."""
    import threading
    from contextlib import suppress

    from mnemogate.model import load
    from mnemogate.sim import emulator

    with emulator.emulate(load(model), **core) as port, suppress(KeyboardInterrupt):
        click.echo(port)
        options.progress("The simulated board is running; Ctrl-C stops it")
        threading.Event().wait()
