"""Which files an export holds."""

import json
import re
from pathlib import Path
from typing import Any

import jinja2

from mnemogate.model import modelfile
from mnemogate.model.errors import InputError
from mnemogate.model.memory import Memory
from mnemogate.model.output import OutputDirectory
from mnemogate.model.storage import PathLike

from ..design import design_for
from ..messages import Beats
from ..protocol import Outcome, placed
from ..shell import SHELL_LATENCY
from ..vectors import make_vectors
from ..verilog import core_verilog

DEFAULT_NAME = "mnemogate_core"
BENCH_REQUESTS = 1_000


def export(memory: Memory, directory: PathLike, *, name: str = DEFAULT_NAME, **core_options: Any) -> Path:
    """Write the package. `core_options` are those of `design_for`."""
    output = OutputDirectory(directory)
    output.write(export_files(memory, name=name, **core_options), replacing=["rtl/*", "tb/*"])
    return output.path


def export_files(
    memory: Memory, *, name: str = DEFAULT_NAME, lanes: int | None = None, frozen: bool = False
) -> dict[str, bytes | str]:
    """Each file's content by its path, the same byte for byte for the same memory and options."""
    check_name(name)
    design = design_for(memory, lanes=lanes, frozen=frozen)
    vectors = make_vectors(design, BENCH_REQUESTS)
    context = {"name": name, "memory": memory, "design": design, "vectors": vectors}
    return {
        f"rtl/{name}.v": core_verilog(design, name),
        f"tb/{name}_tb.v": _render("bench.v", context),
        "tb/stimulus.mem": _hex_lines(vectors.requests),
        "tb/expected.mem": _hex_lines(vectors.responses),
        "datasheet.md": _render("datasheet.md", context),
        "model.npz": modelfile.to_bytes(memory),
        "core.json": json.dumps({"name": name, "lanes": design.lanes, "frozen": frozen}, indent=1) + "\n",
    }


def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9]){0,60}", name):
        raise InputError(
            f"the name {name!r} must be a letter, then up to 60 letters, digits and single underscores"
        )


def _hex_lines(beats: Beats) -> str:
    """A beat a line: one digit for `last`, then the data."""
    digits = beats.bits // 4
    data = beats.data[:, ::-1].astype(">u4").tobytes().hex()
    return "".join(
        f"{last:d}{data[row * digits : (row + 1) * digits]}\n" for row, last in enumerate(beats.last.tolist())
    )


def _markdown_text(text: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#])", r"\\\1", " ".join(str(text).split()))


def _render(template: str, context: dict[str, Any]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["text"] = _markdown_text
    environment.globals |= {"placed": placed, "outcomes": list(Outcome), "shell_latency": SHELL_LATENCY}
    return environment.get_template(f"{template}.j2").render(context)
