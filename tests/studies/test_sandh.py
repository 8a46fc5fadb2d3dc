import numpy as np
import pytest

from mnemogate.model import InputError
from mnemogate.model.bcpnn import Bcpnn, capacity
from mnemogate.model.bcpnn.building import all_synapses
from mnemogate.studies.bench.bcpnn import NumpyBcpnn
from mnemogate.studies.reproduce import sandh, sandh_pruning
from mnemogate.studies.reproduce.sandh_protocol import Protocol
from tests.studies.browser import opened

THESIS = Protocol(10, seed=5)


def test_the_protocol_is_the_thesis_s_and_scales():
    assert (THESIS.loads, THESIS.alpha) == ([10, 30, 60], 1 / 30)
    assert Protocol(20, 0).loads == [80, 240, 480]
    with pytest.raises(InputError, match="size must be"):
        sandh.reproduce(size=1000)


@pytest.mark.parametrize("soft", [False, True])
def test_the_quick_mask_answers_as_a_pruned_memory_does(soft):
    trial = next(THESIS.trials(30, 1))
    memory = THESIS.thesis(soft=soft).fit(trial.patterns)
    pruned, masked = memory.prune(0.3), sandh_pruning.Masked(memory.machine_)
    masked.keep(all_synapses(pruned.machine_))
    np.testing.assert_array_equal(memory.with_machine(masked).recall(trial.cues), pruned.recall(trial.cues))


def test_rule_10_recalls_ten_patterns_from_a_tenth_of_the_synapses():
    assert THESIS.recall(THESIS.thesis(density=0.1), 10, 20).value > 0.95
    assert THESIS.recall(THESIS.thesis(density=0.1, pruning="random"), 10, 20).value < 0.2


def test_the_benchmark_s_baseline_is_the_counting_rule():
    trial, plain = next(THESIS.trials(30, 1)), NumpyBcpnn(10)
    plain.store(trial.patterns)
    plain.weigh()
    np.testing.assert_allclose(plain.weights, Bcpnn.thesis(10, 10).fit(trial.patterns).weights_, atol=1e-5)
    assert trial.score(plain.recall(trial.cues)) > 0.9
    np.testing.assert_array_equal(plain.recall(trial.cues[0])[0], plain.recall(trial.cues)[0])


def test_a_small_page_is_whole(tmp_path):
    page = sandh.reproduce(size=5, effort=0.01)
    pruning = page.tables["pruning.csv"]
    assert len(pruning[pruning.recall == sandh_pruning.HARD]) == 3 * 10 * 51
    assert (pruning["recalled low"] <= pruning.recalled).all() and pruning.recalled.between(0, 1).all()
    (tmp_path / "report.html").write_text(page.html())
    with opened(tmp_path / "report.html") as browser:
        assert browser.locator("img").count() == 9


@pytest.mark.slow
def test_the_full_page_meets_its_capacities():
    tables = sandh.reproduce(seed=11).tables
    assert (tables["capacity.csv"]["our defaults"] >= [75, 85, 56, 33]).all()
    assert (tables["claims.csv"].reproduced != "no").sum() >= 15


@pytest.mark.slow
@pytest.mark.parametrize(("slots", "least"), [(None, 540), (10, 280)])
def test_the_defaults_scale_with_size(slots, least):
    assert capacity(Bcpnn(20, 20, slots=slots), seed=11).patterns >= least
