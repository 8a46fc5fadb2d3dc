"""nextpnr: one run, and what its report says."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mnemogate.model.errors import ToolError

from . import yowasp
from .catalog import Board
from .fit import DoesNotFitError
from .synthesis import NETLIST

LOG, REPORT = "routing.log", "routing.json"
LARGE_DESIGN_LUTS = 10_000


@dataclass(frozen=True)
class Routing:
    seed: int
    fmax_mhz: float
    logic_cells: int
    critical_path: str


def run_nextpnr(board: Board, mhz: int, seed: int, luts: int, directory: Path) -> Routing:
    pins = board.pins()
    options = f"--json {NETLIST} --freq {mhz} --seed {seed} --timing-allow-fail --report {REPORT} -q -l {LOG}"
    if luts > LARGE_DESIGN_LUTS:
        options += f" {pins.large_design_options}"
    try:
        yowasp.run(f"{pins.router} {pins.router_output} routed {options}", directory)
    except ToolError as error:
        _check_utilisation(board, directory / LOG)
        if "Unable to find legal placement" in str(error):
            raise DoesNotFitError(f"this core fills the {board.title} too tightly to be placed") from None
        raise
    report = json.loads((directory / REPORT).read_text())
    clock, timing = min(report["fmax"].items(), key=lambda item: item[1]["achieved"])
    if abs(timing["constraint"] - mhz) > mhz / 200:
        raise ToolError(f"the PLL gives {timing['constraint']:.2f} MHz, not {mhz}")
    path = next(
        each["path"] for each in report["critical_paths"] if clock in each["from"] and clock in each["to"]
    )
    return Routing(seed, timing["achieved"], report["utilization"][pins.logic_cell]["used"], _describe(path))


def count_packed_cells(board: Board, directory: Path) -> int:
    """The logic cells before nextpnr places them. Only Gowin's router changes their number."""
    pins = board.pins()
    # It cannot write a report of cells that have no place, so the count comes from its log.
    yowasp.run(f"{pins.router} --json {NETLIST} --pack-only -q -l {LOG}", directory)
    return _utilisation(directory / LOG)[pins.logic_cell][0]


def _utilisation(log: Path) -> dict[str, tuple[int, int]]:
    """How many cells of each type are used, and how many the device has."""
    text = log.read_text(errors="replace") if log.exists() else ""
    rows = re.findall(r"(\w+): +(\d+)/ *(\d+) +\d+%", text)
    return {cell: (int(used), int(available)) for cell, used, available in rows}


def _check_utilisation(board: Board, log: Path) -> None:
    for cell, (used, available) in _utilisation(log).items():
        if used > available:
            raise DoesNotFitError.of(board, f"{cell} cells", used, available)


def _describe(path: list[dict[str, Any]]) -> str:
    """Nanoseconds so far at each net that has a name, then the register at the end."""
    lines: list[str] = []
    elapsed = wiring = 0.0
    for step in path:
        elapsed += step["delay"]
        if step["type"] == "routing":
            wiring += step["delay"]
            if "$" not in step["net"] or not lines:
                lines.append(f"{elapsed:6.2f}  {step['net']}")
    cells = sum(step["type"] == "logic" for step in path)
    lines.append(
        f"{elapsed:6.2f}  {path[-1]['to']['cell']} ({cells} logic cells; {wiring:.2f} ns of routing)"
    )
    return "\n".join(lines)
