"""A command that is one `.ipynb` file: how it is run, and what a copy holds of it."""

import json
import shlex
from contextlib import suppress
from pathlib import Path

from harness.workspace.layout import Layout
from harness.workspace.tree import Blob, Content, Tree

# Without the working folder on its path, the runner cannot import a project's `random.py` by mistake.
_LEAVE_FOLDER = "import sys; sys.path[:] = filter(None, sys.path); exec(sys.argv.pop(1))"
_MALFORMED = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)


def notebook_of(command: str) -> str | None:
    """Return the path of the notebook, if the command is one notebook and nothing else."""
    try:
        words = shlex.split(command) if ".ipynb" in command else []
    except ValueError:
        return None
    return words[0] if len(words) == 1 and words[0].endswith(".ipynb") else None


def shell_command(command: str) -> str:
    """Return what the shell runs for a declared command. Only a notebook is changed."""
    path = notebook_of(command)
    if path is None:
        return command
    runner = Path(__file__).with_name("notebook_runner.py").read_text("utf-8")
    return f'"$HARNESS_PYTHON" -c {shlex.join([_LEAVE_FOLDER, runner, path])}'


def cleared(layout: Layout, tree: Tree) -> Tree:
    """Return the tree with no saved outputs in the notebooks that its commands run: those hold the expected values.

    In a sealed or blind experiment, every notebook loses them, since they may show the evaluated rows.
    """
    names = {layout.name(path) for path in map(notebook_of, layout.commands) if path}
    if layout.experiment.is_sealed or layout.experiment.blind:
        names |= {name for name in tree.files if name.endswith(".ipynb")}
    changes = {name: _without_outputs(tree.files[name]) for name in names if name in tree.files}
    return tree.changed(changes) if changes else tree


def saved_outputs(notebook: bytes) -> dict[str, str]:
    """Return the text that each cell showed when the notebook was saved, by the heading that a run prints above it."""
    from harness.workspace.notebook_runner import cell_text, code_cells, heading

    with suppress(*_MALFORMED):
        cells = code_cells(json.loads(notebook)["cells"])
        return {heading(number): cell_text(cell) for number, cell in enumerate(cells, 1)}
    return {}


def _without_outputs(content: Content) -> Content:
    """A file that is no notebook is left as it is, for the runner to refuse."""
    with suppress(*_MALFORMED):
        notebook = json.loads(content.read())
        sheets = notebook.get("worksheets", [notebook])  # format 3 has worksheets
        shown = [cell for sheet in sheets for cell in sheet["cells"] if cell.get("outputs")]
        if shown:
            for cell in shown:
                cell["outputs"] = []
            notebook.get("metadata", {}).pop("widgets", None)  # the saved state of output widgets
            return Blob(f"{json.dumps(notebook, indent=1, ensure_ascii=False)}\n".encode())  # as Jupyter writes it
    return content
