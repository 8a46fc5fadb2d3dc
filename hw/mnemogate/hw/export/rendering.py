"""The templates, and how text from elsewhere stays text in them."""

import json
import re
import textwrap
from importlib.metadata import version

import jinja2
from amaranth import Shape
from amaranth.lib.wiring import In

from mnemogate.hw.buses.catalog import bench_patience, ports
from mnemogate.hw.buses.registers import STATUS, RegisterMap
from mnemogate.hw.buses.uart import wire
from mnemogate.hw.contents import folder_macro
from mnemogate.hw.design import AnyDesign
from mnemogate.hw.protocol import WORK_VERBS, Outcome, Verb, placed
from mnemogate.model.modelfile import plain

from . import c_code, datasheet
from .units import Units, c_double, element, is_real


def _markdown_text(text: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#])", r"\\\1", " ".join(str(text).split()))


def _configuration(design: AnyDesign) -> dict[str, str]:
    """Each entry cut to one line, and the formats in their usual notation."""
    formats = design.machine.formats
    entries = {key: value for key, value in plain(design.config).items() if key not in {"formats", *formats}}
    texts = {
        key: textwrap.shorten(json.dumps(value), 90, placeholder=" ...") for key, value in entries.items()
    }
    return texts | {f"{quantity} format": str(format) for quantity, format in formats.items()}


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_ENVIRONMENT.filters |= {
    "c_double": c_double,
    "c_type": c_code.c_type,
    "comment": c_code.c_comment,
    "member": c_code.c_member,
    "text": _markdown_text,
}
_ENVIRONMENT.globals |= {
    "configuration": _configuration,
    "folder_macro": folder_macro,
    "sheet": datasheet,
    "element": element,
    "extractions": c_code.extractions,
    "is_real": is_real,
    "is_unrolled": c_code.is_unrolled,
    "range_faults": c_code.range_faults,
    "state_checksum": c_code.state_checksum,
    "used_words": c_code.used_words,
    "verbs": Verb,
    "work_verbs": WORK_VERBS,
    "word_terms": c_code.word_terms,
    "placed": placed,
    "version": version("mnemogate"),
    "outcomes": list(Outcome),
    "status_layout": STATUS,
    "wire": wire,
}


def render(template: str, design: AnyDesign, bus: str, name: str, **context: object) -> str:
    return _ENVIRONMENT.get_template(f"{template}.j2").render(
        name=name,
        NAME=name.upper(),
        design=design,
        protocol=design.protocol,
        bus=bus,
        units=Units(design) if design.signals else None,
        ports=[(port, each.flow == In, Shape.cast(each.shape)) for port, each in ports(design, bus).items()],
        registers=RegisterMap(design.protocol) if bus in ("axi", "wishbone") else None,
        patience=bench_patience(design, bus),
        **context,
    )
