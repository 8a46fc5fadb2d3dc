"""RAM contents out of Verilog and into files, for tools that are slow to read them a statement a word."""

import itertools
import re
from collections.abc import Callable
from pathlib import Path

_INITIAL_BLOCKS = re.compile(
    r"^(?: *initial begin\n(?: *(\S+ ?)\[\d+\] = \d+'h[0-9a-f]+;\n)++ *end\n)++", re.MULTILINE
)
_INITIAL_WORD = re.compile(r"\[(\d+)\] = \d+'h([0-9a-f]+);")


def hoist_contents(verilog: str, directory: Path, loader: Callable[[str, str], str]) -> str:
    """Write each RAM's words for `$readmemh`. `loader(file, ram)` gives the statement that loads them."""
    numbers = itertools.count()

    def hoist(blocks: re.Match[str]) -> str:
        name = f"{next(numbers)}.mem"
        lines = (f"@{int(address):x} {word}\n" for address, word in _INITIAL_WORD.findall(blocks[0]))
        (directory / name).write_text("".join(lines))
        return f"  initial {loader(name, blocks[1])}\n"

    return _INITIAL_BLOCKS.sub(hoist, verilog)
