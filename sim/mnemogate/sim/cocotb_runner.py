"""Running a cocotb test module on Verilog, under Icarus or Verilator."""

import dataclasses
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import find_libpython
import numpy as np
from cocotb_tools import config
from cocotb_tools.check_results import get_results

from mnemogate.hw.messages import Beats
from mnemogate.model.errors import ToolError

from . import tools, verilator
from .driver import Exchange, Pace, Ports

_WAVES = "dump.vcd"


def run_bench(
    verilog: str,
    top: str,
    simulator: str,
    requests: Beats,
    ports: Ports,
    pace: Pace,
    waves: Path | None = None,
) -> Exchange:
    """Send the requests through a core's stream ports with the bench in cocotb_bench.py."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        job: dict[str, Any] = {
            "ports": dataclasses.astuple(ports),
            "pattern": pace.pattern,
            "linger": pace.linger,
        }
        np.savez(directory / "job.npz", data=requests.data, last=requests.last, allow_pickle=False, **job)
        run_cocotb(verilog, top, simulator, f"{__package__}.cocotb_bench", directory, waves=waves)
        with np.load(directory / "result.npz") as result:
            return Exchange(
                Beats(result["data"], result["last"]), int(result["cycles"]), str(result["fault"]) or None
            )


def run_cocotb(
    verilog: str,
    top: str,
    simulator: str,
    module: str,
    directory: Path,
    *,
    waves: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> None:
    """Run the tests of `module` in `directory`. Raises unless at least one ran and all passed."""
    prepare = {"icarus": _icarus, "verilator": _verilator}[simulator]
    command = prepare(verilog, top, directory, waves is not None)
    log = tools.run(command, directory, _environment(top, module, simulator) | dict(environment or {}))
    if waves is not None and (directory / _WAVES).exists():
        shutil.move(directory / _WAVES, waves)
    # The simulator exits with success whatever became of the tests.
    results = directory / "results.xml"
    ran, failed = get_results(results) if results.exists() else (0, 0)
    if failed or not ran:
        raise ToolError(f"the cocotb bench failed under {simulator}:\n" + "\n".join(log.splitlines()[-40:]))


def _environment(top: str, module: str, simulator: str) -> dict[str, str]:
    libpython = find_libpython.find_libpython()
    if libpython is None:
        raise ToolError(
            "cocotb needs a Python with a shared libpython; install one, or use `--simulator native`"
        )
    return os.environ | {
        "GPI_USERS": f"{libpython};{config.pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
        "COCOTB_TOPLEVEL": top,
        "COCOTB_TEST_MODULES": module,
        "COCOTB_RESULTS_FILE": "results.xml",
        "COCOTB_REWRITE_ASSERTION_FILES": "",  # or cocotb would parse all of NumPy again
        "COCOTB_TRUST_INERTIAL_WRITES": str(int(simulator == "verilator")),
        "TOPLEVEL_LANG": "verilog",
    }


def _icarus(verilog: str, top: str, directory: Path, waves: bool) -> list[str | Path]:
    tools.require("iverilog")
    dump = f'initial begin $dumpfile("{_WAVES}"); $dumpvars(0, {top}); end' if waves else ""
    (directory / "design.v").write_text(
        f"`timescale 1ns/1ps\n{verilog}\nmodule mnemogate_waves; {dump} endmodule\n"
    )
    tools.run(
        ["iverilog", "-g2005", "-s", top, "-s", "mnemogate_waves", "-o", "design.vvp", "design.v"], directory
    )
    return ["vvp", "-m", config.lib_entry("vpi", "icarus"), "design.vvp"]


def _verilator(verilog: str, top: str, directory: Path, waves: bool) -> list[str | Path]:
    # Only the top's ports are open to cocotb, so that Verilator may optimise all the rest.
    public = f'`verilator_config\npublic_flat_rw -module "{top}" -var "*"\n`verilog\n'
    trace = ["--trace"] if waves else []
    program = verilator.build(
        public + verilator.hoist_memory_contents(verilog, directory),
        top,
        config.share_dir / "lib" / "verilator" / "verilator.cpp",
        options=["--vpi", *trace],
        link=[f"-Wl,-rpath,{config.libs_dir}", f"-L{config.libs_dir}", "-lcocotbvpi_verilator"],
    )
    return [program, *trace, "+contents=."]
