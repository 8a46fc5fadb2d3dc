"""`plasticity`."""

import dataclasses
import zipfile
from pathlib import Path

import click

from . import options


@click.command()
@click.argument("file", type=options.EXISTING_FILE)
@options.json_option
def plasticity(file: Path, as_json: bool) -> None:
    """Degrees of freedom and wirings of a network.

    FILE is a TOML file of layers or modules, or a CMAC or BCPNN model file.
    """
    from mnemogate.model import load
    from mnemogate.model.plasticity import analyse, analyse_memory, read_network

    is_model = file.suffix.lower() == ".npz" or zipfile.is_zipfile(file)
    result = analyse_memory(load(file)) if is_model else analyse(read_network(file))
    options.emit(dataclasses.asdict(result), as_json, options.aligned({str(file): result.describe()}))
