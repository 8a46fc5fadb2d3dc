"""The BCPNN cores against their models."""

from contextlib import closing

import numpy as np
import pytest
from amaranth.hdl import Fragment, Shape
from amaranth.hdl._mem import MemoryInstance

from mnemogate.hw.bcpnn.design import BcpnnDesign
from mnemogate.hw.design import design_for
from mnemogate.hw.protocol import Verb
from mnemogate.hw.vectors import Script
from mnemogate.model import Bcpnn, InputError
from mnemogate.model.bcpnn.learning.traces import CLOCK, NOISE, PATTERNS, REGISTERS, TOTAL
from mnemogate.sim import count_cycles, simulate, verify
from mnemogate.sim.driver import ACCEPT, FULL_RATE, OFFER, Pace
from mnemogate.sim.pysim import AmaranthCore
from tests.model.bcpnn.protocol import damaged, random_patterns

ROUNDINGS = ["truncate", "half_up", "half_even", "stochastic"]


def trained(units, count=8, **parameters):
    return Bcpnn(units=units, **parameters).store(random_patterns(count, units))


def random_design(rng):
    """Draws until one is accepted; every other must be refused with a reason."""

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def modes():
        return f"{pick(*ROUNDINGS, '', '')} {pick('wrap', '', '')}"

    while True:
        units = [pick(1, 2, 3, 4, 5, 6) for _ in range(pick(2, 3, 4, 5))]
        try:
            memory = trained(
                units,
                slots=pick(None, None, 1, 2, 3, 5),
                forgetting=pick(0, 0, 1e-6, 0.05, 0.5),
                bits=pick(1, 2, 4, 5, 8, 8, 11, 16, 31, 32, 33),
                formats={
                    "trace": f"{pick('', '', 'UQ3.0', 'UQ3.3', 'UQ5.0')} {modes()}",
                    "unit": f"{pick('', '', '', '8', '27', '32')} {modes()}",
                    "weight": f"{pick('', '', 'Q2.2', 'Q8.0', 'Q2.14')} {modes()}",
                },
                soft=pick(False, False, False, True),
                step=pick(1, 0.5, 0.125),
                weight_floor=pick("auto", None, -1.0, 0.0),
                default_weight=pick("lost", "lost", "floor", "zero"),
                eviction=pick(True, True, False),
                max_sweeps=4,
            )
            return design_for(memory, lanes=pick(1, 2, 3, 5), frozen=pick(False, False, False, True))
        except InputError as error:
            assert "must be" in str(error) or "cannot" in str(error)


def built_rams(fragment):
    """Those that are read on a clock. The others are the scheduler's register files."""
    if isinstance(fragment, MemoryInstance) and fragment._read_ports[0]._domain != "comb":
        yield fragment._data.depth, Shape.cast(fragment._data.shape).width
    for child, *_ in fragment.subfragments:
        yield from built_rams(child)


# Seed 4 is a soft core of one lane, whose long sweeps take Icarus a minute.
@pytest.mark.parametrize(
    "seed", [n if n < 8 and n != 4 else pytest.param(n, marks=pytest.mark.slow) for n in range(150)]
)
def test_any_configuration_is_refused_or_matches(seed):
    design = random_design(np.random.default_rng(seed))
    verify(design, simulator="icarus", requests=150, seed=seed).check()
    listed = [(max(ram.depth, 2), ram.width) for ram in design.rams() for _ in range(ram.copies)]
    assert sorted(built_rams(Fragment.get(design.engine(), None))) == sorted(listed)


@pytest.mark.parametrize(
    "options",
    [{"slots": 3, "forgetting": 0.05}, pytest.param({"soft": True, "lanes": 2}, marks=pytest.mark.slow)],
    ids=["sparse", "soft"],
)
def test_a_long_mix_matches(options):
    parameters = {name: value for name, value in options.items() if name != "lanes"}
    design = design_for(trained([6, 4, 5, 6, 3], **parameters), lanes=options.get("lanes", 3))
    verify(design, simulator="native", requests=20_000).check()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "options", "lanes", "frozen", "requests"),
    [
        (10, {}, 10, False, 1_000_000),
        (10, {}, 1, False, 100_000),
        (10, {"slots": 5, "forgetting": 1 / 30}, 4, False, 1_000_000),
        (10, {"slots": 5}, 4, True, 1_000_000),
        (10, {"soft": True}, 2, False, 50_000),
        (30, {"slots": 6}, 6, False, 5_000),
    ],
)
def test_full_sized_cores_match(size, options, lanes, frozen, requests):
    design = design_for(trained([size] * size, 40, **options), lanes=lanes, frozen=frozen)
    verify(design, simulator="native", requests=requests).check()


