import signal
import subprocess
import sys

import pytest

from mnemogate.model import InputError
from mnemogate.model.output import OutputDirectory


def test_our_own_files_are_replaced_and_stale_ones_removed(tmp_path):
    output = OutputDirectory(tmp_path)
    output.write({"rtl/old.v": "old", "rtl/edited.v": "ours", "report.html": "1"})
    (tmp_path / "rtl/theirs.v").write_text("theirs")
    (tmp_path / "rtl/edited.v").write_text("edited")
    output.write({"rtl/new.v": "new", "report.html": "2"}, replacing=["rtl/*"])
    assert sorted(path.name for path in (tmp_path / "rtl").iterdir()) == ["edited.v", "new.v", "theirs.v"]
    assert (tmp_path / "report.html").read_text() == "2"


@pytest.mark.parametrize("was_ours", [False, True])
def test_a_foreign_or_edited_file_stops_the_whole_write(tmp_path, was_ours):
    output = OutputDirectory(tmp_path)
    if was_ours:
        output.write({"notes.md": "ours"})
    (tmp_path / "notes.md").write_text("theirs")
    with pytest.raises(InputError, match=r"notes\.md was not written by mnemogate"):
        output.write({"first.txt": "x", "notes.md": "y"})
    assert (tmp_path / "notes.md").read_text() == "theirs"
    assert not (tmp_path / "first.txt").exists()


def test_a_kill_in_mid_write_leaves_the_old_file_whole(tmp_path):
    path = tmp_path / "model.npz"
    path.write_bytes(b"old")
    program = (
        "import os, signal, sys\n"
        "from mnemogate.model.storage import atomic_file\n"
        "with atomic_file(sys.argv[1]) as file:\n"
        "    file.write(b'half'); file.flush(); os.kill(os.getpid(), signal.SIGKILL)\n"
    )
    assert subprocess.run([sys.executable, "-c", program, path]).returncode == -signal.SIGKILL
    assert path.read_bytes() == b"old"
