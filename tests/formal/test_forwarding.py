# amaranth: UnusedElaboratable=no
"""Pipelines that forward words or correct sums answer as a plain memory would."""

import numpy as np
import pytest
from amaranth import Array, Cat, Mux, ResetSignal, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from mnemogate.hw.cmac.streaming.bank import Bank
from mnemogate.hw.cmac.streaming.engine import StreamingEngine
from mnemogate.hw.protocol import Verb

from .bench import Bench, replacing
from .engines import EngineBench, tiny_cmac
from .prover import check_bounded, prove, prove_by_induction, reach_covers

SLOW = pytest.mark.slow


class BankAndArray(Bench):
    """Any reads and writes, one a clock. A write is announced by `forwards`, as the bank's ports ask."""

    def __init__(self, latency, edit=None):
        super().__init__(edit)
        self.latency = latency

    def build(self, m):
        bank = self.place(Bank(1, 4, self.latency))
        rows = [bank.row]
        for _ in range(self.latency + 1):
            rows.append(Signal(2, reset_less=True))
            m.d.sync += rows[-1].eq(rows[-2])
        writes, age = Signal(reset_less=True), Signal(range(self.latency + 2), reset_less=True)
        m.d.sync += [writes.eq(bank.forwards), age.eq(age + (age <= self.latency))]
        self.assume((bank.write == writes) & (bank.data == bank.forwarded) & ~bank.is_direct)

        words, now = Signal(4, reset_less=True), Signal(4)
        m.d.comb += now.eq(words)
        with m.If(bank.write):
            m.d.comb += now.bit_select(rows[-1], 1).eq(bank.data)
        m.d.sync += words.eq(now)
        is_full = age > self.latency  # before that, the RAM's output has never been loaded
        self.assume(is_full | ~bank.forwards)
        self.claim("the_word_has_every_earlier_write", ~is_full | (bank.word == now.bit_select(rows[-2], 1)))
        self.claim(
            "the_fetched_word_lacks_only_this_write",
            ~is_full | (bank.fetched == words.bit_select(rows[3], 1)),
        )
        self.cover("a_word_is_forwarded", bank.write & (rows[-1] == rows[-2]) & (now != words))


class ProbedEngine(wiring.Component):
    """The one-step engine. A clock before `commits`, the step had the corrected sum and these `words`."""

    def __init__(self, design):
        self._engine = StreamingEngine(design.plan, design.protocol, design.machine)
        weight, tilings = signed(design.machine.formats["weight"].width), design.config.tilings
        members = {"corrected": Out(signed(weight.width + tilings)), "words": Out(weight).array(tilings)}
        request = {"valid": In(1), "request": In(self._engine.request.payload.shape()), "ready": In(1)}
        super().__init__({"commits": Out(1), "stores": Out(1), **request, **members})

    def elaborate(self, platform):
        engine = self._engine
        m, banks, control = engine.elaborate(platform), engine.banks, engine.control
        m.d.comb += [
            engine.request.valid.eq(self.valid),
            engine.request.payload.eq(self.request),
            engine.response.ready.eq(self.ready),
            self.corrected.eq(engine.corrector.scores[0]),
            self.commits.eq(Cat(bank.write for bank in banks).any()),
            self.stores.eq(control.host.active | control.stores_weights.any()),
            *(word.eq(bank.word[0]) for word, bank in zip(self.words, banks, strict=True)),
        ]
        return m


class Correction(Bench):
    """A learn or a recall on any clock, with overflows and replays."""

    def __init__(self, design, edit=None):
        super().__init__(edit)
        self.design = design

    def build(self, m):
        pipeline = self.place(ProbedEngine(self.design))
        self.assume(~pipeline.stores)
        is_wrong = self.before(pipeline.corrected != sum(pipeline.words))
        self.claim("the_corrected_sum_is_that_of_the_current_words", ~(pipeline.commits & is_wrong))
        self.cover(
            "steps_commit_back_to_back",
            pipeline.commits & self.before(pipeline.commits & (sum(pipeline.words) != 0)),
        )


