"""`build`: take a core to a bitstream, check the netlist that is in it, and report what it costs."""

import json
import shlex
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from mnemogate.hw.boards import flow
from mnemogate.hw.boards.catalog import BOARDS, RESOURCE_NAMES, Board, Resources, find_board
from mnemogate.hw.boards.clocks import choose_clock, clock_choices, clocks_per_bit
from mnemogate.hw.boards.estimates import estimate
from mnemogate.hw.boards.fit import (
    DoesNotFitError,
    best_fit,
    check_fit,
    fitting_designs,
    with_advice,
)
from mnemogate.hw.boards.routing import LOG
from mnemogate.hw.buses.catalog import BUSES, bus_verilog, ports
from mnemogate.hw.buses.uart.wire import DEFAULT_BAUD
from mnemogate.hw.design import AnyDesign
from mnemogate.hw.export import DEFAULT_NAME, check_name, export_files
from mnemogate.hw.protocol import Verb
from mnemogate.model.errors import InputError, ToolError, check_choice, check_integer
from mnemogate.model.memory import AnyMemory
from mnemogate.model.output import OutputDirectory
from mnemogate.model.storage import PathLike

from .cycles import count_cycles, describe_load
from .gates import verify_built
from .verification import Verification

SUMMARY = "build.json"
_CLOCK_MARGIN = 0.95  # another clock gives another placement, which may be a little slower
_VIVADO_MHZ = 100

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Build:
    """Routed figures and the bitstream are None for a device that the open tools cannot route."""

    board: str
    bus: str
    lanes: int
    checks: tuple[Verification, ...]
    cycles: dict[Verb, float]  #: clocks a request, simulated at the core's own streams
    load: str  #: what the memory held while they were counted
    resources: Resources
    estimated: Resources
    fmax_mhz: float | None = None
    clock_mhz: int | None = None
    baud: int | None = None
    bitstream: str | None = None
    note: str = ""

    @property
    def capacity(self) -> Resources:
        return BOARDS[self.board].capacity

    @property
    def verification(self) -> str:
        return ". ".join(map(str, self.checks))

    @property
    def cycles_per_learn(self) -> float | None:
        """None for a core that cannot learn."""
        return self.cycles.get(Verb.LEARN)

    @property
    def cycles_per_recall(self) -> float:
        return self.cycles[Verb.RECALL]

    @property
    def program(self) -> str | None:
        """The command that programs the board."""
        return self.bitstream and f"{BOARDS[self.board].pins().programmer} {shlex.quote(self.bitstream)}"

    def located(self, directory: PathLike) -> Build:
        """The same, with the bitstream's path in the folder that it was written to."""
        if self.bitstream is None:
            return self
        path = Path(directory, self.bitstream)
        return replace(self, bitstream=str(path.absolute() if str(path).startswith("-") else path))

    def figures(self) -> dict[str, Any]:
        """What `build.json` holds."""
        kept = {name: value for name, value in asdict(self).items() if name not in ("checks", "cycles")}
        cycles = {f"cycles_per_{verb.name.lower()}": count for verb, count in self.cycles.items()}
        return {
            **kept,
            **{"cycles_per_learn": None} | cycles,
            "capacity": asdict(self.capacity),
            "estimated_ram_blocks": self.estimated.ram_blocks,
            "verification": self.verification,
            "program": self.program,
        }

    def sections(self) -> dict[str, dict[str, str]]:
        """The figures in words, under headings."""
        sections = {
            "Resources": {
                label: f"{getattr(self.resources, name):,} of {getattr(self.capacity, name):,}"
                for name, label in RESOURCE_NAMES.items()
            },
            f"Cycles (simulated at the core's streams, {self.load})": {
                verb.name.lower(): f"{count:g}" for verb, count in self.cycles.items()
            },
        }
        if self.bitstream is not None:
            rates = {"Fmax": f"{self.fmax_mhz:.1f} MHz", "clock": f"{self.clock_mhz} MHz"}
            sections["Timing (routed)"] = rates | {"baud": f"{self.baud:,}"}
        return sections


@dataclass(frozen=True)
class _Job:
    board: Board
    bus: str
    name: str
    mhz: int | None
    baud: int
    seed: int
    folder: Path
    progress: Progress


def build(
    memory: AnyMemory, board: str, directory: PathLike, *, name: str = DEFAULT_NAME, **options: Any
) -> Build:
    """Write an export of the core and its bitstream. Nothing is written unless it matches and meets timing.

    The options are those of `build_files`.
    """
    output, pinout = OutputDirectory(directory), find_board(board).pinout
    check_name(name)
    bitstream = [f"{name}.{pinout.bitstream}"] if pinout else []
    output.check([SUMMARY, "model.npz", "datasheet.md", "core.json", f"rtl/{name}.v", *bitstream])
    result, files = build_files(memory, board, name=name, **options)
    output.write(files)
    return result.located(output.path)


