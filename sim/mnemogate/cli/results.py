"""`reproduce` and `bench`."""

import dataclasses
import importlib
import inspect
from pathlib import Path

import click

from mnemogate.model.errors import InputError
from mnemogate.studies.bench import SUITES
from mnemogate.studies.reproduce import REPRODUCTIONS

from . import options

_NAMES = "\b\n" + "\n".join(f"{name:<12}{summary}" for name, summary in REPRODUCTIONS.items())


@click.command(epilog=_NAMES)
@click.argument("name", metavar="NAME", type=click.Choice(list(REPRODUCTIONS)))
@options.directory_option
@options.seed_option
@click.option("--size", type=int, help="The network's size, where a reproduction has several.")
@options.json_option
def reproduce(name: str, output: Path, seed: int, size: int | None, as_json: bool) -> None:
    """A paper's figures beside its published values."""
    from mnemogate.model.output import OutputDirectory

    make_page = importlib.import_module(f"mnemogate.studies.reproduce.{name}").reproduce
    if size is not None and "size" not in inspect.signature(make_page).parameters:
        raise InputError(f"{name} has no --size")
    directory = OutputDirectory(output)
    directory.check(["report.html"])
    options.progress(f"Reproducing {name}")
    files = make_page(seed=seed, **({} if size is None else {"size": size})).files()
    directory.write(files)
    options.emit(
        {"directory": str(output), "files": sorted(files)}, as_json, f"Open {output / 'report.html'}"
    )


@click.command(epilog=f"Suites: {', '.join(SUITES)}.")
@click.argument("suites", metavar="[SUITE]...", nargs=-1, type=click.Choice(SUITES))
@options.json_option
def bench(suites: tuple[str, ...], as_json: bool) -> None:
    """Time the models, simulators and commands."""
    from mnemogate.studies.bench.table import markdown

    results = {}
    for suite in suites or SUITES:
        options.progress(f"Timing {suite}")
        results[suite] = list(importlib.import_module(f"mnemogate.studies.bench.{suite}").measure())
    figures = {
        suite: [
            dataclasses.asdict(each) | {"speedup": each.speedup, "met": each.met} for each in measurements
        ]
        for suite, measurements in results.items()
    }
    options.emit(
        figures, as_json, "\n\n".join(f"## {suite}\n\n{markdown(each)}" for suite, each in results.items())
    )
