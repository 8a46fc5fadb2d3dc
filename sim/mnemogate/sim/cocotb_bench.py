"""The one cocotb bench, for every core. It runs inside the simulator, in a folder that holds its job."""

from typing import Any

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, FallingEdge

from mnemogate.hw.messages import Beats
from mnemogate.sim.driver import Driver, Pace, Ports

JOB, RESULT = "job.npz", "result.npz"
_OUTPUTS = ("request_ready", "response_valid", "response_last", "response_data")


@cocotb.test()
async def stream_requests(dut: Any) -> None:
    """Record what the core answers. The caller compares that with the model."""
    job = np.load(JOB)
    ports = Ports(*job["ports"].tolist())
    driver = Driver(Beats(job["data"], job["last"]), ports, Pace(job["pattern"], int(job["linger"])))
    await _reset(dut)
    try:
        await _drive(dut, driver, ports)
    except ValueError:
        undefined = [name for name in _OUTPUTS if not getattr(dut, name).value.is_resolvable]
        if not undefined:
            raise
        driver.fault = f"X or Z on {', '.join(undefined)}"
    result = driver.result()
    np.savez(
        RESULT,
        data=result.responses.data,
        last=result.responses.last,
        cycles=result.cycles,
        fault=result.fault or "",
    )


async def _reset(dut: Any) -> None:
    for port in (dut.request_data, dut.request_last, dut.request_valid, dut.response_ready):
        port.value = 0
    dut.rst.value = 1
    Clock(dut.clk, 10, "ns", impl="gpi").start(start_high=False)
    await ClockCycles(dut.clk, 2)
    await FallingEdge(dut.clk)
    dut.rst.value = 0


async def _drive(dut: Any, driver: Driver, ports: Ports) -> None:
    between_edges = FallingEdge(dut.clk)
    ready, valid, last, data = (getattr(dut, name) for name in _OUTPUTS)
    inputs = (dut.request_data, dut.request_last, dut.request_valid, dut.response_ready)
    applied: tuple[int, ...] = (0, 0, 0, 0)
    int(data.value), int(last.value)  # no X even while idle
    while driver.running:
        response = int(last.value) << ports.response_bits | int(data.value) if int(valid.value) else None
        offered, accepting = driver.step(bool(int(ready.value)), response)
        beat = applied[:2] if offered is None else divmod(offered, 1 << ports.request_bits)[::-1]
        wanted = (*beat, int(offered is not None), int(accepting))
        for port, old, new in zip(inputs, applied, wanted, strict=True):
            if new != old:  # writes are the dearest part of a clock
                port.value = new
        applied = wanted
        await between_edges
