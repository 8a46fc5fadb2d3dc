"""Showing that a core equals its model."""

from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mnemogate.hw.buses.catalog import (
    BUSES,
    Hosted,
    affordable_requests,
    bench_patience,
    bus_verilog,
    clocks_per_request,
    host_verilog,
    request_clocks,
)
from mnemogate.hw.design import Design
from mnemogate.hw.export import read_export
from mnemogate.hw.vectors import Vectors, make_vectors
from mnemogate.hw.verilog import CORE_NAME
from mnemogate.model.errors import CoreError, InputError, check_choice, check_integer
from mnemogate.model.storage import PathLike

from . import tools
from .cocotb_runner import run_bench
from .driver import Exchange, Pace, Ports
from .native import NativeCore
from .pysim import AmaranthCore

SIMULATORS = {
    "verilator": "cocotb on Verilator",
    "icarus": "cocotb on Icarus",
    "native": "the native Verilator harness",
    "amaranth": "Amaranth's own simulator, which runs the design and not its Verilog",
}
DEFAULT_REQUESTS = 2_000
MAX_REQUESTS = 20_000_000
# Past this many clocks, cocotb would take more than a few seconds.
_LONG_RUN_CYCLES = 100_000
_CYCLES_WORTH_OPTIMISING = 5_000_000
# The clocks that a default mix may take on each simulator, and the fewest requests that it has all the same.
_BUDGETS = {
    "native": (800_000, 100),
    "verilator": (400_000, 100),
    "icarus": (60_000, 30),
    "amaranth": (40_000, 30),
}


@dataclass(frozen=True)
class Verification:
    """`mismatch` names the first differing request, and is None if there was none."""

    simulator: str
    requests: int
    cycles: int
    mismatch: str | None

    @property
    def passed(self) -> bool:
        return self.mismatch is None

    def __str__(self) -> str:
        if self.mismatch:
            return f"FAIL on {SIMULATORS[self.simulator]}: {self.mismatch}"
        return f"PASS: {self.requests:,} requests matched the model exactly, on {SIMULATORS[self.simulator]}"

    def check(self) -> "Verification":
        if self.mismatch:
            raise CoreError(str(self))
        return self


def verify(
    design: Design,
    *,
    bus: str = "stream",
    simulator: str | None = None,
    requests: int | None = None,
    seed: int = 0,
    vectors: Vectors | None = None,
    verilog: str | None = None,
    top: str = CORE_NAME,
    waves: Path | None = None,
    pace: Pace | None = None,
) -> Verification:
    """Compare every response, and the whole state before and after, under idling and back-pressure.

    By default the vectors are a seeded mix of `requests` requests, the Verilog is the design's behind `bus`,
    and the simulator is the best one installed. `waves` names a VCD file to write. Left to itself, the mix
    has 2,000 requests, or fewer for a slow core, bus or simulator. Through the UART, at about a thousand
    clocks a request, a large state is only sampled.
    """
    check_integer("seed", seed, 0, 2**63 - 1)
    check_choice("bus", bus, BUSES)
    if requests is not None:
        check_integer("requests", requests, 0, MAX_REQUESTS)
    simulator = _choose_simulator(design, bus, simulator, requests, waves)
    if vectors is None:
        vectors = _make_vectors(design, bus, simulator, requests, seed)
    exchange = _run(design, bus, simulator, vectors, pace or Pace.random(seed), verilog, top, waves)
    mismatch = vectors.first_difference(design.protocol, exchange.responses)
    if exchange.fault:
        mismatch = f"{exchange.fault}; {mismatch}" if mismatch else exchange.fault
    return Verification(simulator, vectors.requests.messages, exchange.cycles, mismatch)


def verify_export(
    directory: PathLike,
    *,
    simulator: str | None = None,
    requests: int | None = None,
    seed: int = 0,
    waves: Path | None = None,
) -> Verification:
    """Compare an export's Verilog with its model file, and then with its bench's own vectors."""
    package = read_export(directory)
    check = partial(
        verify, package.design, bus=package.bus, verilog=package.verilog, top=package.name, seed=seed
    )
    simulator = _choose_simulator(package.design, package.bus, simulator, requests, waves, passes=2)
    fresh = check(simulator=simulator, requests=requests, waves=waves)
    if not fresh.passed:
        return fresh
    bench = check(simulator=simulator, vectors=package.vectors)
    mismatch = bench.mismatch and f"the Verilog matches the model, but not tb/*.mem: {bench.mismatch}"
    return Verification(
        fresh.simulator, fresh.requests + bench.requests, fresh.cycles + bench.cycles, mismatch
    )


def best_simulator(long_run: bool = False) -> str:
    if tools.has_verilator():
        return "native" if long_run else "verilator"
    return "icarus" if tools.has_icarus() else "amaranth"


def _choose_simulator(
    design: Design, bus: str, simulator: str | None, requests: int | None, waves: Path | None, passes: int = 1
) -> str:
    if simulator is not None:
        return check_choice("simulator", simulator, SIMULATORS)
    mixed = DEFAULT_REQUESTS if requests is None else requests
    reads = 2 * design.machine.state_words
    clocks = mixed * clocks_per_request(design, bus) + reads * (1 + request_clocks(design, bus))
    return best_simulator(long_run=waves is None and passes * clocks > _LONG_RUN_CYCLES)


def _make_vectors(design: Design, bus: str, simulator: str, requests: int | None, seed: int) -> Vectors:
    clocks, fewest = _BUDGETS[simulator]
    affordable = affordable_requests(design, clocks, fewest, DEFAULT_REQUESTS, bus)
    mixed = affordable if requests is None else requests
    return make_vectors(design, mixed, seed, most_words=max(affordable, mixed) if bus == "uart" else None)


def _run(
    design: Design,
    bus: str,
    simulator: str,
    vectors: Vectors,
    pace: Pace,
    verilog: str | None,
    top: str,
    waves: Path | None,
) -> Exchange:
    ports = replace(Ports.of(design), patience=bench_patience(design, bus))
    if simulator == "amaranth":
        if verilog is not None:
            raise InputError("Amaranth's simulator cannot run Verilog files; install Icarus or Verilator")
        hosted = None if bus == "stream" else Hosted(design, bus)
        with closing(AmaranthCore(design, waves, core=hosted, ports=ports)) as core:
            return core.run(vectors.requests, pace)
    if simulator == "native" and waves is not None:
        raise InputError("the native harness writes no waveform; choose verilator or icarus")
    tools.require("iverilog" if simulator == "icarus" else "verilator")
    host, hosted_top = host_verilog(design, bus, top)
    verilog = (bus_verilog(design, bus, top) if verilog is None else verilog) + host
    if simulator == "native":
        is_long = vectors.requests.messages * clocks_per_request(design, bus) > _CYCLES_WORTH_OPTIMISING
        with closing(NativeCore(verilog, hosted_top, ports, optimised=is_long)) as native:
            return native.run(vectors.requests, pace)
    return run_bench(verilog, hosted_top, simulator, vectors.requests, ports, pace, waves)
