"""What the datasheet works out: where each column sits, a timing diagram and a worked recall."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mnemogate.hw.buses.ports import PortMap, bare_latency
from mnemogate.hw.deframer import gathering_latency
from mnemogate.hw.design import AnyDesign
from mnemogate.hw.inputs.traffic import plain_fields, raw_fields
from mnemogate.hw.messages import pack
from mnemogate.hw.protocol import HEADER_BITS, Field, Verb, placed
from mnemogate.hw.signals import Named
from mnemogate.model.inputs import Binned, Bipolar, Categories, Scaled, Uniform
from mnemogate.model.machine import Array, Arrays

_MOST_DRAWN_CLOCKS = 14
_LETTERS_A_CLOCK = 4
_PREFIXES = {"ports": ("in_", "out_"), "axi": ("s_axis_t", "m_axis_t")}


def bit_range(offset: int, bits: int) -> str:
    return f"{offset + bits - 1}:{offset}"


def element_bits(field: Field, index: int) -> str:
    """Of one element of a message's first field."""
    return bit_range(HEADER_BITS + index * field.bits, field.bits)


def raw_bits(design: AnyDesign) -> dict[str, str]:
    fields = design.protocol.requests.fields.get(Verb.RECALL_RAW, ())
    return {field.name: bit_range(offset, field.total_bits) for field, offset in placed(fields)}


def conversion(signal: Named, *, is_input: bool = True) -> str:
    """How the column's value and its code are related, in words."""
    column = signal.column
    if isinstance(column, Scaled):
        return f"value = {column.offset!r} + {column.scale * signal.step!r} x code"
    if isinstance(column, Bipolar):
        return f"{column}; code = state / {signal.step!r}"
    assert isinstance(column, Uniform | Binned | Categories)
    return f"{column}; a blank is {column.blank}" if is_input and column.takes_blanks else str(column)


def latency(design: AnyDesign, verb: Verb, bus: str) -> float:
    return design.timing()[verb].latency + (bare_latency(design) if bus == "ports" else design.shell_latency)


def interval(design: AnyDesign, verb: Verb, bus: str) -> float:
    """An unbuffered shell takes no request while another is in the input stage."""
    waits = bus != "ports" and not design.buffered
    return design.timing()[verb].interval + waits * gathering_latency(design.protocol)


def timing_diagram(design: AnyDesign, bus: str) -> str:
    """One recall on an idle core, from the clock of its final beat to that of its response's first."""
    answered = round(latency(design, Verb.RECALL, bus))
    clocks: list[int | None] = list(range(-1, answered + 2))
    if len(clocks) > _MOST_DRAWN_CLOCKS:
        clocks[4:-3] = [None]
    asking, answering = _PREFIXES.get(bus, ("request_", "response_"))
    data = "*" if bus == "ports" else "data"
    rows = {
        "clock": ["" if clock is None or clock < 0 else str(clock) for clock in clocks],
        "": ["‾‾__" for _ in clocks],
        f"{asking}valid": ["‾‾‾‾" if clock == 0 else "____" for clock in clocks],
        f"{asking}{data}": ["<==>" if clock == 0 else "----" for clock in clocks],
        f"{answering}valid": ["‾‾‾‾" if clock == answered else "____" for clock in clocks],
        f"{answering}{data}": ["<==>" if clock == answered else "----" for clock in clocks],
    }
    lines = []
    for label, cells in rows.items():
        drawn = (" .." if clock is None else cell for clock, cell in zip(clocks, cells, strict=True))
        lines.append(f"{label:15}" + "".join(cell.ljust(_LETTERS_A_CLOCK) for cell in drawn))
    return "\n".join(line.rstrip() for line in lines)


@dataclass(frozen=True)
class Example:
    """One recall and the model's answer, for a core that has just powered up."""

    verb: Verb
    request: list[int]  #: 32-bit words, lowest first
    response: list[int]
    ports: dict[str, int]  #: the same, at a bare core's ports
    given: dict[str, str]  #: each column's or field's code, with what it stands for
    answered: dict[str, str]


def worked_example(design: AnyDesign) -> Example:
    protocol, signals = design.protocol, design.signals
    verb, fields = _typical_recall(design)
    plain = fields if verb == Verb.RECALL else plain_fields(protocol.inputs, fields)
    answers = design.reference().recall(*plain)
    [request] = pack(protocol.requests, verb, fields)
    [response] = pack(protocol.responses, Verb.RECALL, answers)

    named = PortMap(design)
    sides = (named.requests[verb], request), (named.responses[verb], response)
    ports = {port.name: _value_in(words, port.offset, port.field) for each, words in sides for port in each}
    given = dict(_listed(protocol.requests.fields[Verb.RECALL], plain, signals.inputs if signals else ()))
    converted = (each.field.name for each in protocol.inputs if each.stairs)
    given |= {name: f"{ports[f'in_{name}']}, as it is" for name in converted}
    answered = _listed(protocol.responses.fields[Verb.RECALL], answers, signals.outputs if signals else ())
    return Example(verb, request.tolist(), response.tolist(), ports, given, dict(answered))


def _typical_recall(design: AnyDesign) -> tuple[Verb, Arrays]:
    """In its raw form if it has one, with codes from the range that training saw."""
    protocol, rng = design.protocol, np.random.default_rng(0)
    fields = tuple(np.asarray(each, np.int64) for each in design.workload(Verb.RECALL, 1, rng))
    if not (design.signals and protocol.inputs):
        return Verb.RECALL, fields
    seen = {each.name: each.column.whole for each in design.signals.inputs if each.raw.stairs}
    codes = zip(
        protocol.requests.fields[Verb.RECALL_RAW], raw_fields(protocol.inputs, fields, rng), strict=True
    )
    return Verb.RECALL_RAW, tuple(
        np.clip(code, *(seen.get(field.name) or field.span)) for field, code in codes
    )


def _value_in(words: Array, offset: int, field: Field) -> int:
    message = int.from_bytes(words.astype("<u4").tobytes(), "little")
    value = message >> HEADER_BITS + offset & (1 << field.total_bits) - 1
    return value - (1 << field.bits) if field.count is None and value > field.span[1] else value


def _listed(
    fields: tuple[Field, ...], values: tuple[Array, ...], signals: tuple[Named, ...]
) -> Iterator[tuple[str, str]]:
    """`signals`, if there are any, name the first field's elements."""
    for signal, code in zip(signals, np.ravel(values[0]).tolist(), strict=False):
        yield signal.name, f"{code}, which stands for {_meaning(signal, code)}"
    for field, value in list(zip(fields, values, strict=True))[bool(signals) :]:
        yield field.name, ", ".join(map(str, np.ravel(value).tolist()))


def _meaning(signal: Named, code: int) -> str:
    column = signal.column
    if isinstance(column, Scaled):
        return f"{code * signal.step * column.scale + column.offset:.6g}"
    if isinstance(column, Bipolar):
        return f"the state {code * signal.step:+.6g}" if code else "a blank"
    assert isinstance(column, Uniform | Binned | Categories)
    if not 0 <= code < column.value_levels:
        return "a blank"
    return column.words[code] if column.words else f"about {column.decode(np.array([code]))[0]:.6g}"
