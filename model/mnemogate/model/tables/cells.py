"""What one cell, or one column of cells, holds."""

import re
from typing import Any

import numpy as np
import pandas as pd

#: Stand for a blank among numbers. Among words they are words: "NA" may be North America.
PLACEHOLDERS = frozenset({"", "nan", "na", "n/a", "#n/a", "null", "none", "?", "-"})
_NUMBER = re.compile(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|infinity)", re.IGNORECASE)
_SPELLINGS = {
    ".": str.maketrans({"\N{MINUS SIGN}": "-"}),
    ",": str.maketrans({"\N{MINUS SIGN}": "-", ",": ".", ".": ","}),
}
_TRUTHS = {"true": 1.0, "false": 0.0}


def parse_number(cell: Any, decimal: str = ".") -> float | None:
    """The cell's value, NaN for a placeholder, or None for text."""
    if isinstance(cell, int | float | np.integer | np.floating | np.bool_):
        return float(cell)
    text = str(cell).strip().lower().translate(_SPELLINGS[decimal])
    if _NUMBER.fullmatch(text):
        return float(text)
    return np.nan if text in PLACEHOLDERS else _TRUTHS.get(text)


def spell(cell: Any) -> str:
    """A cell as text, the same for an integer and a float of equal value."""
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return str(cell).strip()


def holds_only_numbers(table: pd.DataFrame) -> bool:
    return all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in table.dtypes)


def tidy_column(column: pd.Series, decimal: str = ".") -> pd.Series:
    """Numbers if every cell is one or is blank; otherwise text without its padding. Blanks become NaN."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column
    codes, cells = pd.factorize(column.astype(object))
    cells = cells.tolist()
    words = [spell(cell) for cell in cells]
    if {word.lower() for word in words} - {""} <= _TRUTHS.keys() or not _all_numbers(cells, decimal):
        values = np.array([word or np.nan for word in words] + [np.nan], dtype=object)
        return pd.Series(values[codes], column.index, dtype=object, name=column.name)
    numbers = np.array([parse_number(cell, decimal) for cell in cells] + [np.nan])[codes]
    is_whole = np.all((np.abs(numbers) < 2**53) & (numbers == np.rint(numbers)))
    return pd.Series(numbers.astype(np.int64) if is_whole else numbers, column.index, name=column.name)


def _all_numbers(cells: list[Any], decimal: str) -> bool:
    return all(parse_number(cell, decimal) is not None for cell in cells)
