"""Where a table sits among a file's rows, and how its cells are written. Decided from the first rows."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from ..errors import InputError
from .cells import PLACEHOLDERS, parse_number

Rows = Sequence[Sequence[str]]

_COMMA_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?[0-9]*,[0-9]+([eE][-+]?[0-9]+)?")
_POINT_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?[0-9]*\.[0-9]+([eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"[-+\N{MINUS SIGN}]?[1-9][0-9]{0,2},[0-9]{3}")


def split_rows(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    if delimiter == " ":
        return [line.removeprefix("#").split() for line in lines]
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows]


def find_delimiter(lines: Sequence[str]) -> str:
    """The first that splits most rows. Commas come late because they also occur inside numbers."""
    filled = [line for line in lines if line.strip()]
    for delimiter in "\t;|,":
        rows = split_rows(filled, delimiter)
        if 2 * sum(len(row) > 1 for row in rows) > len(rows) or len(rows[-1]) == len(rows[0]) > 1:
            return delimiter
    last = filled[-1].split()
    if len(last) > 1 and all(map(_is_number, last)):
        return " "
    return next((delimiter for delimiter in "\t;" if delimiter in filled[-1]), ",")


def find_decimal(rows: Rows, delimiter: str) -> str | None:
    """The decimal mark, or None if these rows do not show it. 1,234 shows it only between semicolons."""
    cells = [cell for row in rows for cell in row]
    commas = [cell for cell in cells if "," in cell and _COMMA_NUMBER.fullmatch(cell)]
    points = sum(1 for cell in cells if _POINT_NUMBER.fullmatch(cell))
    if len(commas) >= max(points, 1) and (delimiter == ";" or not all(map(_THOUSANDS.fullmatch, commas))):
        return ","
    return "." if points else None


def find_header(rows: Rows, source: str) -> tuple[list[str] | None, int]:
    """The column names, if the file has any, and the position of the first row of data."""
    filled = [position for position, row in enumerate(rows) if any(row)]
    if not filled:
        raise InputError(f"{source} is empty")
    top = _below_title(rows, filled)
    first, below = rows[top], [rows[position] for position in filled if position > top]
    verdict = _holds_names(first, below)
    if verdict is None:
        shown = ", ".join(first[:4]) + ", ..." * (len(first) > 4)
        raise InputError(
            f"{source}, row {top + 1}: cannot tell whether {shown} "
            "are column names or data; give the file a header row whose names are not numbers"
        )
    if verdict:
        return [re.sub(r"^#\s+", "", first[0]), *first[1:]], top + 1
    return None, top


def _is_number(cell: str) -> bool:
    return parse_number(cell) is not None or parse_number(cell, ",") is not None


def _is_word(cell: str) -> bool:
    return not _is_number(cell)


def _count(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _below_title(rows: Rows, filled: list[int]) -> int:
    """The first row that is not a title, a comment or a note above the header."""
    width = Counter(_count(rows[position]) for position in reversed(filled)).most_common(1)[0][0]
    for position, following in pairwise(filled):
        row, next_row = rows[position], rows[following]
        if not any(map(_is_word, row)):
            break
        is_comment = row[0].startswith("#") and (next_row[0].startswith("#") or _count(row) != width)
        is_lone = _count(row) == 1 < _count(next_row)
        is_note = any(map(_is_word, next_row)) and (
            is_lone or _is_set_apart(rows, position, width) or _has_names_below(rows, position, width)
        )
        if not (is_comment or is_note):
            return position
    else:
        return filled[-1]
    return position


def _is_set_apart(rows: Rows, position: int, width: int) -> bool:
    """Whether only short rows lie between this one and an empty row."""
    for row in rows[position:]:
        if not 0 < _count(row) < width:
            return not any(row)
    return False


def _has_names_below(rows: Rows, position: int, width: int) -> bool:
    """Whether the first full row from here on is all words, with numbers under it."""
    ahead = [row for row in rows[position : position + 12] if any(row)]
    if _count(ahead[0]) >= width and any(rows[position + 1]):
        return False
    for row, next_row in pairwise(ahead[1:]):
        if _count(row) >= width:
            has_numbers = any(cell.lower() not in PLACEHOLDERS and _is_number(cell) for cell in next_row)
            return has_numbers and all(_is_word(cell) for cell in row if cell)
    return False


def _holds_names(first: Sequence[str], below: Rows) -> bool | None:
    """None if it could be names or data."""
    words = {column: cell for column, cell in enumerate(first) if _is_word(cell)}
    numbers = [cell for cell in first if cell.lower() not in PLACEHOLDERS and _is_number(cell)]
    if not words:
        return _counts_columns(numbers, below)
    others = [row for row in below if row != first]
    if all(any(row[column : column + 1] == [cell] for row in others) for column, cell in words.items()):
        return False  # its words come again further down, so they are categories
    if len(words) >= len(numbers):
        return True
    values = [parse_number(cell) or parse_number(cell, ",") or 0.0 for cell in numbers]
    return True if all(a < b for a, b in pairwise(values)) else None  # pixels, years or wavelengths


def _counts_columns(numbers: Sequence[str], below: Rows) -> bool | None:
    """pandas names an array's columns 0, 1, 2 and so on, which could be data too."""
    if len(numbers) < 2 or list(numbers) != [str(column) for column in range(len(numbers))]:
        return False
    last = [row[-1] for row in below if row[-1]]
    if last and not any(cell.isdigit() for cell in last):
        return True
    cells = [parse_number(cell) or 0.0 for row in below for cell in row]
    return True if cells and max(cells) < len(numbers) - 1 else None