@pytest.mark.parametrize("hypercolumns", [2, 3])
def test_each_round_has_its_own_biases(hypercolumns):
    """With nothing known, only the biases decide. The shortest rounds leave the least time to read them."""
    commonest = list(range(1, hypercolumns + 1))
    memory = Bcpnn(hypercolumns, 4, max_sweeps=1).store([commonest] * 5 + [[0] * hypercolumns])
    with simulate(memory, lanes=1, simulator="amaranth") as chip:
        assert chip.recall([-1] * hypercolumns).tolist() == commonest


@pytest.mark.parametrize("frozen", [False, True])
def test_deep_rams_in_banks(frozen, monkeypatch):
    monkeypatch.setattr("mnemogate.hw.bcpnn.stores.banks._BANK_BITS", 3)
    design = design_for(trained([3, 2, 4], slots=2, max_sweeps=3), lanes=2, frozen=frozen)
    assert [(ram.depth, ram.copies) for ram in design.rams() if ram.weights] == [(8, 3), (2, 1), (1, 1)]
    verify(design, simulator="icarus", requests=300).check()


@pytest.mark.parametrize("parameters", [{"forgetting": 0.3}, {"slots": 2}])
def test_the_extra_stages_of_a_large_core(parameters, monkeypatch):
    monkeypatch.setattr("mnemogate.hw.bcpnn.lanes._NEARBY_UNITS", 0)
    design = design_for(trained([3, 2, 4], max_sweeps=3, **parameters), lanes=2)
    assert design.store.stages["address"] == 1
    verify(design, simulator="icarus", requests=100).check()


@pytest.mark.parametrize("frozen", [False, True])
def test_a_wide_sparse_core_sums_by_slot(frozen):
    design = design_for(trained([3, 24, 9], slots=3, max_sweeps=3), lanes=2, frozen=frozen)
    assert design.plan.slots == 3
    verify(design, simulator="icarus", requests=150).check()


@pytest.mark.parametrize(
    "rounding", [pytest.param(each, marks=[pytest.mark.slow] * (each != "stochastic")) for each in ROUNDINGS]
)
def test_gains_from_a_rom_are_the_models(rounding, monkeypatch):
    monkeypatch.setattr("mnemogate.hw.bcpnn.learning.pairs._MANY_LANES", 2)
    design = design_for(trained([3, 2, 4], max_sweeps=2, formats={"trace": rounding}), lanes=2)
    assert [ram.copies for ram in design.rams() if ram.is_logic] == [2]
    verify(design, simulator="icarus", requests=300).check()


def test_the_largest_ratio_saturates_when_rounding_carries_it():
    """Full pair traces and total over empty unit traces. Whole-number weights round up the most."""
    script = Script(design_for(Bcpnn(2, 2, formats={"weight": "Q5.0"}), lanes=2))
    addresses = np.arange(script.machine.state_words - len(REGISTERS) + TOTAL + 1)
    scalars = np.where(addresses == addresses[-1], 0xFFFF, 0)
    script.send(Verb.WRITE, addresses, np.full((len(addresses), 2), 255), scalars)
    assert script.machine.recall(np.array([[0, 1]]), np.zeros(1))[3] == [2 * 15]
    script.send(Verb.RECALL, [[0, 1]], [0])
    verify(script.design, simulator="amaranth", vectors=script.vectors(), pace=FULL_RATE).check()


def test_a_slow_rescale_keeps_the_answers_that_wait_behind_it():
    """Every context is full when the total reaches its ceiling, and the counts of 1 survive."""
    units = [3, 3]
    memory = Bcpnn(2, 3, formats={"trace": "UQ3.3"}, max_sweeps=4).store([[2, 2]])
    script = Script(design_for(memory, lanes=2))
    contexts, rng = script.design.plan.contexts, np.random.default_rng(0)
    while not script.machine.status()["rescales"]:
        script.send(Verb.RECALL, random_patterns(contexts - 1, units, 1), np.zeros(contexts - 1, int))
        script.send(Verb.LEARN, rng.integers(2, size=(1, 2)))
        if script.machine.status()["patterns"] == 2:
            script.send(Verb.LEARN, rng.integers(2, size=(55, 2)))
    assert script.machine.values[2, 5] == 1 << 3
    slow_reader = Pace(np.array([OFFER] * 60 + [OFFER | ACCEPT], np.uint8))
    verify(script.design, simulator="icarus", vectors=script.read_state().vectors(), pace=slow_reader).check()


