"""Output folders, which may also hold the user's own files."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from .errors import InputError
from .storage import PathLike, atomic_file

MANIFEST = ".mnemogate.json"


class OutputDirectory:
    """Writes files atomically, and replaces only those that it wrote and that nobody has edited since.

    A manifest in the folder holds the digests of our files.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, but the output needs a folder")

    def check(self, names: Iterable[str]) -> None:
        """Refuse now, before long work, if one of these names is taken by a file that is not ours."""
        digests = self._manifest()
        for name in names:
            if (self.path / name).exists() and not self._is_ours(name, digests):
                raise InputError(
                    f"{self.path / name} was not written by mnemogate, or has been edited since; "
                    "move it or choose another output folder"
                )

    def write(self, files: Mapping[str, bytes | str], *, replacing: Iterable[str] = ()) -> None:
        """Write all the files or none. Our earlier files that match a `replacing` glob are removed."""
        contents = {name: data.encode() if isinstance(data, str) else data for name, data in files.items()}
        self.check(contents)
        before = self._manifest()
        after = {name: [_digest(data)] for name, data in contents.items()}
        # Old and new both count as ours meanwhile, so that an interrupted write can be run again.
        self._record(before | {name: before.get(name, []) + digests for name, digests in after.items()})
        for name, data in contents.items():
            with atomic_file(self.path / name) as file:
                file.write(data)
        matches = {
            path.relative_to(self.path).as_posix() for glob in replacing for path in self.path.glob(glob)
        }
        for name in matches - contents.keys():
            if self._is_ours(name, before):
                (self.path / name).unlink()
                del before[name]
        self._record(before | after)

    def _is_ours(self, name: str, digests: Mapping[str, list[str]]) -> bool:
        path = self.path / name
        return name in digests and path.is_file() and _digest(path.read_bytes()) in digests[name]

    def _manifest(self) -> dict[str, list[str]]:
        path = self.path / MANIFEST
        try:
            return dict(json.loads(path.read_bytes())) if path.exists() else {}
        except (ValueError, TypeError) as error:
            raise InputError(f"{path} is damaged; choose another output folder") from error

    def _record(self, digests: Mapping[str, list[str]]) -> None:
        with atomic_file(self.path / MANIFEST) as file:
            file.write(json.dumps(digests, indent=1, sort_keys=True).encode())


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
