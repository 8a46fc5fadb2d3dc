"""`verify` and `export`."""

import dataclasses
from functools import partial
from pathlib import Path
from typing import Any

import click

from mnemogate.model.errors import InputError

from . import options


@click.command()
@click.argument("source", metavar="MODEL|DIR", type=click.Path(exists=True, path_type=Path))
@options.simulator_option
@click.option(
    "--requests", type=int, help="Random requests in the mix. Default: 2,000, or fewer where that is slow."
)
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--waves", is_flag=True, help="Save a waveform, under a new name in the working folder.")
@click.option("--gates", is_flag=True, help="Synthesise the core, and simulate that netlist.")
@click.option("--board", help="The device for --gates. Default: icebreaker.")
@options.core_options
@options.json_option
@options.config_option
def verify(
    source: Path,
    waves: bool,
    gates: bool,
    board: str | None,
    lanes: int | None,
    frozen: bool,
    bus: str,
    as_json: bool,
    **run: Any,
) -> None:
    """Compare a core, or an export's Verilog, with the model."""
    from mnemogate.hw import design_for
    from mnemogate.model import load
    from mnemogate.sim import verification
    from mnemogate.sim.gates import verify_gates

    run["waves"] = _unused_name("waves", ".vcd") if waves else None
    if board and not gates:
        raise InputError("--board names the device for --gates; give both, or neither")
    if not source.is_dir():
        check = partial(verify_gates, board=board or "icebreaker") if gates else verification.verify
        result = check(design_for(load(source), lanes=lanes, frozen=frozen), bus=bus, **run)
    elif gates:
        raise InputError("--gates synthesises a model; give it the export's model.npz")
    elif (lanes, frozen, bus) == (None, False, "stream"):
        result = verification.verify_export(source, **run)
    else:
        raise InputError("an export has its core options already; leave out --lanes, --frozen and --bus")
    if waves:
        options.progress(f"Wrote {run['waves']}")
    if as_json or result.passed:
        options.emit(dataclasses.asdict(result) | {"passed": result.passed}, as_json, str(result))
    result.check()


def _unused_name(stem: str, suffix: str) -> Path:
    path, number = Path(stem + suffix), 1
    while path.exists():
        number += 1
        path = Path(f"{stem}-{number}{suffix}")
    return path


@click.command()
@options.model_argument
@options.directory_option
@options.name_option
@options.core_options
@click.option(
    "--raw/--no-raw", default=True, help="Convert whole-number inputs in the core, or save that logic."
)
@options.json_option
@options.config_option
def export(model: Path, output: Path, name: str, as_json: bool, **core: object) -> None:
    """Write Verilog, its bench, a datasheet and a C driver."""
    from mnemogate.hw import export as package
    from mnemogate.model import load

    package.export(load(model), output, name=name, **core)
    options.emit(
        {"directory": str(output), "top": name},
        as_json,
        f"Wrote {output}; start at {output / 'datasheet.md'}",
    )
