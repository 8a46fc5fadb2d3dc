"""What can be said of a memory and its core without running a tool."""

from dataclasses import asdict, dataclass
from typing import Any

from mnemogate.hw import boards
from mnemogate.hw.design import AnyDesign, design_for
from mnemogate.model.errors import InputError
from mnemogate.model.memory import AnyMemory

from .fullness import board_figures


@dataclass(frozen=True)
class Summary:
    sections: dict[str, dict[str, object]]  #: in words, by title
    figures: dict[str, Any]  #: for programs


def summarise(
    memory: AnyMemory,
    *,
    board: str | None = None,
    lanes: int | None = None,
    frozen: bool = False,
    bus: str = "stream",
) -> Summary:
    formats, status = memory.current().machine_.formats, memory.status()
    sections: dict[str, dict[str, Any]] = {
        type(memory).__name__: memory.describe(),
        "Formats": dict(formats),
        "Settings and counters": status,
    }
    figures: dict[str, Any] = {
        "estimator": type(memory).__name__,
        "memory": memory.describe(),
        "formats": {name: asdict(format) | {"notation": format.notation} for name, format in formats.items()},
        "status": status,
    }
    try:
        design = design_for(memory, lanes=lanes, frozen=frozen)
    except InputError as error:
        if board or lanes or frozen:
            raise
        return Summary(sections | {"Core": {"none": error}}, figures)
    if board is not None:
        fit = boards.best_fit(memory, board, lanes=lanes, frozen=frozen)
        design, figures["board"] = fit.design, board_figures(fit)
    sections["Core (cycles by formula)"] = core_facts(design) | {"bus": bus}
    if board is not None:
        sections["Board (estimated)"] = {board: fit}
    return Summary(sections, figures | _core_figures(design))


def core_facts(design: AnyDesign) -> dict[str, str]:
    protocol = design.protocol
    facts = {
        "lanes": str(design.lanes),
        "learns on chip": "yes" if "learn" in _verbs(design) else "no",
        "beats": f"{protocol.requests.beat_bits} bits in, {protocol.responses.beat_bits} out",
        "RAM": f"{design.ram_bits:,} bits",
    }
    facts |= {
        f"RAM: {ram.name}": f"{ram.copies} x {ram.depth:,} words x {ram.width} bits" for ram in design.rams()
    }
    for verb, timing in design.timing().items():
        cycles = f"every {timing.interval:g} clock(s), latency {timing.latency + design.shell_latency:g}"
        facts[verb.name.lower()] = f"{cycles}; {timing.note}" if timing.note else cycles
    return facts | {"fingerprint": f"{design.fingerprint:014x}"}


def _verbs(design: AnyDesign) -> list[str]:
    return [verb.name.lower() for verb in design.protocol.commands]


def _core_figures(design: AnyDesign) -> dict[str, object]:
    cycles = {f"cycles_per_{verb.name.lower()}": timing.interval for verb, timing in design.timing().items()}
    return cycles | {
        "lanes": design.lanes,
        "verbs": _verbs(design),
        "ram_bits": design.ram_bits,
        "rams": design.rams(),
        "scaling": design.signals and design.signals.numbers(),
        "fingerprint": f"{design.fingerprint:014x}",
    }
