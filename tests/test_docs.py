"""Each page's `python` blocks and `mnemogate` commands run, in order, in an empty folder."""

import contextlib
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from mnemogate.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_commands(block):
    for line in block.replace("\\\n", " ").splitlines():
        if line.startswith("mnemogate "):
            command, _, destination = line.partition(" > ")
            result = CliRunner().invoke(main, shlex.split(command, comments=True)[1:], catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"
            if destination:
                Path(destination.split()[0]).write_text(result.stdout)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_snippets_run(page, tmp_path):
    namespace = {"__name__": "__main__"}
    with contextlib.chdir(tmp_path):
        for language, block in BLOCK.findall(page.read_text()):
            if language == "python":
                exec(compile(block, str(page), "exec"), namespace)
            else:
                run_commands(block)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
