"""Random requests that a core must refuse."""

import numpy as np

from mnemogate.model.machine import Array

from .design import AnyDesign
from .inputs.traffic import any_traffic
from .messages import WORD_BITS, Beats, pack
from .protocol import HEADER_BITS, Outcome, Verb


def bad_request(design: AnyDesign, rng: np.random.Generator) -> tuple[Beats, Outcome]:
    """One request, and the reason that the core must give."""
    direction = design.protocol.requests
    verb = Verb(int(rng.choice(list(direction.fields))))
    outcome = Outcome(int(rng.integers(1, len(Outcome))))
    if outcome == Outcome.OUT_OF_RANGE and (message := _out_of_range(design, rng)) is not None:
        return Beats.of_messages(message, direction.beat_bits), outcome
    lengths = list(range(1, 2 * direction.most_beats + 3))
    header = int(verb)
    if outcome == Outcome.WRONG_LENGTH:
        lengths.remove(direction.beats(verb))
    else:
        outcome = Outcome.UNKNOWN_VERB
        while header in direction.fields:
            header ^= 1 << int(rng.integers(HEADER_BITS))
    words = rng.choice(lengths) * direction.beat_bits // WORD_BITS
    message = rng.integers(1 << WORD_BITS, size=(1, words), dtype=np.uint32)
    message[0, 0] = int(message[0, 0]) >> HEADER_BITS << HEADER_BITS | header
    return Beats.of_messages(message, direction.beat_bits), outcome


def _out_of_range(design: AnyDesign, rng: np.random.Generator) -> Array | None:
    """A valid request with one element moved past its limit, if the layout has any limit."""
    direction = design.protocol.requests
    gaps = [
        (verb, position, element, near, far)
        for verb, fields in direction.fields.items()
        for position, field in enumerate(fields)
        for element, high in enumerate(field.highs)
        for near, far in ((high + 1, field.span[1]), (field.low - 1, field.span[0]))
        if field.span[0] <= near <= field.span[1]
    ]
    if not gaps:
        return None
    verb, position, element, near, far = gaps[rng.integers(len(gaps))]
    fields = [np.array(field, np.int64) for field in any_traffic(design, verb, 1, rng)]
    value = near if rng.random() < 0.5 else rng.integers(min(near, far), max(near, far), endpoint=True)
    fields[position].flat[element] = value
    return pack(direction, verb, fields)
