"""Model files: NumPy archives of a JSON header and the machine's arrays. See docs/model-files.md."""

from __future__ import annotations

import io
import json
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from numpy.lib import format as npy

from . import kinds
from .errors import InputError
from .machine import Array
from .numbers import Format
from .storage import PathLike, atomic_file

if TYPE_CHECKING:
    from .memory import AnyMemory

VERSION = 2
HEADER = "mnemogate.json"
MAX_HEADER_BYTES = 1 << 24
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    msgspec.ValidationError,
    EOFError,
    TokenError,
    KeyError,
    TypeError,
    ValueError,
    RuntimeError,
)


class Header(msgspec.Struct):
    """A file's JSON member."""

    version: int
    estimator: str
    parameters: dict[str, Any]
    encoding: Any
    machine: str
    config: Any
    settings: dict[str, Any]
    frozen: bool


#: Gives a saved array by name. It refuses one whose shape or type is not that of the array given.
ArrayReader = Callable[[str, Array], Array]


def save(memory: AnyMemory, path: PathLike) -> None:
    check_replaceable(path)
    content = to_bytes(memory)
    with atomic_file(path) as file:
        file.write(content)


def check_replaceable(path: PathLike) -> None:
    """Refuse a path that holds anything but a model file or an empty file."""
    path = Path(path)
    if not path.exists() or (path.is_file() and path.stat().st_size == 0):
        return
    if path.is_file() and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if HEADER in archive.namelist():
                return
    raise InputError(f"{path} exists and is not a mnemogate model file; choose another name")


def to_bytes(memory: AnyMemory) -> bytes:
    """The file's content, the same for the same memory."""
    machine = memory.local_machine()
    header = Header(
        version=VERSION,
        estimator=type(memory).__name__,
        parameters={name: _plain_parameter(value) for name, value in memory.saved_parameters().items()},
        encoding=memory.current().encoding_,
        machine=type(machine).__name__,
        config=machine.config,
        settings=machine.settings,
        frozen=memory.is_frozen,
    )
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(_member(HEADER), json.dumps(plain(header), indent=1))
        for name, array in machine.state().items():
            with archive.open(_member(f"{name}.npy"), "w", force_zip64=True) as file:
                npy.write_array(file, np.asarray(array), version=(1, 0), allow_pickle=False)
    return content.getvalue()


def load(path: PathLike) -> Any:
    """Open a model file, as the estimator that saved it."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        except (*_DAMAGE, OSError) as error:
            raise InputError(f"{path} is damaged, or is not a mnemogate model file ({error})") from error


def plain(value: object) -> Any:
    """Dataclasses and NumPy values as lists, dicts and numbers."""
    return msgspec.to_builtins(value, enc_hook=_from_numpy)


def _read(archive: zipfile.ZipFile) -> AnyMemory:
    header = _read_header(archive)
    estimator_type = kinds.estimator_named(header.estimator)
    read: ArrayReader = partial(_read_array, archive)
    if header.version == 1:
        read = estimator_type.upgrade(header, read)
    machine_type = {each.__name__: each for each in estimator_type.machine_types}.get(header.machine)
    if machine_type is None:
        raise InputError(
            f"it holds a {header.estimator!r} on a {header.machine!r}, unknown to this mnemogate"
        )
    memory = estimator_type(**header.parameters)
    memory.encoding_ = msgspec.convert(header.encoding, estimator_type.encoding_type)
    machine = machine_type(msgspec.convert(header.config, machine_type.config_type))
    machine.restore({name: read(name, like) for name, like in machine.state().items()})
    machine.configure(**header.settings)
    memory.machine_, memory.is_frozen = machine, header.frozen
    memory.check_consistent()
    return memory


def _read_header(archive: zipfile.ZipFile) -> Header:
    if HEADER not in archive.namelist():
        raise InputError("not a mnemogate model file")
    if archive.getinfo(HEADER).file_size > MAX_HEADER_BYTES:
        raise InputError(f"its header is over the limit of {MAX_HEADER_BYTES:,} bytes")
    fields = json.loads(archive.read(HEADER))
    if fields["version"] > VERSION:
        raise InputError(
            f"its format version is {fields['version']}, and this mnemogate reads up to {VERSION}; upgrade"
        )
    return msgspec.convert(fields, Header)


def _read_array(archive: zipfile.ZipFile, name: str, like: Array) -> Array:
    with archive.open(f"{name}.npy") as file:
        npy.read_magic(file)
        shape, _, dtype = npy.read_array_header_1_0(file)
        if (shape, dtype) != (like.shape, like.dtype):
            raise InputError(
                f"damaged: {name} is {dtype} {shape}, where its header asks for {like.dtype} {like.shape}"
            )
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)


def _member(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)  # carries a fixed date
    member.compress_type = zipfile.ZIP_DEFLATED
    return member


def _plain_parameter(value: object) -> Any:
    if isinstance(value, dict):
        return {name: item.spec if isinstance(item, Format) else item for name, item in value.items()}
    # The seed that a generator gave is in the configuration.
    return None if isinstance(value, np.random.RandomState | np.random.Generator) else value


def _from_numpy(value: object) -> Any:
    if isinstance(value, np.ndarray | np.generic | range):
        return np.asarray(value).tolist()
    raise InputError(f"a model file cannot hold a {type(value).__name__}")
