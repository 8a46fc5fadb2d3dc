import numpy as np
import pytest

from mnemogate.hw.design import design_for
from mnemogate.hw.protocol import Verb
from mnemogate.hw.vectors import Script
from mnemogate.model import Bcpnn, InputError
from mnemogate.model.bcpnn import PRUNING_RULES, noisy_cues, partial_cues, random_patterns
from mnemogate.sim import count_cycles, simulate, verify


def trained(units, count=8, **options):
    patterns = random_patterns(count, len(units), units, random_state=0)
    return Bcpnn(units=units, max_sweeps=6, **options).fit(patterns), patterns


def cues_for(patterns, units):
    return np.concatenate(
        [noisy_cues(patterns, units, random_state=1), partial_cues(patterns, random_state=1)]
    )


@pytest.mark.parametrize("rule", PRUNING_RULES)
def test_every_rule_recalls_exactly(rule):
    units = [5, 3, 6, 4]
    memory, patterns = trained(units)
    design, cues = design_for(memory.prune(0.4, rule), lanes=3), cues_for(patterns, units)
    script = Script(design).send(Verb.RECALL, cues, np.arange(len(cues)) % 2).read_state()
    verify(design, simulator="amaranth", vectors=script.vectors()).check()


@pytest.mark.slow
@pytest.mark.parametrize("rule", PRUNING_RULES)
def test_every_rule_at_the_size_of_the_thesis(rule):
    memory = Bcpnn.thesis(10, 10, forgetting=1 / 30).fit(random_patterns(30, 10, 10, random_state=0))
    verify(design_for(memory.prune(0.3, rule).quantize()), simulator="native", requests=20_000).check()


@pytest.mark.parametrize(
    ("units", "density", "lanes", "options"),
    [
        ([3, 5, 4], 0.5, 2, {}),
        ([3, 5, 4], 0.0, 1, {}),
        ([1, 1], 1.0, 2, {}),
        ([2, 1, 7, 4, 2], 1.0, 1, {"bits": 2}),
        ([4, 4, 4], 0.03, 3, {"bits": 16}),
        ([3, 2, 3], 0.6, 2, {"soft": True}),
    ],
)
def test_any_request_matches_the_model(units, density, lanes, options):
    memory = trained(units, **options)[0].prune(density)
    verify(design_for(memory, lanes=lanes), simulator="icarus", requests=80).check()


@pytest.mark.slow
def test_a_rewired_network_loads_and_keeps_its_timing():
    patterns = random_patterns(6, 6, 6, random_state=0)
    memory, cues = Bcpnn(6, 6, max_sweeps=6).rewire(patterns, 0.3), cues_for(patterns, 6)
    with simulate(memory, lanes=4) as chip:
        for ours, theirs in zip(memory.recall_details(cues), chip.recall_details(cues), strict=True):
            np.testing.assert_array_equal(ours, theirs)
        with pytest.raises(InputError, match="cannot learn"):
            chip.store(patterns)
    design = design_for(memory, lanes=4)
    verify(design, simulator="native", requests=3000).check()
    design = design_for(memory.configure(max_sweeps=2), lanes=4)
    assert count_cycles(design)[Verb.RECALL] == pytest.approx(design.timing()[Verb.RECALL].interval, rel=0.1)


def test_ram_follows_the_synapses_kept():
    memory = trained([20] * 20, 100)[0]
    bits = {density: design_for(memory.prune(density)).ram_bits for density in (0.1, 0.2, 0.4)}
    per_synapse = [bits[density] / (density * 400 * 380) for density in bits]
    assert min(per_synapse) > 13 and max(per_synapse) < 19
    assert bits[0.1] < design_for(memory, frozen=True).ram_bits / 4
