"""Showing that a core equals its model."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mnemogate.hw.buses.catalog import (
    BUSES,
    Hosted,
    bench_patience,
    bus_verilog,
    clocks_per_request,
    core_name,
    host_verilog,
    request_clocks,
)
from mnemogate.hw.checks import MOST_MIXED, Check, coverage, plan_checks
from mnemogate.hw.design import AnyDesign
from mnemogate.hw.export import read_export
from mnemogate.hw.vectors import Vectors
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
MAX_REQUESTS = 20_000_000
# Past this many clocks, cocotb would take more than a few seconds.
_LONG_RUN_CLOCKS = 100_000
_CLOCKS_WORTH_OPTIMISING = 5_000_000
_MIX_CLOCKS = {"native": 800_000, "verilator": 400_000, "icarus": 60_000, "amaranth": 10_000}
# Amaranth's simulator reads about 60 words a second, and never sees the files that hold an export's words.
_WORDS_IN_PLACE_OF_AN_EXPORT = 1_024


@dataclass(frozen=True)
class Verification:
    """`mismatch` names the first differing request, and is None if there was none."""

    simulator: str
    requests: int
    cycles: int
    mismatch: str | None
    coverage: str = ""  #: what the requests were
    subject: str = ""  #: what was simulated, if that was not the core as it is exported

    @property
    def passed(self) -> bool:
        return self.mismatch is None

    def __str__(self) -> str:
        where = SIMULATORS[self.simulator] + (self.subject and f", running {self.subject}")
        if self.mismatch:
            return f"FAIL on {where}: {self.mismatch}"
        return f"PASS: {self.requests:,} requests matched the model exactly, on {where}: {self.coverage}"

    def check(self) -> Verification:
        """This result, if it is a pass. Otherwise it raises a `CoreError`."""
        if self.mismatch:
            raise CoreError(str(self))
        return self


@dataclass(frozen=True)
class _Bench:
    """A core behind `bus`, on one simulator. `verilog` has the module `top`, and is None for Amaranth's."""

    design: AnyDesign
    bus: str
    simulator: str
    verilog: str | None
    top: str
    pace: Pace
    waves: Path | None = None

    def verify(self, checks: Sequence[Check]) -> Verification:
        cycles, mismatch = 0, None
        for check in checks:
            exchange = self._run(check)
            cycles += exchange.cycles
            if mismatch := exchange.mismatch(check.vectors, self.design.protocol):
                break
        requests = sum(check.vectors.requests.messages for check in checks)
        return Verification(self.simulator, requests, cycles, mismatch, coverage(self.design, checks))

    def _run(self, check: Check) -> Exchange:
        design, requests = self.design, check.vectors.requests
        ports = replace(Ports.of(design), patience=bench_patience(design, check.bus))
        if self.verilog is None:
            hosted = None if check.bus == "stream" else Hosted(design, check.bus)
            with closing(AmaranthCore(design, self.waves, core=hosted, ports=ports)) as core:
                return core.run(requests, self.pace)
        module = self.top if check.bus == self.bus else core_name(self.top, self.bus)
        host, top = host_verilog(design, check.bus, module)
        if self.simulator != "native":
            return run_bench(self.verilog + host, top, self.simulator, requests, ports, self.pace, self.waves)
        is_long = requests.messages * clocks_per_request(design, check.bus) > _CLOCKS_WORTH_OPTIMISING
        with closing(NativeCore(self.verilog + host, top, ports, optimised=is_long)) as native:
            return native.run(requests, self.pace)


def verify(
    design: AnyDesign,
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
    most_words: int | None = None,
) -> Verification:
    """Compare every response, and the whole state before and after, under idling and back-pressure.

    By default it sends every verb several times and a seeded mix of `requests` more, the Verilog is the
    design's behind `bus`, and the simulator is the best one installed. The mix has 2,000 requests, or fewer
    for a slow core, bus or simulator. `waves` names a VCD file to write. `most_words` reads only a sample
    of a larger state, and the verdict then says so.
    """
    check_choice("bus", bus, BUSES)
    if most_words is not None:
        check_integer("most_words", most_words, 1, MAX_REQUESTS)
    simulator = _choose_simulator(design, bus, simulator, requests, seed, waves)
    if simulator == "amaranth" and verilog is not None:
        raise InputError("Amaranth's simulator cannot run Verilog files; install Icarus or Verilator")
    if simulator != "amaranth" and verilog is None:
        verilog = bus_verilog(design, bus, top)
    bench = _Bench(design, bus, simulator, verilog, top, pace or Pace.random(seed), waves)
    if vectors is not None:
        return bench.verify([Check(bus, vectors)])
    return bench.verify(plan_checks(design, bus, _MIX_CLOCKS[simulator], requests, seed, most_words))


def verify_export(
    directory: PathLike,
    *,
    simulator: str | None = None,
    requests: int | None = None,
    seed: int = 0,
    waves: Path | None = None,
    or_design: bool = False,
) -> Verification:
    """Compare an export's Verilog with its model file, and then with its bench's own vectors.

    Amaranth's simulator cannot run those files. With `or_design` it checks the design that they came from,
    and a sample of a large state.
    """
    package = read_export(directory)
    design, bus = package.design, package.bus
    simulator = _choose_simulator(design, bus, simulator, requests, seed, waves, passes=2)
    verilog = None if simulator == "amaranth" and or_design else package.verilog
    check = partial(verify, design, bus=bus, verilog=verilog, top=package.name)
    most_words = _WORDS_IN_PLACE_OF_AN_EXPORT if verilog is None else None
    fresh = check(simulator=simulator, requests=requests, seed=seed, waves=waves, most_words=most_words)
    if not fresh.passed or verilog is None:
        return fresh
    bench = _Bench(design, bus, simulator, verilog, package.name, Pace.random(seed)).verify(package.checks)
    return replace(
        fresh,
        requests=fresh.requests + bench.requests,
        cycles=fresh.cycles + bench.cycles,
        mismatch=bench.mismatch and f"the Verilog matches the model, but not tb/*.mem: {bench.mismatch}",
        coverage=f"{fresh.coverage}; and the {bench.requests:,} requests of its own bench",
    )


def best_simulator(long_run: bool = False) -> str:
    if tools.has_verilator():
        return "native" if long_run else "verilator"
    return "icarus" if tools.has_icarus() else "amaranth"


def _choose_simulator(
    design: AnyDesign,
    bus: str,
    simulator: str | None,
    requests: int | None,
    seed: int,
    waves: Path | None,
    passes: int = 1,
) -> str:
    """The simulator for this run. Bad options and missing tools are refused here, before any slow work."""
    check_integer("seed", seed, 0, 2**63 - 1)
    mixed = MOST_MIXED if requests is None else check_integer("requests", requests, 0, MAX_REQUESTS)
    if simulator is None:
        reads = 2 * design.machine.state_words
        clocks = mixed * clocks_per_request(design, bus) + reads * (1 + request_clocks(design, bus))
        return best_simulator(long_run=waves is None and passes * clocks > _LONG_RUN_CLOCKS)
    if check_choice("simulator", simulator, SIMULATORS) == "native" and waves is not None:
        raise InputError("the native harness writes no waveform; choose verilator or icarus")
    if simulator != "amaranth":
        tools.require("iverilog" if simulator == "icarus" else "verilator")
    return simulator
