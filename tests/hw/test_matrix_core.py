"""The matrix core against its model."""

from contextlib import closing

import numpy as np
import pytest

from mnemogate.hw.design import design_for
from mnemogate.hw.matrix.design import MatrixDesign
from mnemogate.hw.messages import Beats, pack
from mnemogate.hw.protocol import Verb
from mnemogate.hw.vectors import Script
from mnemogate.model import Format, Hopfield, InputError, LinearAssociator, SaturatedHopfield
from mnemogate.model.matrix import MatrixConfig, MatrixMachine
from mnemogate.model.matrix.patterns import flip
from mnemogate.sim import count_cycles, simulate, verify
from mnemogate.sim.simulation import start_core


def patterns(count, neurons, seed=0):
    return np.random.default_rng(seed).choice([-1, 1], (count, neurons))


def random_format(rng, holds_one=False):
    width = int(rng.choice([2, 2, 3, 4, 5, 8, 9, 18, 19, 31, 32]))
    fraction = rng.integers(0, width - 1) if holds_one else rng.integers(-2, width + 2)
    rounding = str(rng.choice(["truncate", "half_up", "half_even"]))
    return Format(width, fraction, rounding=rounding, overflow=str(rng.choice(["saturate", "wrap"])))


def random_design(rng):
    """Draws until one is accepted; every other must be refused with a reason."""
    while True:
        update = str(rng.choice(["once", "synchronous", "asynchronous"]))
        inputs, outputs = map(int, rng.choice([1, 2, 3, 5, 8, 11], 2))
        formats = {
            name: random_format(rng, rng.random() < 0.7) for name in ("weight", "input", "output", "target")
        }
        if update != "once":
            outputs, formats = inputs, formats | dict.fromkeys(("output", "target"), formats["input"])
        try:
            machine = MatrixMachine(
                MatrixConfig(
                    inputs,
                    outputs,
                    str(rng.choice(["linear", "sign", "clip"])),
                    update,
                    bias=bool(rng.random() < 0.3),
                    learns=bool(rng.random() < 0.7),
                    limit=int(rng.integers(1, 4)) if rng.random() < 0.3 else None,
                    **formats,
                )
            )
            machine.restore({"weights": rng.integers(*machine.config.weight_range, machine.weights.shape)})
            if update != "once":
                machine.configure(max_sweeps=4)
            return MatrixDesign(
                machine, lanes=int(rng.choice([1, 2, 4, 8, 16])), frozen=bool(rng.random() < 0.2)
            )
        except InputError:
            continue


@pytest.mark.parametrize(
    "seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(8, 120))]
)
def test_any_accepted_configuration_matches_its_model(seed):
    design = random_design(np.random.default_rng(seed))
    verify(design, simulator="icarus" if seed % 4 == 0 else "amaranth", requests=50, seed=seed).check()


@pytest.fixture(scope="module")
def hopfield():
    """With 32 lanes it has two lane groups, and rows that end inside a word."""
    return Hopfield(bits=4, rule="clipped", limit=5).fit(patterns(3, 37))


@pytest.mark.slow
def test_hopfield_core_matches_over_a_long_mix(hopfield):
    verify(design_for(hopfield, lanes=32).blank(), simulator="native", requests=10_000).check()


@pytest.mark.slow
def test_hopfield_on_the_core_answers_the_same_calls(hopfield):
    cues = flip(patterns(3, 37), 4, np.random.default_rng(0))
    cues[:, :3] = 0
    more = patterns(2, 37, seed=1)
    with simulate(hopfield, lanes=32) as chip:
        for got, wanted in zip(chip.settle(cues), hopfield.settle(cues), strict=True):
            np.testing.assert_array_equal(got, wanted)
        both = Hopfield(**hopfield.get_params()).fit(np.vstack([patterns(3, 37), more]))
        np.testing.assert_array_equal(chip.store(more).weights_, both.weights_)


def test_cycles_follow_the_formula(hopfield):
    design = design_for(hopfield, lanes=32)
    resting = patterns(3, 37)[:1]
    damaged = resting * np.where(np.isin(np.arange(37), (0, 7, 8)), -1, 1)
    direction = design.protocol.requests
    with closing(start_core(design)) as core:
        for cue, cycles in (resting, design.recall_cycles(1, 0)), (damaged, design.recall_cycles(2, 3)):
            one, two = (
                core.run(
                    Beats.of_messages(pack(direction, Verb.RECALL, [cue.repeat(n, 0)]), direction.beat_bits)
                )
                for n in (1, 2)
            )
            assert two.cycles - one.cycles == cycles
    assert count_cycles(design, requests=4)[Verb.LEARN] == design.timing()[Verb.LEARN].interval


def test_full_scale_weights_and_inputs_do_not_overflow():
    weight, value = Format(8), Format(5)
    config = MatrixConfig(8, 2, learns=True, weight=weight, input=value, output=Format(16), target=value)
    machine = MatrixMachine(config)
    machine.restore({"weights": np.array([[weight.low] * 8, [weight.high] * 8])})
    keys = np.array([[value.low] * 8, [value.high] * 8])
    assert machine.recall(keys)[0][0, 0] == 8 * 128 * 16
    design = MatrixDesign(machine, lanes=4)
    script = Script(design).send(Verb.RECALL, keys).send(Verb.LEARN, keys, keys[:, :2]).read_state()
    verify(design, simulator="amaranth", vectors=script.vectors()).check()


@pytest.mark.parametrize(
    "memory",
    [
        SaturatedHopfield(max_sweeps=12).fit(patterns(2, 4)),
        LinearAssociator().fit(np.random.default_rng(0).normal(size=(3, 5)), patterns(3, 2)),
        Hopfield(rule="pseudoinverse", update="synchronous").fit(patterns(2, 6)),
    ],
    ids=lambda memory: type(memory).__name__,
)
def test_host_trained_memories_run_on_their_cores(memory):
    cues = patterns(2, memory.machine_.config.inputs, seed=3)
    with simulate(memory, frozen=True, simulator="amaranth") as chip:
        np.testing.assert_array_equal(chip.recall(cues), memory.recall(cues))


def test_a_512_neuron_sweep_that_mends_a_fifth_takes_under_5000_cycles():
    assert design_for(Hopfield(512)).recall_cycles(sweeps=1, changes=512 // 5) < 5000


@pytest.mark.slow
def test_the_512_neuron_core_matches_and_keeps_its_time():
    design = design_for(Hopfield().fit(patterns(30, 512)))
    verify(design, simulator="native", requests=200).check()
    assert count_cycles(design, requests=20)[Verb.LEARN] < 5000


@pytest.mark.parametrize("lanes", [0, 3, 128, 2.5, True])
def test_odd_lane_counts_are_refused(lanes):
    with pytest.raises(InputError, match="lanes must be a power of two from 1 to 64"):
        design_for(Hopfield(37), lanes=lanes)


def test_a_frozen_core_has_no_learning_multipliers():
    memory = LinearAssociator(16, 4)
    assert design_for(memory, frozen=True).multipliers() * 2 == design_for(memory).multipliers()
    assert Verb.LEARN not in design_for(memory, frozen=True).protocol.commands
