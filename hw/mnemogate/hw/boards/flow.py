"""From a design to a routed board, in a working folder."""

import dataclasses
import re
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import jinja2

from mnemogate.hw.buses.catalog import bus_verilog, core_name
from mnemogate.hw.buses.uart.wire import DEFAULT_BAUD
from mnemogate.hw.contents import hoist_contents
from mnemogate.hw.design import AnyDesign
from mnemogate.hw.verilog import CORE_NAME
from mnemogate.model.storage import PathLike

from . import yowasp
from .catalog import RESOURCE_NAMES, Board, Resources, ecp5_oscillator_mhz, find_board
from .clocks import choose_clock, clocks_per_bit
from .estimates import estimate
from .fit import DoesNotFitError, check_fit
from .routing import Routing, count_packed_cells, run_nextpnr
from .synthesis import Netlist, run_yosys

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    trim_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)
_CORE = "core.v"


@dataclass(frozen=True)
class Routed:
    """One netlist for a clock of `mhz`, routed once for each seed."""

    board: Board
    mhz: int
    resources: Resources
    runs: tuple[Routing, ...]

    @property
    def fmax_mhz(self) -> float:
        return statistics.median(run.fmax_mhz for run in self.runs)

    def __str__(self) -> str:
        used = ", ".join(f"{count:,} {name}" for name, count in dataclasses.asdict(self.resources).items())
        runs = (f"seed {run.seed}: {run.fmax_mhz:.1f} MHz\n{run.critical_path}" for run in self.runs)
        return "\n".join([f"{self.board.title}: {self.fmax_mhz:.1f} MHz; {used}", *runs])


def synthesize(
    design: AnyDesign,
    board: str | Board,
    *,
    bus: str | None = None,
    name: str = CORE_NAME,
    directory: PathLike | None = None,
    verilog: str | None = None,
) -> Netlist:
    """Yosys's counts for the core behind a bus, with no pins or PLL.

    `directory` keeps the sources, the log and the netlist.
    """
    board = find_board(board)
    bus = bus or board.default_bus
    with _working_folder(directory) as folder:
        _write_core(verilog or bus_verilog(design, bus, name), folder)
        return run_yosys(design, board, [_CORE], name, [core_name(name, bus)], folder)


def route(
    design: AnyDesign,
    board: str | Board,
    *,
    seeds: Sequence[int] = (1,),
    mhz: int | None = None,
    baud: int = DEFAULT_BAUD,
    name: str = CORE_NAME,
    directory: PathLike | None = None,
    verilog: str | None = None,
) -> Routed:
    """Synthesise, place and route the core with its UART bridge. Missing the clock is no error here.

    `directory` keeps the sources, the logs and the final seed's routing. `verilog` is the core behind the
    UART, if the caller has it already.
    """
    board = find_board(board)
    mhz = choose_clock(board, mhz, baud)
    check_fit(design, board)
    with _working_folder(directory) as folder:
        used = _synthesize_board(design, board, mhz, baud, name, verilog, folder)
        check_capacity(board, used)
        runs = tuple(run_nextpnr(board, mhz, seed, used.luts, folder) for seed in seeds)
    return Routed(board, mhz, _with_logic_cells(used, *(run.logic_cells for run in runs)), runs)


def count_resources(design: AnyDesign, board: str | Board) -> Resources:
    """What `build` would use of the board, even if that is too much.

    It routes only where that changes a count, and only a core that fits.
    """
    board = find_board(board)
    if board.pinout is None:
        return synthesize(design, board).resources
    if board.pinout.router_adds_luts and estimate(design, board).fits:
        return route(design, board).resources
    mhz = choose_clock(board, None, DEFAULT_BAUD)
    with _working_folder(None) as folder:
        used = _synthesize_board(design, board, mhz, DEFAULT_BAUD, CORE_NAME, None, folder)
        return _with_logic_cells(used, count_packed_cells(board, folder))


def pack(board: Board, name: str, directory: Path) -> str:
    """Make the bitstream of the routing in `directory`, and give its file's name."""
    bitstream = f"{name}.{board.pins().bitstream}"
    yowasp.run(board.pins().packer.format(bitstream=bitstream), directory)
    return bitstream


def check_capacity(board: Board, used: Resources) -> None:
    for name, count in dataclasses.asdict(used).items():
        if count > (available := getattr(board.capacity, name)):
            raise DoesNotFitError.of(board, RESOURCE_NAMES[name], count, available)


def _synthesize_board(
    design: AnyDesign, board: Board, mhz: int, baud: int, name: str, verilog: str | None, folder: Path
) -> Resources:
    sources = _write_board(board, mhz, baud, name, folder)
    _write_core(verilog or bus_verilog(design, "uart", name), folder)
    parts = [core_name(name, "uart"), f"{name}_pll"]
    return run_yosys(design, board, [_CORE, *sources], f"{name}_board", parts, folder).resources


def _with_logic_cells(used: Resources, *logic_cells: int) -> Resources:
    """nextpnr spends cells on carries and lone flip-flops, which Yosys does not count as LUTs."""
    return dataclasses.replace(used, luts=max([used.luts, *logic_cells]))


def _write_core(verilog: str, folder: Path) -> None:
    """Yosys takes minutes over a large RAM's initial statements, and a moment over a file of its words."""
    (folder / _CORE).write_text(
        hoist_contents(verilog, folder, lambda file, ram: f'$readmemh("{file}", {ram});')
    )


def _write_board(board: Board, mhz: int, baud: int, name: str, folder: Path) -> list[str]:
    """Write the top level, its PLL and its constraints, and name the Verilog among them."""
    pins = board.pins()
    values = {"board": board, "pins": pins, "mhz": mhz, "baud": baud, "name": name, "top": f"{name}_board"}

    def render(template: str, **more: object) -> str:
        return TEMPLATES.get_template(f"{template}.j2").render(**values, **more)

    (folder / "board.v").write_text(render("board.v", clocks_per_bit=clocks_per_bit(mhz, baud)))
    (folder / pins.constraints).write_text(render(pins.constraints))
    pll = folder / "pll.v"
    pll.unlink(missing_ok=True)
    if mhz == pins.crystal_mhz:
        return ["board.v"]
    if pins.pll is None:
        pll.write_text(render("ecp5_pll.v", oscillator=ecp5_oscillator_mhz(pins.crystal_mhz, mhz)))
    else:
        yowasp.run(f"{pins.pll} -i {pins.crystal_mhz} -o {mhz} -f pll.v", folder)
        pll.write_text(re.sub(r"^module pll\b", f"module {name}_pll", pll.read_text(), flags=re.MULTILINE))
    return ["board.v", "pll.v"]


@contextmanager
def _working_folder(directory: PathLike | None) -> Iterator[Path]:
    if directory is None:
        with tempfile.TemporaryDirectory() as name:
            yield Path(name)
    else:
        Path(directory).mkdir(parents=True, exist_ok=True)
        yield Path(directory)
