"""Which files an export holds."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from mnemogate.hw.buses.catalog import BUSES, bus_verilog, core_name, host_verilog, ports
from mnemogate.hw.checks import Check, coverage, plan_checks
from mnemogate.hw.contents import join_contents, split_contents
from mnemogate.hw.design import AnyDesign, design_for
from mnemogate.hw.messages import Beats
from mnemogate.hw.vectors import Vectors
from mnemogate.model import modelfile
from mnemogate.model.errors import InputError, check_choice
from mnemogate.model.memory import AnyMemory
from mnemogate.model.output import OutputDirectory
from mnemogate.model.storage import PathLike

from .names import DEFAULT_NAME, check_name
from .rendering import render

_BENCH_CLOCKS = 40_000  # keeps the bench of a slow core or bus to seconds on Icarus
_OPTIONS, _STIMULUS, _EXPECTED = "core.json", "tb/stimulus.mem", "tb/expected.mem"
_FORMAT = 2  # of the folder. Cores of format 1 have no `stamp`, and another fingerprint.


class _Options(msgspec.Struct):
    name: str
    lanes: int
    frozen: bool
    bus: str
    format: int = 1
    raw: bool = True


@dataclass(frozen=True)
class Export:
    """An export as it is on disk now. `verilog` has the RAMs' contents in it again."""

    design: AnyDesign
    name: str
    bus: str
    verilog: str
    checks: list[Check]


def export(memory: AnyMemory, directory: PathLike, *, name: str = DEFAULT_NAME, **core_options: Any) -> Path:
    """Write the package. `core_options` are those of `export_files`."""
    output = OutputDirectory(directory)
    output.write(export_files(memory, name=name, **core_options))
    return output.path


def export_files(
    memory: AnyMemory,
    *,
    name: str = DEFAULT_NAME,
    lanes: int | None = None,
    frozen: bool = False,
    bus: str = "stream",
    raw: bool = True,
    accuracy: Mapping[str, str] | None = None,
) -> dict[str, bytes | str]:
    """Each file's content by its path, the same byte for byte for the same memory and options.

    `accuracy` holds measured figures in words, for the datasheet. `raw=False` leaves out the input stage.
    """
    memory = memory.freeze() if frozen else memory  # so that its model.npz gives this core again
    design = design_for(memory, lanes=lanes, raw=raw)
    files = core_files(design, bus, name)
    options = msgspec.json.encode(_Options(name, int(design.lanes), design.frozen, bus, _FORMAT, raw))
    return {
        **files,
        "datasheet.md": render("datasheet.md", design, bus, name, memory=memory, accuracy=accuracy),
        "model.npz": modelfile.to_bytes(memory),
        _OPTIONS: msgspec.json.format(options, indent=1) + b"\n",
    }


def core_files(design: AnyDesign, bus: str, name: str) -> dict[str, str]:
    """The files that need only the design."""
    check_name(name)
    if name in ports(design, bus):
        raise InputError(f"the name {name!r} is that of a port; choose another")
    checks = plan_checks(design, bus, _BENCH_CLOCKS)
    host, hosted_top = host_verilog(design, bus, name)
    logic, contents = split_contents(bus_verilog(design, bus, name), name)
    bench = {
        "vectors": Vectors.join([check.vectors for check in checks]),
        "direct": checks[0].vectors if len(checks) > 1 else None,
        "coverage": coverage(design, checks),
        "core_module": core_name(name, bus),
        "device": hosted_top,
    }
    return {
        f"rtl/{name}.v": render("logic.v", design, bus, name, logic=logic),
        **{f"rtl/{file}": words for file, words in contents.items()},
        f"tb/{name}_tb.v": render("bench.v", design, bus, name, **bench) + host,
        _STIMULUS: "\n".join(_hex_lines(check.vectors.requests) for check in checks),
        _EXPECTED: "\n".join(_hex_lines(check.vectors.responses) for check in checks),
        # A bare core takes no messages, so it has no driver.
        **{
            f"driver/{name}.{kind}": render(f"driver.{kind}", design, bus, name)
            for kind in "hc"
            if bus != "ports"
        },
        f"{name}.core": render("fusesoc.core", design, bus, name, contents=contents),
        "instance.vh": render("instance.vh", design, bus, name),
    }


def read_export(directory: PathLike) -> Export:
    folder = Path(directory)
    if not (folder / _OPTIONS).is_file():
        raise InputError(f"{folder} is not an export: it has no {_OPTIONS}")
    try:
        options = msgspec.json.decode((folder / _OPTIONS).read_bytes(), type=_Options)
    except msgspec.MsgspecError as error:
        raise InputError(f"{folder / _OPTIONS} is damaged: {error}") from error
    if options.format != _FORMAT:
        raise InputError(
            f"{folder} was written by another version of mnemogate, whose cores differ from this one's. Its "
            f"bench in tb/ still checks it. To get today's core, export {folder / 'model.npz'} again"
        )
    check_name(options.name)
    design = design_for(
        modelfile.load(folder / "model.npz"), lanes=options.lanes, frozen=options.frozen, raw=options.raw
    )
    *direct, last = map(
        Vectors,
        _read_hex(folder / _STIMULUS, design.protocol.requests.beat_bits),
        _read_hex(folder / _EXPECTED, design.protocol.responses.beat_bits),
        strict=True,
    )
    checks = [*(Check("stream", vectors) for vectors in direct), Check(options.bus, last)]
    logic = (folder / "rtl" / f"{options.name}.v").read_text(errors="replace")
    verilog = join_contents(logic, folder / "rtl")
    return Export(design, options.name, check_choice("bus", options.bus, BUSES), verilog, checks)


def _hex_lines(beats: Beats) -> str:
    """A beat a line: one digit for `last`, then the data."""
    return "".join(f"{beat:0{beats.bits // 4 + 1}x}\n" for beat in beats.integers())


def _read_hex(path: Path, beat_bits: int) -> list[Beats]:
    """The beats of each check. An empty line separates two checks."""
    text = path.read_text(errors="replace").strip()
    for number, line in enumerate(text.splitlines(), 1):
        if line and not re.fullmatch(f"[01][0-9a-fA-F]{{{beat_bits // 4}}}", line):
            raise InputError(f"{path}, line {number}: expected 0 or 1, then {beat_bits // 4} hex digits")
    parts = [part.split() for part in text.split("\n\n")]
    if not all(lines and lines[-1][0] == "1" for lines in parts):
        raise InputError(f"{path} does not end with a whole message")
    return [Beats.of_integers([int(line, 16) for line in lines], beat_bits) for lines in parts]
