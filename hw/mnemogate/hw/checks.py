"""What every check sends to a core, and a sentence that says what it covered."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mnemogate.model.machine import Array, Arrays

from .buses.catalog import affordable_requests
from .design import AnyDesign
from .messages import Beats, unpack
from .protocol import NO_STAMP, WORK_VERBS, Direction, Verb
from .vectors import Script, Vectors

MOST_MIXED = 2_000
_SEVERAL = 3
_CANDIDATE_CUES = 32
_WORDS_THROUGH_THE_UART = 8


@dataclass(frozen=True)
class Check:
    """Vectors for a core that has just powered up. With `bus` "stream" they go past any adapter."""

    bus: str
    vectors: Vectors


def plan_checks(
    design: AnyDesign,
    bus: str,
    clocks: int,
    requests: int | None = None,
    seed: int = 0,
    most_words: int | None = None,
) -> list[Check]:
    """The checks of a core behind `bus`. Without `requests`, the random mix takes about `clocks` clocks.

    A request takes about a thousand clocks through the UART. So the whole state is read at the core's own
    streams, and a second check sends every verb through the line.
    """

    def check(through: str, words: int | None = most_words) -> Check:
        mixed = affordable_requests(design, clocks, 0, MOST_MIXED, through) if requests is None else requests
        return Check(through, make_vectors(design, mixed, seed, words))

    return [check("stream"), check(bus, _WORDS_THROUGH_THE_UART)] if bus == "uart" else [check(bus)]


def make_vectors(design: AnyDesign, requests: int, seed: int = 0, most_words: int | None = None) -> Vectors:
    """The power-up state, every verb several times, a random mix of `requests`, and the state again.

    The trained state gets a third of the mix. The clears come next, so that the rest fills the memory again.
    """
    script, rng = Script(design, seed), np.random.default_rng(seed)
    settings = script.machine.settings
    learning = [verb for verb in WORK_VERBS if verb in design.protocol.commands and verb != Verb.RECALL]

    # The stamp comes after the state, so that a wrong weight is named by its address.
    script.send(Verb.IDENTIFY).read_state(most_words).send(Verb.STAMP, np.array([NO_STAMP]))
    _work(script, [Verb.RECALL, *learning], rng)
    script.mix(requests // 3, clears=False)
    for _ in range(_SEVERAL):
        script.one_of_each()
    script.mix(requests - requests // 3, clears=False)
    # Random settings may have turned learning off, or made every recall end after one sweep.
    if fields := design.protocol.requests.fields.get(Verb.CONFIGURE):
        script.send(Verb.CONFIGURE, *(np.array([settings[field.name]]) for field in fields))
    _work(script, [*learning, Verb.RECALL], rng)
    return script.read_state(most_words).vectors()


def _work(script: Script, verbs: Sequence[Verb], rng: np.random.Generator) -> None:
    """Several requests of each verb. Recalls that count sweeps are chosen to take several."""
    design = script.design
    for verb in verbs:
        answer = [field.name for field in design.protocol.responses.fields[verb]]
        if verb != Verb.RECALL or "sweeps" not in answer:
            script.send(verb, *design.traffic(verb, _SEVERAL, rng))
            continue
        machine = script.machine.copy()
        now = design if design.frozen else type(design)(machine, lanes=design.lanes)
        drawn = now.workload(verb, _CANDIDATE_CUES, rng), design.traffic(verb, _CANDIDATE_CUES, rng)
        cues = [np.concatenate(parts) for parts in zip(*drawn, strict=True)]
        sweeps = machine.recall(*cues)[answer.index("sweeps")].astype(np.int64)
        # The fewest sweeps from `_SEVERAL` up come first, and then the most below that.
        best = np.lexsort((abs(sweeps - _SEVERAL), sweeps < _SEVERAL))[:_SEVERAL]
        script.send(verb, *(column[best] for column in cues))


def coverage(design: AnyDesign, checks: Sequence[Check]) -> str:
    """How often each verb was sent, and how much of the state was read, counted from the vectors."""
    protocol, vectors = design.protocol, Vectors.join([check.vectors for check in checks])
    asked, answered = _headers(vectors.requests), _headers(vectors.responses)
    is_refused = answered >> 4 != 0
    parts = {verb: f"{(asked[~is_refused] == verb).sum():,} {verb.word}" for verb in protocol.requests.fields}
    names = [field.name for field in protocol.responses.fields[Verb.RECALL]]
    if "sweeps" in names and (answered == Verb.RECALL).any():
        answers = _fields(protocol.responses, vectors.responses, Verb.RECALL, answered == Verb.RECALL)
        parts[Verb.RECALL] += f" of up to {answers[names.index('sweeps')].max():,} sweeps"
    [addresses] = _fields(protocol.requests, vectors.requests, Verb.READ, answered == Verb.READ)
    read, words = len(np.unique(addresses)), design.reference().state_words
    state = f"all {words:,}" if read == words else f"only {read:,} of {words:,}"
    return f"{', '.join(parts.values())} and {is_refused.sum():,} bad requests; {state} words of state read"


def _headers(beats: Beats) -> Array:
    return beats.data[beats.boundaries()[:-1], 0] & 0xFF


def _fields(direction: Direction, beats: Beats, verb: Verb, is_wanted: Array) -> Arrays:
    """The fields of the wanted messages, which all have this verb."""
    rows = beats.boundaries()[:-1][is_wanted, None] + np.arange(direction.beats(verb))
    return unpack(direction, verb, beats.data[rows].reshape(len(rows), rows.shape[1] * beats.data.shape[1]))
