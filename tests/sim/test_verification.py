import re
from contextlib import closing

import numpy as np
import pytest

from mnemogate.hw.checks import make_vectors
from mnemogate.hw.export import export
from mnemogate.hw.protocol import Verb
from mnemogate.hw.shell import SHELL_LATENCY
from mnemogate.hw.vectors import Script
from mnemogate.hw.verilog import core_verilog
from mnemogate.model import Cmac
from mnemogate.model.errors import CoreError, InputError
from mnemogate.model.machine import copy_state
from mnemogate.sim import count_cycles, verify
from mnemogate.sim.driver import FULL_RATE, STALLED, UNSTEADY
from mnemogate.sim.remote import RemoteMachine
from mnemogate.sim.simulation import start_core
from mnemogate.sim.verification import SIMULATORS, verify_export
from tests.toy import toy_design

ON_VERILOG = ["icarus", "verilator", "native"]


@pytest.mark.parametrize("terms", [2, pytest.param(9, marks=pytest.mark.slow)])
def test_all_simulators_pass_in_the_same_number_of_clocks(terms):
    results = [verify(toy_design(terms=terms), simulator=name, requests=400).check() for name in SIMULATORS]
    assert len({result.cycles for result in results}) == 1


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_a_flipped_expected_bit_names_its_request(simulator):
    design = toy_design()
    vectors = Script(design).send(Verb.RECALL, np.array([3, 4, 5])).vectors()
    vectors.responses.data[1, 0] ^= 1 << 8
    stored = design.machine.sums[4]
    result = verify(design, simulator=simulator, vectors=vectors)
    assert result.mismatch == (
        f"request 1, recall(cell=4): expected recall(sum={stored ^ 1}), "
        f"but the core gave recall(sum={stored})"
    )
    with pytest.raises(CoreError, match="FAIL"):
        result.check()


@pytest.mark.slow
def test_only_a_check_that_cannot_run_an_export_samples_its_state(tmp_path):
    export(Cmac(1, 1_100, bounds=[(0, 1)], target_bounds=(0, 1)), tmp_path)
    verdicts = {
        simulator: str(verify_export(tmp_path, simulator=simulator, requests=0, or_design=True).check())
        for simulator in ("amaranth", "icarus")
    }
    assert re.search(r"only 1,0\d\d of 1,100 words", verdicts["amaranth"])
    assert "all 1,100 words" in verdicts["icarus"]


@pytest.mark.parametrize("simulator", ON_VERILOG)
def test_a_flipped_weight_bit_in_the_verilog_fails(simulator):
    design = toy_design()
    stored = design.machine.sums[7]
    verilog = core_verilog(design).replace(f"[7] = 16'h{stored:04x};", f"[7] = 16'h{stored ^ 64:04x};")
    assert "read(address=7)" in verify(design, simulator=simulator, verilog=verilog, requests=10).mismatch


def faulty_core(response_valid, response_data="32'd0"):
    return f"""
    module mnemogate_core(input clk, rst, input [31:0] request_data, input request_last, request_valid,
        output request_ready, output [31:0] response_data, output response_last, response_valid,
        input response_ready);
      reg [31:0] clock = 0;
      always @(posedge clk) clock <= clock + 1;
      assign {{request_ready, response_last}} = 2'b11;
      assign response_valid = {response_valid};
      assign response_data = {response_data};
    endmodule
    """


@pytest.mark.parametrize("simulator", ["icarus", "native"])
@pytest.mark.parametrize(
    ("verilog", "fault"),
    [(faulty_core("0"), STALLED), (faulty_core("1", "clock"), UNSTEADY)],
    ids=["mute", "unsteady"],
)
def test_a_broken_handshake_fails(simulator, verilog, fault):
    assert verify(toy_design(), simulator=simulator, verilog=verilog).mismatch.startswith(fault)


def test_an_undefined_output_fails_even_while_idle():
    result = verify(toy_design(), simulator="icarus", verilog=faulty_core("0", "32'bx"))
    assert result.mismatch.startswith("X or Z on response_data")


@pytest.mark.parametrize("simulator", ["icarus", "native"])
def test_a_stray_response_fails(simulator):
    design = toy_design()
    vectors = Script(design).send(Verb.CLEAR).vectors()
    result = verify(design, simulator=simulator, vectors=vectors, verilog=faulty_core("clock > 9", "32'd5"))
    assert "no request asked for" in result.mismatch


@pytest.mark.parametrize("simulator", ["icarus", "verilator", "amaranth"])
def test_waves_hold_the_ports(simulator, tmp_path):
    verify(toy_design(), simulator=simulator, requests=5, waves=tmp_path / "waves.vcd").check()
    assert re.search(r"\$var .* response_+valid", (tmp_path / "waves.vcd").read_text())


def test_the_stated_latency_and_interval_are_true():
    design = toy_design()
    one = Script(design).send(Verb.RECALL, np.array([1])).vectors()
    cycles = verify(design, simulator="native", vectors=one, pace=FULL_RATE).check().cycles
    assert cycles == design.timing()[Verb.RECALL].latency + SHELL_LATENCY + 1
    assert count_cycles(design) == {Verb.LEARN: 2, Verb.RECALL: 2}


def test_the_same_seed_gives_the_same_vectors():
    first, again, other = (make_vectors(toy_design(), 100, seed).requests.integers() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("simulator", ["native", "amaranth"])
def test_a_remote_machine_follows_the_model(simulator):
    design = toy_design(terms=9)
    model = design.reference()
    fields = design.traffic(Verb.LEARN, 50, np.random.default_rng(0))
    with closing(start_core(design, simulator)) as core:
        chip = RemoteMachine(design, core)
        assert (chip.learn(*fields)[0] == model.learn(*fields)[0]).all()
        assert chip.recall(np.zeros(0, int))[0].shape == (0,)
        with pytest.raises(InputError, match="cell must be from 0 to 10, not 16"):
            chip.recall(np.array([16]))
        chip.configure(learning=0)
        assert (chip.local().sums == model.sums).all()
        assert chip.local().settings == {"learning": 0}
        chip.clear()
        assert not chip.local().sums.any()
        copy_state(model, chip)
        assert (chip.local().sums == model.sums).all()
    with pytest.raises(CoreError, match="closed"):
        chip.status()


def test_the_wrong_core_is_refused():
    with closing(start_core(toy_design())) as core, pytest.raises(CoreError, match="fingerprint"):
        RemoteMachine(toy_design(cells=12), core)
