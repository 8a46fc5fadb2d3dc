"""The scheduler: it holds several requests, decides whose walk comes next, and answers them in order."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from mnemogate.model.bcpnn.recall.machine import SWEEP_BITS

from ...datapath import register
from ...protocol import Protocol, Verb
from ...streams import message_layout
from ..addresses import job_layout, request_layout
from ..lanes import Lanes
from ..logic import RegisterFile, select
from .argmax import score_layout, verdict_layout

#: Clocks from a verdict to the next sweep or the response, and from a learn's start to its response.
SCHEDULING = 1


class Scheduler(wiring.Component):
    """Each request waits in a *context*, one of a ring, from when it is admitted until it is answered.

    Requests start in order. Recalls overlap, and one that needs another sweep goes before a new request.
    A learn or a clear waits until no recall is running, and is answered as it starts.

    The learner says when it is `due` to rescale, when it `takes_changes`, and when it is `quiet`, with
    every change written. `current` and `changing` describe the address generator's job. No recall starts
    while it `is_held`.
    """

    def __init__(self, lanes: Lanes, protocol: Protocol) -> None:
        self._lanes, self._learns = lanes, Verb.LEARN in protocol.commands
        super().__init__(
            {
                "work": In(stream.Signature(message_layout(protocol.requests))),
                "results": Out(stream.Signature(message_layout(protocol.responses))),
                "idle": Out(1),
                "max_sweeps": In(SWEEP_BITS),
                "jobs": Out(stream.Signature(job_layout(lanes))),
                "current": In(job_layout(lanes)),
                "changing": In(1),
                "request": Out(request_layout(lanes)),
                "verdict": In(verdict_layout(lanes)),
                "score": In(score_layout(lanes)),
                "is_held": In(1),
                "due": In(1),
                "takes_changes": In(1, init=1),
                "quiet": In(1, init=1),
            }
        )
        # Positions in the ring have one more bit than a context, which tells a full ring from an empty one.
        self._admitted, self._started, self._answered = (
            Signal(ceil_log2(lanes.contexts) + 1, name=name) for name in ("admitted", "started", "answered")
        )
        self._running, self._unscored, self._again = (
            Signal(lanes.contexts, name=name) for name in ("running", "unscored", "again")
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        kinds = self._admit(m)
        starts_recall, resumes = self._start(m, kinds)
        sweeps = self._count_sweeps(m)
        answers, goes_on, stops = self._judge(m)
        self._respond(m, kinds, answers, sweeps)
        started, judged = self._flag(starts_recall, self._started[:-1]), self.verdict.context
        m.d.sync += [
            self._running.eq(self._running & ~self._flag(stops, judged) | started),
            self._unscored.eq(self._unscored & ~self._flag(self.score.valid, self.score.context) | started),
            self._again.eq(self._again & ~resumes | self._flag(goes_on, judged)),
        ]
        return m

    def _file(self, m: Module, name: str, width: int) -> RegisterFile:
        return RegisterFile(m, name, width, self._lanes.contexts)

    def _flag(self, condition: Value, context: Value) -> Value:
        """A bit for each context, with this one's set if the condition holds."""
        return Cat(condition & (context == each) for each in range(self._lanes.contexts))

    def _admit(self, m: Module) -> RegisterFile | None:
        """Put a request into the next context. A learner also files whether each is a learn, or a clear."""
        verb, body, context = self.work.payload.verb, self.work.payload.body, self._admitted[:-1]
        cues, kinds = Cat(body.recall.cue), None
        if self._learns:
            cues = Mux(verb == Verb.LEARN, Cat(Cat(unit, 0) for unit in body.learn.pattern), cues)
            kinds = self._file(m, "kinds", 2)
            kinds.write(self.work.ready, context, Cat(verb == Verb.LEARN, verb == Verb.CLEAR))
        # A learn is answered early, so its context can be free while its pattern is still being read.
        is_in_use = self.changing & (self.current.context == context)
        is_full = self._admitted ^ self._answered == self._lanes.contexts
        admits = self.work.valid & self.work.ready
        m.d.sync += self.work.ready.eq(~is_full & ~is_in_use & ~admits)
        with m.If(admits):
            m.d.sync += self._admitted.eq(self._admitted + 1)

        requests = self._file(m, "requests", len(cues) + 1)
        requests.write(self.work.ready, context, Cat(cues, body.recall.clamp))
        m.d.comb += Cat(self.request.cues, self.request.clamp).eq(requests.read(self.current.context))
        return kinds

    def _start(self, m: Module, kinds: RegisterFile | None) -> tuple[Value, Value]:
        """Offer the next job. Returns whether a new recall starts, and a flag for one that resumes."""
        job, again = self.jobs.payload, self._again
        learn, clear = kinds.read(self._started[:-1]) if kinds else (Const(0), Const(0))
        may_start = Mux(learn | clear, self.takes_changes & ~self._running.any(), self.quiet & ~self.is_held)
        is_new = (self._started != self._admitted) & may_start & ~self.due & ~again.any()
        earliest = Cat(flag & ~again[:each].any() for each, flag in enumerate(again))
        m.d.comb += [
            self.jobs.valid.eq(is_new | again.any() | (self.due & self.takes_changes)),
            job.first.eq(~again.any()),
            job.context.eq(self._started[:-1]),
            job.change.rescale.eq(self.due),
            Cat(job.change.learn, job.change.clear).eq(Mux(self.due | again.any(), 0, Cat(learn, clear))),
        ]
        for context, flag in enumerate(earliest):
            with m.If(flag):
                m.d.comb += job.context.eq(context)
        with m.If(is_new & self.jobs.ready):
            m.d.sync += self._started.eq(self._started + 1)
        return is_new & self.jobs.ready & ~learn & ~clear, Mux(self.jobs.ready, earliest, 0)

    def _count_sweeps(self, m: Module) -> RegisterFile:
        """The count rises in a job's first clock, so `final` is right by its last token."""
        sweeps, context = self._file(m, "sweeps", SWEEP_BITS), self.current.context
        count, begins = sweeps.read(context), self.jobs.valid & self.jobs.ready
        odd = Signal(reset_less=True)
        sweeps.write(
            register(m, begins, "begun") & ~self.changing, context, Mux(self.current.first, 1, count + 1)
        )
        m.d.sync += odd.eq(odd ^ begins)
        m.d.comb += [self.request.final.eq(count == self.max_sweeps), self.request.odd.eq(odd)]
        return sweeps

    def _judge(self, m: Module) -> tuple[RegisterFile, Value, Value]:
        """Gather the rounds' verdicts. Returns the file of answers, and whether a recall goes on or stops."""
        lanes, verdict = self._lanes, self.verdict
        earlier = Signal(len(Cat(verdict.winners)) * (lanes.rounds - 1) + 2, reset_less=True)
        is_first_round = verdict.round == 0 if lanes.rounds > 1 else Const(1)
        settled = verdict.unchanged & (is_first_round | earlier[0])
        alternates = verdict.repeated & (is_first_round | earlier[1])
        winners = Cat(earlier[2:], verdict.winners)
        with m.If(verdict.valid):
            m.d.sync += earlier.eq(Cat(settled, alternates, winners[len(Cat(verdict.winners)) :]))

        ends = verdict.valid & (verdict.round == lanes.rounds - 1)
        pattern = winners[: lanes.config.hypercolumns * lanes.unit_bits]
        answers = self._file(m, "answers", len(pattern) + 1)
        answers.write(ends, verdict.context, Cat(pattern, settled))
        m.d.comb += self.request.states.eq(answers.read(self.current.context))
        stops = settled | alternates | verdict.final
        return answers, ends & ~stops, ends & stops

    def _respond(
        self, m: Module, kinds: RegisterFile | None, answers: RegisterFile, sweeps: RegisterFile
    ) -> None:
        context, response = self._answered[:-1], self.results.payload
        scores = self._file(m, "scores", len(self.score.familiarity))
        scores.write(self.score.valid, self.score.context, self.score.familiarity)
        learn, clear = kinds.read(context) if kinds else (Const(0), Const(0))
        answer, is_unfinished = answers.read(context), select(list(self._running | self._unscored), context)
        m.d.comb += [
            self.results.valid.eq((self._answered != self._started) & ~is_unfinished),
            response.verb.eq(Mux(learn, Verb.LEARN, Mux(clear, Verb.CLEAR, Verb.RECALL))),
            response.body.recall.eq(Cat(answer[:-1], sweeps.read(context), answer[-1], scores.read(context))),
            self.idle.eq((self._answered == self._admitted) & self.quiet),
        ]
        with m.If(self.results.valid & self.results.ready):
            m.d.sync += self._answered.eq(self._answered + 1)