class CmacAndArray(EngineBench):
    """The whole engine beside Albus's rule on an array. Requests come in the first `window` clocks only."""

    def __init__(self, design, window, edit=None):
        super().__init__(design, most=window, edit=edit)

    def build(self, m):
        self.start([Verb.LEARN, Verb.RECALL])
        request, response, clock = self.engine.request.payload, self.engine.response, Signal(6)
        m.d.sync += clock.eq(clock + 1)
        self.assume(~ResetSignal() & response.ready & (~self.asked | (clock < self.most)))
        is_due, kept = self.follow(self.asked, self.answered, self.inside, self._predict(m, request))
        self.claim("predictions_are_the_arrays", ~is_due | (response.payload.body.learn.as_value() == kept))

    def _predict(self, m, request):
        """For one input and a rate of 1."""
        machine, tilings = self.design.machine, self.design.config.tilings
        format, (level,), (target,) = (
            machine.formats["weight"],
            request.body.learn.input,
            request.body.learn.target,
        )
        weights = [Signal(signed(format.width), init=weight) for weight in machine.weights[0].tolist()]
        cells = [Array(weights[k::tilings])[(level + k) // tilings] for k in range(tilings)]
        step = (target - sum(cells) + tilings // 2).shift_right(tilings.bit_length() - 1)

        def saturated(value):
            return Mux(value < format.low, format.low, Mux(value > format.high, format.high, value))

        with m.If(self.asked & (request.verb == Verb.LEARN)):
            m.d.sync += [cell.eq(saturated(cell + step)) for cell in cells]
        return saturated(sum(cells))[: format.width]


def near_the_rails():
    design = tiny_cmac(bits=3)
    design.machine.write(np.arange(4), np.array([[3], [-4], [-2], [2]]))
    return design


DROPS_A_TAP = replacing(r"(recoded\w*) <= [^;]+;", r"\1 <= 1;")


@pytest.mark.parametrize("latency", [pytest.param(3, marks=SLOW), 6, pytest.param(8, marks=SLOW)])
def test_a_bank_is_a_plain_memory_for_all_time(latency, tmp_path):
    prove(BankAndArray(latency), tmp_path).check()


@SLOW
def test_a_bank_that_trusts_a_colliding_read_fails(tmp_path):
    assert prove(BankAndArray(6, replacing(r"hit_0 <= [^;]+;", "hit_0 <= 0;")), tmp_path).broken


@SLOW
def test_the_overlap_correction_is_exact_for_all_time(tmp_path):
    prove_by_induction(Correction(tiny_cmac(bits=2)), tmp_path, depth=15).check()


def test_a_correction_that_drops_a_tap_fails(tmp_path):
    verdict = prove_by_induction(Correction(tiny_cmac(bits=2), DROPS_A_TAP), tmp_path, depth=15)
    assert not verdict.passed


@SLOW
@pytest.mark.parametrize(("window", "depth"), [(6, 18), (4, 30)])
def test_the_cmac_predicts_as_an_array_does_to_a_depth(window, depth, tmp_path):
    check_bounded(CmacAndArray(near_the_rails(), window), tmp_path, depth).check()


@SLOW
def test_a_cmac_that_never_replays_fails(tmp_path):
    bench = CmacAndArray(near_the_rails(), 4, replacing(r"assign overflow = [^;]+;", "assign overflow = 0;"))
    assert check_bounded(bench, tmp_path, 30).broken == {"predictions_are_the_arrays"}


@SLOW
@pytest.mark.parametrize(
    "bench", [lambda: BankAndArray(6), lambda: Correction(tiny_cmac(bits=2))], ids=["bank", "correction"]
)
def test_the_assumptions_leave_the_hard_cases_in(bench, tmp_path):
    reach_covers(bench(), tmp_path, depth=16).check()
