from itertools import product

import numpy as np
import pandas as pd
import pytest

from mnemogate.model import InputError
from mnemogate.model.bcpnn import Bcpnn, capacity
from mnemogate.model.bcpnn.sparsity.twins import all_synapses
from mnemogate.studies.bench import bcpnn as bench
from mnemogate.studies.reproduce import sandh, sandh_claims, sandh_pruning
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
    trial, plain = next(THESIS.trials(30, 1)), bench.NumpyBcpnn(10)
    plain.store(trial.patterns)
    plain.weigh()
    np.testing.assert_allclose(plain.weights, Bcpnn.thesis(10, 10).fit(trial.patterns).weights_, atol=1e-5)
    assert trial.score(plain.recall(trial.cues)) > 0.9
    np.testing.assert_array_equal(plain.recall(trial.cues[0])[0], plain.recall(trial.cues)[0])


@pytest.mark.parametrize(
    ("samples", "verdict"),
    [
        ([0.02, 0.03, 0.02], "holds"),
        ([0.03, -0.02, 0.02], "undecided"),
        ([0, 0, 0], "fails"),
        ([0.9, 0.8, 0.9], "fails"),
    ],
)
def test_intervals_decide_a_claim_and_a_tie_is_no_lead(samples, verdict):
    assert sandh_claims.Check("lead", np.array(samples), 0, 0.1).verdict == verdict


def test_each_kind_of_recall_has_its_own_verdicts():
    kinds = {sandh_pruning.HARD: (0.68, 4), sandh_pruning.SOFT: (0.9, 55)}
    rows = [
        (kind, load, network, rule, density, recalled + network / 1000, sweeps if rule == 2 else 62)
        for kind, (recalled, sweeps) in kinds.items()
        for load, network, rule, density in product(
            (10, 30, 60), range(3), range(1, 11), (10, 20, 30, 50, 70, 100)
        )
    ]
    trials = pd.DataFrame(
        rows, columns=["recall", "patterns", "network", "rule", "density", "recalled", "sweeps"]
    )
    table = sandh_claims.table(trials, sandh._weights(Protocol(10, 0, 0.1))[0]).set_index("published")[
        list(kinds)
    ]
    assert table.loc["65 to 70% recalled"].tolist() == ["holds", "fails"]
    assert table.loc["Converges a little faster than rule 1"].tolist() == ["fails", "holds"]
    assert table.loc["The best at low density"].tolist() == ["fails", "fails"]


def test_every_benchmark_ratio_is_measured_in_the_same_run(monkeypatch):
    rates = iter(range(1, 100))
    monkeypatch.setattr(bench, "rate", lambda job, items: next(rates))
    assert [(each.value, each.baseline_value) for each in bench._beside_numpy(10)] == [
        (ours, (ours - 1) % 4 + 1) for ours in range(5, 13)
    ]


@pytest.mark.slow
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
    assert (tables["capacity.csv"].refined.dropna() >= [112, 92, 72]).all()
    verdicts = tables["claims.csv"][[sandh_pruning.HARD, sandh_pruning.SOFT]]
    assert ((verdicts == "holds").sum() >= 10).all() and ((verdicts == "fails").sum() >= 2).all()


@pytest.mark.slow
@pytest.mark.parametrize(("slots", "least"), [(None, 540), (10, 280)])
def test_the_defaults_scale_with_size(slots, least):
    assert capacity(Bcpnn(20, 20, slots=slots), seed=11).patterns >= least
