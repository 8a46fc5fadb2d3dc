"""Showing that a core equals its model."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from mnemogate.hw.design import Design
from mnemogate.hw.vectors import Vectors, make_vectors
from mnemogate.hw.verilog import CORE_NAME, core_verilog
from mnemogate.model.errors import CoreError, InputError, check_choice, check_integer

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
_LONG_RUN_CYCLES = 400_000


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
    simulator: str | None = None,
    requests: int = DEFAULT_REQUESTS,
    seed: int = 0,
    vectors: Vectors | None = None,
    verilog: str | None = None,
    top: str = CORE_NAME,
    waves: Path | None = None,
    pace: Pace | None = None,
) -> Verification:
    """Compare every response, and the whole state before and after, under idling and back-pressure.

    By default the vectors are a seeded mix of `requests` requests, the Verilog is the design's, and the
    simulator is the best one installed. `waves` names a VCD file to write.
    """
    check_integer("seed", seed, 0, 2**63 - 1)
    if simulator is not None:
        check_choice("simulator", simulator, SIMULATORS)
    if vectors is None:
        vectors = make_vectors(design, check_integer("requests", requests, 0, MAX_REQUESTS), seed)
    if simulator is None:
        slowest = max(timing.interval for timing in design.timing().values())
        simulator = best_simulator(
            long_run=waves is None and len(vectors.requests) + requests * slowest > _LONG_RUN_CYCLES
        )
    exchange = _run(design, simulator, vectors, pace or Pace.random(seed), verilog, top, waves)
    mismatch = vectors.first_difference(design.protocol, exchange.responses)
    if exchange.fault:
        mismatch = f"{exchange.fault}; {mismatch}" if mismatch else exchange.fault
    return Verification(simulator, vectors.requests.messages, exchange.cycles, mismatch)


def best_simulator(long_run: bool = False) -> str:
    if tools.has_verilator():
        return "native" if long_run else "verilator"
    return "icarus" if tools.has_icarus() else "amaranth"


def _run(
    design: Design,
    simulator: str,
    vectors: Vectors,
    pace: Pace,
    verilog: str | None,
    top: str,
    waves: Path | None,
) -> Exchange:
    if simulator == "amaranth":
        if verilog is not None:
            raise InputError("Amaranth's simulator cannot run Verilog files; install Icarus or Verilator")
        with closing(AmaranthCore(design, waves)) as core:
            return core.run(vectors.requests, pace)
    if simulator == "native" and waves is not None:
        raise InputError("the native harness writes no waveform; choose verilator or icarus")
    tools.require("iverilog" if simulator == "icarus" else "verilator")
    verilog = core_verilog(design, top) if verilog is None else verilog
    if simulator == "native":
        with closing(NativeCore(verilog, top, Ports.of(design))) as native:
            return native.run(vectors.requests, pace)
    return run_bench(verilog, top, simulator, vectors.requests, Ports.of(design), pace, waves)
