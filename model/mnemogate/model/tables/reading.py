"""Files, arrays and DataFrames, as one kind of clean table."""

import bz2
import gzip
import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError
from . import layout
from .cells import holds_only_numbers, spell
from .cleaning import Reading, clean
from .header import SAMPLE_ROWS, find_header
from .text import read_text

type TableSource = str | PathLike[str] | pd.DataFrame | np.ndarray

_DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
}


def read_table(
    source: TableSource, *, header_row: int | None = None, types: Mapping[str, type] | None = None
) -> pd.DataFrame:
    """Read a file, an array or a DataFrame, so that each column holds either numbers or text.

    A file's rows are indexed by their numbers in the file, so that errors can name them after any
    selection or shuffle. Columns without names are called x0, x1 and so on. Reading a result again is
    cheap and changes nothing.

    Parameters
    ----------
    source : path, DataFrame or array
        A text, xlsx, Parquet, npy or npz file, which may be compressed. "-" is standard input.
    header_row : int, optional
        The row that holds the column names, counted from 1, or 0 if there is none. Default: find it.
    types : dict, optional
        The columns that a model knows, in its order, each as `str` or `float`. A `str` column keeps its
        spelling even if all its cells look like numbers, and rows of blanks are kept.
    """
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, Reading(source.attrs.get("source", "the table"), types or {}))
    if isinstance(source, np.ndarray):
        return _from_arrays({"": source}, Reading("the array", types or {}))
    if not isinstance(source, str | PathLike):
        raise InputError(f"a table is a file's path, a DataFrame or an array, not a {type(source).__name__}")
    path = Path(source)
    reading = Reading("standard input" if str(path) == "-" else str(path), types or {}, header_row)
    suffix = (path.with_suffix("") if path.suffix.lower() in _DECOMPRESSORS else path).suffix.lower()
    if suffix in (".xls", ".ods", ".json", ".pkl", ".mat", ".zip"):
        raise InputError(
            f"{path}: tables are read from CSV, xlsx, Parquet, npy and npz files; save it as one"
        )
    readers = {".xlsx": _read_workbook, ".xlsm": _read_workbook, ".npy": _read_numpy, ".npz": _read_numpy}
    readers |= {".parquet": _read_parquet, ".pq": _read_parquet}
    return readers.get(suffix, read_text)(_contents(path), reading)


def _contents(path: Path) -> bytes:
    """The source is read once, because a pipe cannot be read again."""
    try:
        data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
        return _DECOMPRESSORS.get(path.suffix.lower(), bytes)(data)
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def _read_workbook(data: bytes, reading: Reading) -> pd.DataFrame:
    source = reading.source
    try:
        sheets = pd.read_excel(
            io.BytesIO(data), None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise InputError(f"{source} is not an xlsx workbook, or is damaged") from error
    tables = [name for name, sheet in sheets.items() if min(sheet.shape) > 1]
    if len(tables) > 1:
        raise InputError(f"{source} has tables on several sheets ({', '.join(tables)}); save one on its own")
    sheet = sheets[tables[0]] if tables else max(sheets.values(), key=len)
    sample = sheet.head((reading.header_row or 0) + SAMPLE_ROWS)
    rows = [list(map(spell, row)) for row in sample.itertuples(index=False)]
    names, start = find_header(rows, source, reading.header_row, reading.types)
    sheet.index += 1
    body = sheet.iloc[start:]
    body = body[(body != "").any(axis=1)]
    return clean(body, names, reading, layout.find_decimal(rows[start:], "") or ".")


def _read_parquet(data: bytes, reading: Reading) -> pd.DataFrame:
    try:
        frame = pd.read_parquet(io.BytesIO(data))
    except (ValueError, OSError, NotImplementedError) as error:
        raise InputError(f"{reading.source} is not a Parquet file, or is damaged") from error
    frame.attrs = {}
    return _from_frame(frame.reset_index(drop=frame.index.names == [None]), reading)


def _read_numpy(data: bytes, reading: Reading) -> pd.DataFrame:
    try:
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{reading.source} is damaged, holds Python objects, or is not a NumPy file"
        ) from error
    return _from_arrays(arrays, reading)


def _from_arrays(arrays: dict[str, np.ndarray], reading: Reading) -> pd.DataFrame:
    """Side by side. A matrix called X gives the columns X0, X1 and so on; rows count from 0, as in NumPy."""
    lengths = {np.shape(array)[:1] for array in arrays.values()}
    if len(lengths) != 1 or () in lengths:
        shapes = ", ".join(f"{name} {np.shape(array)}".strip() for name, array in arrays.items())
        raise InputError(
            f"{reading.source} is not a table: its arrays need the same number of rows, but are {shapes}"
        )
    body = pd.concat([_array_columns(name, array) for name, array in arrays.items()], axis=1)
    only, *others = arrays.values()
    is_bare = not others and not only.dtype.names and (only.ndim > 1 or "" in arrays)
    return clean(body, None if is_bare else list(body.columns), reading)


def _array_columns(name: str, array: np.ndarray) -> pd.DataFrame:
    array = array.astype(str) if array.dtype.kind == "S" else array
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if array.dtype.names:
        return pd.concat([_array_columns(field, array[field]) for field in array.dtype.names], axis=1)
    if array.ndim == 1:
        return pd.DataFrame({name: array})
    flat = array.reshape(len(array), int(np.prod(array.shape[1:])))
    return pd.DataFrame(flat).add_prefix(name)


def _from_frame(frame: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    if _is_clean(frame):
        return frame.copy(deep=False)
    is_bare = list(frame.columns) == list(range(frame.shape[1]))
    if not frame.attrs.get("named", True) and frame.shape[1] == len(reading.types):  # taken by position
        reading = Reading(reading.source, dict(zip(frame.columns, reading.types.values(), strict=True)))
    table = clean(frame, None if is_bare else list(map(spell, frame.columns)), reading)
    table.attrs["named"] = not is_bare and frame.attrs.get("named", True)
    return table


def _is_clean(frame: pd.DataFrame) -> bool:
    """Whether these are numbers that were read before: a study passes such rows thousands of times."""
    names = frame.columns.tolist()
    has_names = len(set(names)) == len(names) and all(name and name == spell(name) for name in names)
    if frame.empty or "source" not in frame.attrs or not has_names or not holds_only_numbers(frame):
        return False
    return not np.isnan(frame.to_numpy(np.float64)).all(axis=1).any()
