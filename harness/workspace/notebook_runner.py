"""Run a notebook from top to bottom, and print what its cells show.

This file's text is handed to the project's Python, which may be 3.9 and need not have the harness installed.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from typing import Any

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_LONGEST_SOCKET_FOLDER = 70  # the whole path of a socket may have about 100 characters

# IPython ignores the exit code of a `!` line. The kernel runs this first, so that a failure raises as any other does.
_SHELL_LINES = """
def _check_shell_lines(shell):
    import signal, subprocess, sys
    from IPython.utils.text import SList

    def run(command, take):
        command = shell.var_expand(command, depth=2)
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(["bash", "-c", command], text=True, errors="replace", **streams) as process:
            for line in process.stdout:
                take(line)
        shell.user_ns["_exit_code"] = process.returncode
        if process.returncode not in (0, -signal.SIGPIPE, 128 + signal.SIGPIPE):
            raise subprocess.CalledProcessError(process.returncode, command)

    def getoutput(command, split=True, depth=0):
        lines = []
        run(command, lines.append)
        return SList("".join(lines).splitlines()) if split else "".join(lines)

    shell.system, shell.getoutput = lambda command: run(command, sys.stdout.write), getoutput

_check_shell_lines(get_ipython())
del _check_shell_lines
"""


def code_cells(cells: Iterable[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """The cells that are run. The first is cell 1, as Jupyter's `In [1]` has it after a fresh run."""
    return [
        cell
        for cell in cells
        if cell["cell_type"] == "code"
        and "".join(cell["source"]).strip()
        and "skip-execution" not in cell.get("metadata", {}).get("tags", ())
    ]


def cell_text(cell: Mapping[str, Any]) -> str:
    """Return what a cell printed and displayed, as plain text that ends its last line."""
    text = ""
    for output in cell.get("outputs", ()):
        if output["output_type"] == "stream":
            text += "".join(output["text"]) * (output["name"] == "stdout")
        else:
            forms = output.get("data", {})
            shown = "".join(forms.get("text/plain", ""))
            if re.fullmatch(r"<[\w.]+ object( at \w+)?>", shown):  # all that `Markdown(...)` says as plain text
                shown = "".join(forms.get("text/markdown", shown))
            text = _end_line(_end_line(text) + shown)
    return _COLOUR.sub("", _end_line(text))


def heading(number: int) -> str:
    """Return the line that stands above a cell's output."""
    return f"[cell {number}]"


def _end_line(text: str) -> str:
    return text if text.endswith("\n") or not text else f"{text}\n"


def _kernel_manager(notebook: Any, private: str) -> Any:
    """Choose the kernel. A Python notebook runs in this Python, whatever its author's kernel was called."""
    from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager

    # Unlike a port, a socket in a private folder is closed to other users and cannot be taken by a parallel run.
    manager = AsyncKernelManager(transport="ipc", ip=f"{private}/socket", connection_file=f"{private}/kernel.json")
    declared = notebook.metadata.get("kernelspec", {})
    if declared.get("language", "python").lower().startswith("python"):
        argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        specs: Any = KernelSpecManager()
        specs.get_kernel_spec = lambda name: KernelSpec(argv=argv, language="python")
        manager.kernel_spec_manager = specs
    else:
        manager.kernel_name = declared["name"]
    return manager


def run(path: str) -> str | None:
    """Return why the notebook did not run to its end, or None if it did."""
    missing = [name for name in ("nbclient", "nbformat", "ipykernel") if find_spec(name) is None]
    if missing:
        return (
            f"a notebook needs {' and '.join(missing)} in the project's Python ({sys.executable})\n"
            "  help: pip install 'experiment-harness[notebook]', or just: pip install nbclient ipykernel"
        )
    import nbformat
    from nbclient import NotebookClient
    from nbclient.exceptions import CellExecutionError

    try:
        notebook = nbformat.read(path, as_version=4)  # type: ignore[no-untyped-call]
        numbers = {id(cell): number for number, cell in enumerate(code_cells(notebook.cells), 1)}
    except Exception as error:  # nbformat raises many kinds
        return f"cannot read {path} as a notebook: {error}"
    current = 0

    def start(cell: Any, **_: Any) -> None:
        nonlocal current
        current = numbers.get(id(cell), current)

    def show(cell: Any, **_: Any) -> None:
        errors = "".join(output.text for output in cell.outputs if output.get("name") == "stderr")
        text = cell_text(cell) + _COLOUR.sub("", _end_line(errors))
        if text:
            sys.stdout.write(f"{heading(current)}\n{text}")
            sys.stdout.flush()
        for output in cell.outputs:  # `%run` shows its script's error, and goes on
            if output.output_type == "error" and "raises-exception" not in cell.metadata.get("tags", ()):
                raise CellExecutionError.from_cell_and_msg(cell, output)

    short = len(tempfile.gettempdir()) <= _LONGEST_SOCKET_FOLDER
    with tempfile.TemporaryDirectory(dir=None if short else "/tmp") as private, tempfile.TemporaryFile() as log:
        os.makedirs(f"{private}/profile_default/startup")
        with open(f"{private}/profile_default/startup/shell_lines.py", "w") as startup:
            startup.write(_SHELL_LINES)
        env = {**os.environ, "IPYTHONDIR": private, "HARNESS_NOTEBOOK": path}
        try:
            client = NotebookClient(notebook, km=_kernel_manager(notebook, private), startup_timeout=600)
            client.on_cell_start, client.on_cell_executed = start, show
            # The kernel echoes on its own streams some of what it sends as a cell's output.
            streams = {"stdout": subprocess.DEVNULL, "stderr": log}
            client.execute(cwd=os.path.dirname(os.path.abspath(path)), env=env, cleanup_kc=True, **streams)
        except CellExecutionError as error:
            trace = _COLOUR.sub("", error.traceback).rpartition("-" * 40)[2].strip("-\n")
            return f"{trace}\n{path}, cell {current} raised {error.ename}"
        except (RuntimeError, LookupError) as error:  # the kernel is not installed, did not start, or died
            log.seek(0)
            place = f"in cell {current}" if current else "before the first cell"
            return f"{log.read()[-2000:].decode(errors='replace')}{path} stopped {place}: {error}"
    return None


if __name__ == "__main__":
    sys.exit(run(sys.argv[1]))
