"""The RBF core against its model."""

import numpy as np
import pytest

from mnemogate.hw.design import design_for
from mnemogate.hw.protocol import Verb
from mnemogate.hw.rbf.design import RbfDesign
from mnemogate.hw.shell import SHELL_LATENCY
from mnemogate.hw.vectors import Script
from mnemogate.model import Format, InputError, Rbf
from mnemogate.model.rbf import RbfConfig, RbfMachine
from mnemogate.sim import count_cycles, simulate, verify
from mnemogate.sim.driver import FULL_RATE
from mnemogate.sim.simulation import start_core
from mnemogate.studies.reproduce.newrb import GOAL, INPUTS, SPREAD, TARGETS


def random_design(rng):
    """Draws until one is accepted; every other must be refused with a reason."""

    def format(widths, whole_bits):
        width = int(rng.choice(widths))
        rounding = str(rng.choice(["truncate", "half_up", "half_even"]))
        return Format(
            width, width - rng.choice(whole_bits), True, rounding, str(rng.choice(["saturate", "wrap"]))
        )

    while True:
        inputs, outputs, neurons = (int(rng.choice(sizes)) for sizes in ([1, 2, 3, 5], [1, 2], [0, 1, 3, 6]))
        try:
            config = RbfConfig(
                inputs,
                outputs,
                neurons,
                input=format([2, 3, 8, 18, 27], [1, 2, 3]),
                gain=format([2, 5, 19], [-1, 2, 5]),
                basis=format([2, 3, 6, 13, 19], [2, 3]),
                weight=format([2, 7, 31, 33], [1, 2, 7]),
                output=format([2, 9, 32], [2, 4, 9]),
            )
            design = RbfDesign(RbfMachine(config), lanes=int(rng.integers(1, 5)))
        except InputError:
            continue
        design.machine.write(np.arange(config.rows), *design.traffic(Verb.WRITE, config.rows, rng)[1:])
        return design


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 100))]
)
def test_any_accepted_configuration_matches_its_model(seed):
    design = random_design(np.random.default_rng(seed))
    verify(design, simulator="icarus" if seed % 4 == 0 else "amaranth", requests=60, seed=seed).check()


@pytest.fixture(scope="module")
def example():
    return Rbf(GOAL, SPREAD).fit(INPUTS, TARGETS)


def test_the_newrb_example_meets_its_goal_on_the_core(example):
    with simulate(example) as chip:
        predicted = chip.predict(INPUTS)
        np.testing.assert_array_equal(chip.weights_, example.weights_)
    np.testing.assert_array_equal(predicted, example.predict(INPUTS))
    assert np.mean((predicted - TARGETS) ** 2) < GOAL


def test_the_wide_core_matches_over_a_long_mix(example):
    verify(design_for(example).blank(), simulator="native", requests=20_000).check()


def test_cycles_follow_the_formula():
    design = design_for(Rbf(inputs=3, max_neurons=4, bits=8), lanes=2)
    timing = design.timing()[Verb.RECALL]
    assert (
        count_cycles(design, requests=5, core=start_core(design, "amaranth"))[Verb.RECALL]
        == timing.interval
        == 11
    )
    one = Script(design).send(Verb.RECALL, np.zeros((1, 3))).vectors()
    cycles = verify(design, simulator="amaranth", vectors=one, pace=FULL_RATE).check().cycles
    assert cycles - 1 == timing.latency + SHELL_LATENCY


def test_full_scale_distances_and_weights_do_not_overflow():
    design = design_for(Rbf(inputs=4, max_neurons=3, bits=8, formats={"output": "Q12.4"}), lanes=3)
    config, rows = design.config, np.arange(4)
    script = Script(design)
    for gain in 0, 1, config.gain.high:
        centres, weights = np.full((4, 4), config.input.low), np.full((4, 1), config.weight.low)
        script.send(Verb.WRITE, rows, centres, np.full(4, gain), weights)
        script.send(Verb.RECALL, np.array([[config.input.high] * 4, [config.input.low] * 4]))
    verify(design, simulator="amaranth", vectors=script.vectors()).check()
