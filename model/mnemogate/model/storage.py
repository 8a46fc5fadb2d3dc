"""Where files go, and how they get there whole."""

import functools
import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import BinaryIO

import platformdirs

PathLike = str | os.PathLike[str]


def cache_directory(name: str) -> Path:
    """A folder of things that can be rebuilt. MNEMOGATE_CACHE moves it."""
    return (
        Path(os.environ.get("MNEMOGATE_CACHE") or platformdirs.user_cache_dir("mnemogate")).absolute() / name
    )


@functools.cache
def source_digest(*packages: str) -> str:
    """Of all the code in these packages, so that nothing cached outlives a change to it."""
    paths = (path for name in packages for path in sorted(Path(str(files(name))).rglob("*.py")))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


@contextmanager
def atomic_file(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that replaces `path` only once it is complete."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            partial.chmod(target.stat().st_mode)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
