"""Files, arrays and DataFrames, as one kind of clean table."""

import csv
import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from itertools import islice, zip_longest
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..errors import InputError
from . import layout
from .cells import holds_only_numbers, parse_number, spell, tidy_column
from .columns import locate, why_not_a_number

TableSource: TypeAlias = str | PathLike[str] | pd.DataFrame | np.ndarray
SAMPLE_ROWS = 200


def read_table(source: TableSource) -> pd.DataFrame:
    """A CSV, TSV, xlsx, npy or npz file, an array or a DataFrame, with each column numbers or text.

    A file's rows are indexed by their numbers in the file, so that errors can name them after any
    selection or shuffle. Columns without names are called x0, x1 and so on. Reading a result again is
    cheap and changes nothing.
    """
    if isinstance(source, pd.DataFrame):
        return _from_frame(source)
    if isinstance(source, np.ndarray):
        return _from_arrays({"": source}, "the array")
    if not isinstance(source, str | PathLike):
        raise InputError(f"a table is a file's path, a DataFrame or an array, not a {type(source).__name__}")
    path = Path(source)
    if path.suffix.lower() in (".xls", ".ods", ".parquet", ".json", ".pkl", ".mat", ".gz", ".zip"):
        raise InputError(f"{path}: tables are read from CSV, TSV, xlsx, npy and npz files; save it as one")
    readers = {".xlsx": _read_workbook, ".xlsm": _read_workbook, ".npy": _read_numpy, ".npz": _read_numpy}
    try:
        return readers.get(path.suffix.lower(), _read_text)(path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error


def _read_text(path: Path) -> pd.DataFrame:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = list(islice(file, SAMPLE_ROWS))
        if not any(map(str.strip, lines)):
            raise InputError(f"{path} is empty")
        if "\0" in lines[0]:
            raise UnicodeError
        return _parse_text(path, lines)
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from error
    except (pd.errors.ParserError, csv.Error) as error:
        raise InputError(f"{path}: {str(error).rpartition('C error: ')[2].strip()}") from error


def _parse_text(path: Path, lines: Sequence[str]) -> pd.DataFrame:
    delimiter = layout.find_delimiter(lines)
    rows = layout.split_rows(lines, delimiter)
    names, start = layout.find_header(rows, str(path))
    decimal = layout.find_decimal(rows[start:], delimiter)
    if decimal is None:  # whole numbers so far
        decimal = "," if delimiter == ";" and re.search(rb",[0-9]", path.read_bytes()) else "."
    columns = list(zip_longest(*rows[start:], fillvalue="")) or [("",)]
    body = pd.read_csv(
        path,
        encoding="utf-8-sig",
        sep=r"\s+" if delimiter == " " else delimiter,
        decimal=decimal,
        names=range(len(columns)),
        skiprows=start,
        skip_blank_lines=False,  # keeps the row numbers true
        skipinitialspace=True,
        keep_default_na=False,
        na_values={column: _blanks(cells, decimal) for column, cells in enumerate(columns)},
        low_memory=False,
    )
    body.index = pd.RangeIndex(start + 1, start + 1 + len(body))
    return _finish(body, names, str(path), decimal)


def _blanks(cells: Sequence[str], decimal: str) -> list[str]:
    """Naming the usual placeholders keeps a column of numbers on the parser's fast path."""
    has_numbers = (
        all(parse_number(cell, decimal) is not None for cell in cells[:10]) and cells[0][-1:].isdigit()
    )
    return ["", "NA", "NaN", "nan"] if has_numbers else [""]


def _refuse_points(table: pd.DataFrame) -> None:
    """Among decimal commas, 1.234 may be a thousand times what it seems."""
    for position, (_, column) in enumerate(table.items()):
        if column.dtype == object:
            has_points = column.str.fullmatch(r"[-+]?[1-9][0-9]{0,2}(\.[0-9]{3})+(,[0-9]+)?", na=False)
            if has_points.any():
                row = int(has_points.argmax())
                raise InputError(f"{locate(table, row, position)}: {why_not_a_number(column.iloc[row])}")


def _read_workbook(path: Path) -> pd.DataFrame:
    try:
        sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError(f"{path} is not an xlsx workbook, or is damaged") from error
    tables = [name for name, sheet in sheets.items() if min(sheet.shape) > 1]
    if len(tables) > 1:
        raise InputError(f"{path} has tables on several sheets ({', '.join(tables)}); save one on its own")
    sheet = sheets[tables[0]] if tables else max(sheets.values(), key=len)
    rows = [list(map(spell, row)) for row in sheet.head(SAMPLE_ROWS).itertuples(index=False)]
    names, start = layout.find_header(rows, str(path))
    sheet.index += 1
    return _finish(sheet.iloc[start:], names, str(path), layout.find_decimal(rows[start:], "") or ".")


def _read_numpy(path: Path) -> pd.DataFrame:
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged, holds Python objects, or is not a NumPy file") from error
    return _from_arrays(arrays, str(path))


def _from_arrays(arrays: dict[str, Any], source: str) -> pd.DataFrame:
    """Side by side. A matrix called X gives the columns X0, X1 and so on; rows count from 0, as in NumPy."""
    lengths = {np.shape(array)[:1] for array in arrays.values()}
    if len(lengths) != 1 or () in lengths:
        shapes = ", ".join(f"{name} {np.shape(array)}".strip() for name, array in arrays.items())
        raise InputError(
            f"{source} is not a table: its arrays need the same number of rows, but are {shapes}"
        )
    body = pd.concat([_array_columns(name, array) for name, array in arrays.items()], axis=1)
    only, *others = arrays.values()
    is_bare = not others and not only.dtype.names and (only.ndim > 1 or "" in arrays)
    return _finish(body, None if is_bare else list(body.columns), source)


def _array_columns(name: str, array: np.ndarray) -> pd.DataFrame:
    array = array.astype(str) if array.dtype.kind == "S" else array
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if array.dtype.names:
        return pd.concat([_array_columns(field, array[field]) for field in array.dtype.names], axis=1)
    if array.ndim == 1:
        return pd.DataFrame({name: array})
    flat = array.reshape(len(array), int(np.prod(array.shape[1:])))
    return pd.DataFrame(flat).add_prefix(name)


def _from_frame(frame: pd.DataFrame) -> pd.DataFrame:
    if _is_clean(frame):
        return frame.copy(deep=False)
    source = frame.attrs.get("source", "the table")
    is_bare = list(frame.columns) == list(range(frame.shape[1]))
    table = _finish(frame, None if is_bare else list(map(spell, frame.columns)), source)
    table.attrs["named"] = not is_bare and frame.attrs.get("named", True)
    return table


def _is_clean(frame: pd.DataFrame) -> bool:
    """Whether these are numbers that were read before: a study passes such rows thousands of times."""
    names = frame.columns.tolist()
    has_names = len(set(names)) == len(names) and all(name and name == spell(name) for name in names)
    if frame.empty or "source" not in frame.attrs or not has_names or not holds_only_numbers(frame):
        return False
    return not np.isnan(frame.to_numpy(np.float64)).all(axis=1).any()


def _finish(body: pd.DataFrame, names: list[str] | None, source: str, decimal: str = ".") -> pd.DataFrame:
    """Tidy and name the columns, and drop the empty rows and the columns that have neither name nor data."""
    width = max(body.shape[1], len(names or ()))
    body = body.set_axis(range(body.shape[1]), axis=1).reindex(columns=range(width))
    labels = [f"x{column}" for column in range(width)] if names is None else names + [""] * width
    tidy = [tidy_column(column, decimal) for _, column in body.items()]
    if names is None and len(tidy) > 1 and tidy[-1].isna().all() and source != "the table":
        tidy.pop()  # a delimiter ends each row
    kept = [
        (name, column) for name, column in zip(labels, tidy, strict=False) if name or column.notna().any()
    ]
    if len(kept) > 1 and not kept[0][0] and kept[0][1].dtype.kind != "f" and kept[0][1].is_unique:
        kept.pop(0)  # row labels, as pandas and R write them
    _check_names(kept, source)
    table = pd.DataFrame(dict(kept), copy=False)
    if (is_empty := table.isna().all(axis=1)).any():
        table = table[~is_empty]
    if table.empty:
        raise InputError(f"{source} has no rows of data")
    table.attrs = {"source": source, "named": names is not None}
    if decimal == ",":
        _refuse_points(table)
    return table


def _check_names(columns: Sequence[tuple[str, pd.Series]], source: str) -> None:
    for position, (name, column) in enumerate(columns):
        if not name:
            raise InputError(
                f"{source}, row {column.first_valid_index()}: column {position + 1} holds "
                f"{spell(column.dropna().iloc[0])!r} but has no name in the header"
            )
    for name, count in Counter(name for name, _ in columns).items():
        if count > 1:
            raise InputError(f"{source} has {count} columns called {name!r}; rename all but one")
