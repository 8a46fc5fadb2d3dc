import pytest
from amaranth.sim import Simulator

from mnemogate.hw.buses import OnBus
from mnemogate.hw.buses.catalog import ADAPTED, bus_verilog
from mnemogate.hw.buses.registers import Register
from mnemogate.hw.verilog import CORE_NAME
from mnemogate.model.errors import InputError
from mnemogate.sim import verify
from mnemogate.sim.cocotb_runner import run_cocotb
from tests.toy import ToyConfig, ToyDesign, ToyMachine, toy_design


class WideToy(ToyDesign):
    widest_beat = 256


@pytest.mark.parametrize("bus", ADAPTED)
def test_an_outside_driver_gets_the_models_answers(bus, tmp_path):
    verilog, only = bus_verilog(toy_design(terms=5), bus), {"COCOTB_TEST_FILTER": rf"\.{bus}_"}
    run_cocotb(verilog, CORE_NAME, "icarus", "tests.hw.buses.peers", tmp_path, environment=only)


@pytest.mark.parametrize(
    ("bus", "requests"), [("axi", 300), ("wishbone", 100), pytest.param("uart", 5, marks=pytest.mark.slow)]
)
def test_wide_beats_cross_each_bus(bus, requests):
    verify(WideToy(ToyMachine(ToyConfig(3, 40))), bus=bus, simulator="icarus", requests=requests).check()


def test_amaranths_simulator_reaches_a_bus_too():
    plain, through = (
        verify(toy_design(), bus=bus, simulator="amaranth", requests=40).check()
        for bus in ("stream", "wishbone")
    )
    assert through.cycles > 3 * plain.cycles


def test_the_verilog_that_is_given_is_what_is_verified():
    design, other = toy_design(seed=0), toy_design(seed=1)
    result = verify(design, bus="axi", simulator="icarus", requests=5, verilog=bus_verilog(other, "axi"))
    assert "read(address=0)" in result.mismatch


def test_amaranth_users_get_a_component():
    design = toy_design()
    core = OnBus(design, "wishbone")

    async def bench(ctx):
        for port, value in (core.wb_cyc_i, 1), (core.wb_stb_i, 1), (core.wb_adr_i, Register.FINGERPRINT_HIGH):
            ctx.set(port, value)
        [word] = await ctx.tick().sample(core.wb_dat_o).until(core.wb_ack_o)
        assert word == design.fingerprint >> 32

    simulator = Simulator(core)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()


def test_an_unknown_bus_is_refused():
    with pytest.raises(InputError, match="stream, axi, wishbone, uart"):
        verify(toy_design(), bus="spi")