def build_files(
    memory: AnyMemory,
    board: str,
    *,
    lanes: int | None = None,
    frozen: bool = False,
    bus: str | None = None,
    name: str = DEFAULT_NAME,
    mhz: int | None = None,
    baud: int = DEFAULT_BAUD,
    seed: int = 1,
    accuracy: Mapping[str, str] | None = None,
    progress: Progress = lambda message: None,
) -> tuple[Build, dict[str, bytes | str]]:
    """The figures of a build, and each of its files by its path. `accuracy` goes into the datasheet.

    Without `lanes` it takes the fastest core that fits. Without `mhz` it takes the board's usual clock, or a
    slower one if the core needs that. `seed` is the placer's.
    """
    target = find_board(board)
    with tempfile.TemporaryDirectory() as folder:
        job = _Job(target, bus or target.default_bus, name, mhz, baud, seed, Path(folder), progress)
        _check_options(job)
        first = best_fit(memory, target, frozen=frozen, lanes=lanes, bus=job.bus).design
        check_fit(first, target, job.bus)
        others = [] if lanes else fitting_designs(first, target, job.bus)
        design, result = _build_first_that_fits(
            first, [each for each in others if each.lanes < first.lanes], job
        )
        files = export_files(
            memory,
            name=name,
            lanes=design.lanes,
            frozen=frozen,
            bus=job.bus,
            raw=design.raw,
            accuracy=accuracy,
        )
        files |= _board_files(job, design, result)
    return result, files | {SUMMARY: json.dumps(result.figures(), indent=1) + "\n"}


def _check_options(job: _Job) -> None:
    check_name(job.name)
    check_choice("bus", job.bus, BUSES)
    check_integer("seed", job.seed, 0, 2**31 - 1)
    if job.board.pinout and job.bus != "uart":
        raise InputError(f"a board's bitstream is reached through its UART; for --bus {job.bus}, use export")
    if job.board.pinout:
        choose_clock(job.board, job.mhz, job.baud)
    elif job.mhz is not None:
        check_integer("mhz", job.mhz, 1, 1_000)


def _build_first_that_fits(design: AnyDesign, smaller: list[AnyDesign], job: _Job) -> tuple[AnyDesign, Build]:
    """The logic was only estimated, so synthesis may send us on to fewer lanes."""
    try:
        return design, _build(design, job)
    except DoesNotFitError as error:
        failed = estimate(design, job.board, job.bus)
        if not smaller:
            raise with_advice(error, failed) from None
        job.progress(f"With {design.lanes} lanes, {error}")
        while len(smaller) > 1 and estimate(smaller[0], job.board, job.bus).luts > failed.luts / error.excess:
            smaller = smaller[1:]
        return _build_first_that_fits(smaller[0], smaller[1:], job)


def _build(design: AnyDesign, job: _Job) -> Build:
    board, verilog = job.board, bus_verilog(design, job.bus, job.name)
    job.progress(
        f"Building {design.lanes} lane(s) for the {board.title}. A tool's first run takes a minute more"
    )
    if board.pinout:
        routed = _meet_timing(design, verilog, job)
        resources, bit_clocks = routed.resources, clocks_per_bit(routed.mhz, job.baud)
    else:
        netlist = flow.synthesize(
            design, board, bus=job.bus, name=job.name, directory=job.folder, verilog=verilog
        )
        resources, bit_clocks = netlist.resources, None
        flow.check_capacity(board, resources)
    job.progress("Verifying the netlist that was built")
    checks = verify_built(design, board, job.bus, job.name, verilog, job.folder, bit_clocks)
    guess = estimate(design, board, job.bus)
    estimated = Resources(guess.luts, guess.flip_flops, guess.ram_blocks, guess.dsps)
    cycles, load = count_cycles(design), describe_load(design)
    result = Build(board.name, job.bus, int(design.lanes), checks, cycles, load, resources, estimated)
    if not board.pinout:
        return replace(result, note="Yosys's counts. board/vivado.tcl is untested: it has not been run")
    bitstream, note = flow.pack(board, job.name, job.folder), board.pinout.caveat
    return replace(
        result, fmax_mhz=routed.fmax_mhz, clock_mhz=routed.mhz, baud=job.baud, bitstream=bitstream, note=note
    )


def _meet_timing(design: AnyDesign, verilog: str, job: _Job) -> flow.Routed:
    route = partial(
        flow.route, seeds=[job.seed], baud=job.baud, name=job.name, directory=job.folder, verilog=verilog
    )
    mhz = choose_clock(job.board, job.mhz, job.baud)
    while (routed := route(design, job.board, mhz=mhz)).fmax_mhz < mhz:
        failure = f"the core reaches {routed.fmax_mhz:.1f} MHz, and its clock is {mhz} MHz"
        slower = [
            each for each in clock_choices(job.board, job.baud) if each <= _CLOCK_MARGIN * routed.fmax_mhz
        ]
        if job.mhz or not slower:
            path = routed.runs[0].critical_path
            raise ToolError(f"timing fails: {failure}. Its slowest path, in ns:\n{path}")
        mhz = slower[-1]
        job.progress(f"Building again for {mhz} MHz: {failure}")
    return routed


def _board_files(job: _Job, design: AnyDesign, result: Build) -> dict[str, bytes]:
    if result.bitstream is None:
        clock, template = next(iter(ports(design, job.bus))), flow.TEMPLATES.get_template("vivado.tcl.j2")
        script = template.render(name=job.name, clock=clock, mhz=job.mhz or _VIVADO_MHZ)
        return {"board/vivado.tcl": script.encode()}
    kept = [*job.folder.glob("board.*"), *job.folder.glob("pll.v"), job.folder / LOG]
    paths = {f"board/{path.name}": path for path in kept} | {result.bitstream: job.folder / result.bitstream}
    return {name: path.read_bytes() for name, path in paths.items()}
