"""Running the FPGA tools, which come as Python packages."""

import shlex
import sys
from importlib.metadata import entry_points
from pathlib import Path

from mnemogate.model.errors import ToolError

from ..programs import capture


def run(command: str, directory: Path) -> str:
    """The output of a console script. Give it relative paths: YoWASP hides the temporary directory."""
    tool, *arguments = shlex.split(command)
    scripts = entry_points(group="console_scripts", name=tool)
    if not scripts:
        raise ToolError(f"{tool} is not installed; run `pip install '.[boards]'` in a clone of mnemogate")
    # Through this interpreter, because its scripts need not be on the PATH.
    launcher = f"import sys, {scripts[tool].module} as tool; sys.exit(tool.{scripts[tool].attr}())"
    result = capture([sys.executable, "-c", launcher, *arguments], directory)
    if result.returncode:
        lines = result.stdout.splitlines()
        raise ToolError(
            f"{tool} failed: " + "\n".join([line for line in lines if "ERROR" in line] or lines[-8:])
        )
    return result.stdout
