"""The command line. A command parses, then imports and calls the library, then prints."""

import os
import sys
import warnings
from pkgutil import resolve_name
from typing import Any

import click

from mnemogate.model.errors import MnemogateError

#: Each command's module, in the order of the help text.
COMMANDS = {
    "demo": "jobs",
    "run": "jobs",
    "fit": "models",
    "new": "models",
    "predict": "models",
    "info": "models",
    "verify": "cores",
    "export": "cores",
    "build": "build",
    "emulate": "build",
    "study": "study",
    "prune": "bcpnn",
    "patterns": "bcpnn",
    "capacity": "bcpnn",
    "reproduce": "results",
    "plasticity": "plasticity",
    "bench": "results",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(f"{__name__}.{COMMANDS[cmd_name]}:{cmd_name}") if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
                return super().invoke(ctx)
        except MnemogateError as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
            sys.exit(1)
        except OSError as error:
            raise click.ClickException(
                f"{error.filename}: {error.strerror}" if error.filename else str(error)
            ) from error


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="mnemogate")
def main() -> None:
    """From a table of data to a verified associative memory for an FPGA."""