def test_registers_at_their_limits():
    """The counter saturates, the clock wraps, the noise sticks at zero, and a full total rescales."""
    units = [3, 3, 2]
    script = Script(design_for(trained(units, forgetting=0.5, slots=2), lanes=2))
    first_register, top = script.machine.state_words - len(REGISTERS), (1 << 32) - 1

    def set_then_learn(register, code):
        script.send(Verb.WRITE, [first_register + register], [[0, 0]], [[0, 0]], [0], [code])
        script.send(Verb.LEARN, random_patterns(4, units, register)).send(Verb.RECALL, [[0, -1, 1]], [0])
        script.read_state()

    for register, code in [
        (PATTERNS, top - 1),
        (TOTAL, top),
        (CLOCK, top),
        (CLOCK, 0),
        (NOISE, 0),
    ]:
        set_then_learn(register, code)
    assert script.machine.status()["patterns"] == top and script.machine.status()["rescales"] > 1
    script.send(Verb.CLEAR).send(Verb.RECALL, [[-1, -1, -1], [2, 2, 1]], [0, 0]).read_state()
    verify(script.design, simulator="icarus", vectors=script.vectors(), pace=FULL_RATE).check()


@pytest.mark.parametrize(
    ("parameters", "options"),
    [
        ({}, {"lanes": 4}),
        ({}, {"lanes": 2, "frozen": True}),
        ({"slots": 2}, {"lanes": 1}),
        ({"slots": 1}, {"lanes": 2}),
        pytest.param({"soft": True}, {"lanes": 2}, marks=pytest.mark.slow),
    ],
)
def test_the_stated_timing_is_true(parameters, options, monkeypatch):
    monkeypatch.setattr("mnemogate.hw.bcpnn.design._FEWEST_UNITS_BY_SLOT", 6)
    units, sweeps = [3, 6, 3, 3], 5 if "soft" in parameters else 2
    design = design_for(trained(units, 3, max_sweeps=sweeps, **parameters), **options)
    cues, clamps = random_patterns(400, units, 1), np.zeros(400, int)
    cues = cues[design.machine.recall(cues, clamps)[1] == sweeps]
    requests, script = {Verb.RECALL: (cues, clamps), Verb.LEARN: (cues,)}, Script(design)

    def cycles(verb, count):
        """After a recall, which waits for any learn that is still under way."""
        core.run(script.send(Verb.RECALL, cues[:1], clamps[:1]).take().requests).checked()
        vectors = script.send(verb, *(field[:count] for field in requests[verb])).take()
        run = core.run(vectors.requests)
        assert run.mismatch(vectors, design.protocol) is None
        return run.cycles

    # Overlapped recalls leave in bursts, and this many make whole bursts.
    burst = 6 if design.plan.contexts > 1 else 1
    with closing(AmaranthCore(design)) as core:
        for verb, stated in reversed(design.timing().items()):
            assert cycles(verb, 1) == stated.latency + design.shell_latency
            assert cycles(verb, 2 * burst + 1) - cycles(verb, burst + 1) == burst * stated.interval


@pytest.mark.slow
def test_the_default_core_answers_the_models_calls_within_its_cycle_budget():
    units, patterns = [10] * 10, random_patterns(40, [10] * 10)
    cues, memory = damaged(patterns, units), Bcpnn(10, 10).started()
    with simulate(memory) as chip:
        recalled = chip.store(patterns).recall_details(cues)
        weights, familiarity = chip.weights_, chip.familiarity(cues)
    np.testing.assert_equal(recalled, memory.store(patterns).recall_details(cues))
    np.testing.assert_array_equal(weights, memory.weights_)
    np.testing.assert_array_equal(familiarity, memory.familiarity(cues))
    cycles = count_cycles(design_for(memory))
    assert cycles[Verb.LEARN] <= 12 and cycles[Verb.RECALL] <= 23


def test_ram_follows_the_synapses_kept_and_shrinks_when_frozen():
    memory = trained([30] * 30)
    dense, sparse = (design_for(trained([30] * 30, slots=slots)) for slots in (None, 6))
    synapses = sum(ram.bits for ram in sparse.rams() if ram.weights)
    assert synapses == 900 * 30 * (6 * 13 + 8) and sparse.ram_bits < 1.04 * synapses
    dense = dense.ram_bits
    assert dense == pytest.approx(900 * 900 * 8, rel=0.01)
    assert design_for(memory.quantize(formats={"weight": 3}), frozen=True).ram_bits < 0.38 * dense


@pytest.mark.parametrize(
    ("memory", "lanes", "message"),
    [(Bcpnn(4, 4), 5, "lanes"), (Bcpnn(2, 300), 1, "units"), (Bcpnn(100, 100, slots=1), 50, "over 2,048")],
)
def test_cores_that_cannot_be_built_are_refused(memory, lanes, message):
    with pytest.raises(InputError, match=message):
        BcpnnDesign(memory.started().machine_, lanes=lanes)
