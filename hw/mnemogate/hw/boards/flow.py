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

from mnemogate.hw.buses.catalog import bus_verilog
from mnemogate.hw.buses.uart.line import DIVISOR_BITS
from mnemogate.hw.buses.uart.wire import BAUD_LIMITS, DEFAULT_BAUD
from mnemogate.hw.contents import hoist_contents
from mnemogate.hw.design import Design
from mnemogate.hw.verilog import CORE_NAME
from mnemogate.model.errors import InputError, check_integer
from mnemogate.model.storage import PathLike

from . import yowasp
from .catalog import RESOURCE_NAMES, Board, Resources, find_board
from .fit import DoesNotFitError, check_fit, default_bus
from .routing import Routing, run_nextpnr
from .synthesis import NETLIST, Netlist, run_yosys

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    trim_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)
_CORE = "core.v"
_BAUD_TOLERANCE = 0.02
_FEWEST_CLOCKS_PER_BIT = 8  # a real line's edges do not keep step with the clock, as a bench's do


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
    design: Design,
    board: str | Board,
    *,
    bus: str | None = None,
    name: str = CORE_NAME,
    directory: PathLike | None = None,
    verilog: str | None = None,
    then: Sequence[str] = (),
) -> Netlist:
    """Yosys's counts for the core behind a bus, with no pins or PLL.

    `directory` keeps the files, and `then` holds more commands for Yosys.
    """
    board = find_board(board)
    with _working_folder(directory) as folder:
        _write_core(verilog or bus_verilog(design, bus or default_bus(board), name), folder)
        return run_yosys(design, board, [_CORE], name, folder, then)


def route(
    design: Design,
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
    check_clock(board, mhz, baud)
    mhz = usual_clock(board, baud) if mhz is None else mhz
    check_fit(design, board)
    with _working_folder(directory) as folder:
        sources = _write_board(board, mhz, baud, name, folder)
        _write_core(verilog or bus_verilog(design, "uart", name), folder)
        netlist = run_yosys(
            design, board, [_CORE, *sources], f"{name}_board", folder, [f"write_json {NETLIST}"]
        )
        check_capacity(board, netlist.resources)
        runs = tuple(run_nextpnr(board, mhz, seed, netlist.resources.luts, folder) for seed in seeds)
    luts = max([netlist.resources.luts, *(run.logic_cells for run in runs)])
    return Routed(board, mhz, dataclasses.replace(netlist.resources, luts=luts), runs)


def pack(board: Board, name: str, directory: Path) -> str:
    """Make the bitstream of the routing in `directory`, and give its file's name."""
    bitstream = f"{name}.{board.pins().bitstream}"
    yowasp.run(board.pins().packer.format(bitstream=bitstream), directory)
    return bitstream


def clock_choices(board: Board, baud: int) -> list[int]:
    """The board's clock rates, in MHz and rising, that can make this baud rate."""
    check_integer("baud", baud, *BAUD_LIMITS)

    def suits(mhz: int) -> bool:
        clocks = _clocks_per_bit(mhz, baud)
        return (
            _FEWEST_CLOCKS_PER_BIT <= clocks < 1 << DIVISOR_BITS
            and abs(clocks * baud / mhz / 1e6 - 1) <= _BAUD_TOLERANCE
        )

    return sorted(filter(suits, {board.pins().crystal_mhz, *board.pins().pll_mhz}))


def usual_clock(board: Board, baud: int) -> int:
    """The board's default, or the nearest that can make this baud rate."""
    return min(clock_choices(board, baud), key=lambda mhz: abs(mhz - board.pins().default_mhz))


def check_clock(board: Board, mhz: int | None, baud: int) -> None:
    choices = clock_choices(board, baud)
    if not choices:
        raise InputError(f"no clock of the {board.title} can make {baud:,} baud")
    if mhz is not None and mhz not in choices:
        offered = ", ".join(map(str, choices))
        raise InputError(f"at {baud:,} baud, the clock of the {board.title} can be {offered} MHz, not {mhz}")


def check_capacity(board: Board, used: Resources) -> None:
    for name, count in dataclasses.asdict(used).items():
        if count > (available := getattr(board.capacity, name)):
            raise DoesNotFitError.of(board, RESOURCE_NAMES[name], count, available)


def _write_core(verilog: str, folder: Path) -> None:
    """Yosys takes minutes over a large RAM's initial statements, and a moment over a file of its words."""
    (folder / _CORE).write_text(
        hoist_contents(verilog, folder, lambda file, ram: f'$readmemh("{file}", {ram});')
    )


def _write_board(board: Board, mhz: int, baud: int, name: str, folder: Path) -> list[str]:
    """Write the top level, its PLL and its constraints, and name the Verilog among them."""
    pins = board.pins()
    values = {"board": board, "pins": pins, "mhz": mhz, "baud": baud, "name": name, "top": f"{name}_board"}
    for file in "board.v", pins.constraints:
        text = TEMPLATES.get_template(f"{file}.j2").render(
            clocks_per_bit=_clocks_per_bit(mhz, baud), **values
        )
        (folder / file).write_text(text)
    (folder / "pll.v").unlink(missing_ok=True)
    if mhz == pins.crystal_mhz:
        return ["board.v"]
    yowasp.run(f"{pins.pll} -i {pins.crystal_mhz} -o {mhz} -f pll.v", folder)
    pll = folder / "pll.v"
    pll.write_text(re.sub(r"^module pll\b", f"module {name}_pll", pll.read_text(), flags=re.MULTILINE))
    return ["board.v", "pll.v"]


def _clocks_per_bit(mhz: int, baud: int) -> int:
    return round(mhz * 1e6 / baud)


@contextmanager
def _working_folder(directory: PathLike | None) -> Iterator[Path]:
    if directory is None:
        with tempfile.TemporaryDirectory() as name:
            yield Path(name)
    else:
        Path(directory).mkdir(parents=True, exist_ok=True)
        yield Path(directory)
