"""Run the evaluation once, in a copy, and see what it prints and writes."""

import os
import re
import shlex
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.declaration.experiment import Experiment
from harness.declaration.metric_names import KNOWN_METRICS, keywords
from harness.errors import HarnessError
from harness.workspace.layout import Layout, inside
from harness.workspace.process import Outcome
from harness.workspace.scratch import scratch
from harness.workspace.shell import Shell
from harness.workspace.tree import scan

TABLE = re.compile(r"(?i)\.(?:(?:csv|tsv|jsonl|ndjson|data)(?:\.(?:gz|bz2|xz|zst|zip))?|parquet|pq)$")
_SCRIPTS = ("evaluate", "eval", "evaluation", "run_eval", "score", "main", "run", "train")
_RUNNERS = {".py": "python", ".sh": "bash", ".R": "Rscript"}
_LARGEST_SCRIPT = 1 << 20


@dataclass(frozen=True)
class Trial:
    command: str
    source: str  # the command, and the text of the scripts that it names and that they import
    outcome: Outcome
    inputs: dict[str, Path]  # the project's files that the command left alone
    written: dict[str, Path]  # in the copy
    outside: list[str]  # tables beyond the project that the source names
    sandboxed: bool

    def names(self, file: str) -> bool:
        return re.search(rf"(?<![\w.-]){re.escape(os.path.basename(file))}(?![\w.])", self.source) is not None


def guess_command(folder: Path) -> str:
    usual = [folder / below / f"{name}{kind}" for name in _SCRIPTS for below in ("", "scripts") for kind in _RUNNERS]
    scripts = [path for path in folder.glob("*.py") if not path.name.startswith(("_", "test_", "setup.", "conftest."))]
    script = next(filter(Path.is_file, usual), scripts[0] if len(scripts) == 1 else None)
    if script is None:
        raise HarnessError("cannot tell which command is the evaluation", help="harness init -- python YOUR_SCRIPT.py")
    return shlex.join([_RUNNERS[script.suffix], str(script.relative_to(folder))])


@contextmanager
def run_once(declaration: Path, command: str, seconds: float) -> Iterator[Trial]:
    """The files of the trial exist until the context ends."""
    folder = declaration.parent
    source = _source(folder, command)
    outside = _outside(folder, source)
    experiment = Experiment.model_validate({"command": command, "metrics": "any", "pin": outside})
    layout = Layout(declaration, folder, experiment)
    with scratch(folder) as temporary:
        shell, tree = Shell(layout, temporary, threading.Event()), scan(layout)
        copy = shell.copy("trial")
        copy.sync(tree)
        outcome = shell.run(copy, command, seconds, [word for name in KNOWN_METRICS for word in keywords(name)[:1]])
        present, _ = copy.survey()
        changed = {name for name, stamp in present.items() if not copy.untouched(name, stamp)}
        written = {name: Path(real) for name in sorted(changed) if (real := copy.regular(name))}
        inputs = {name: layout.path(name) for name in sorted(tree.files) if name not in changed}
        yield Trial(command, source, outcome, inputs, written, outside, shell.sandbox is not None)


def _source(folder: Path, command: str) -> str:
    texts = {folder: command}
    waiting = [folder / word for word in _words(command)]
    waiting += [folder / f"{module.replace('.', '/')}.py" for module in re.findall(r"-m +([\w.]+)", command)]
    while waiting and len(texts) < 50:
        path = waiting.pop()
        is_script = path.suffix in (*_RUNNERS, ".yaml", ".yml") and os.path.isfile(path)
        if is_script and path not in texts and path.stat().st_size <= _LARGEST_SCRIPT:
            text = texts[path] = path.read_text("utf-8-sig", "replace")
            modules = re.findall(r"(?m)^ *(?:from|import) +(\w[\w.]*)", text)
            waiting += [base / f"{name.replace('.', '/')}.py" for name in modules for base in (folder, path.parent)]
            waiting += [folder / word for word in _words(text)] if path.suffix == ".sh" else []
    return "\n".join(texts.values())


def _words(command: str) -> list[str]:
    return [next(filter(None, found)) for found in re.findall(r"""'([^'\n]+)'|"([^"\n]+)"|([^\s'";=&|]+)""", command)]


def _outside(folder: Path, source: str) -> list[str]:
    named = re.findall(r"""["']((?:\.\.|~)?/[^"'\n]{1,300})["']""", source) + _words(source.partition("\n")[0])
    paths = {name: os.path.normpath(folder / os.path.expanduser(name)) for name in filter(TABLE.search, named)}
    return [name for name, path in paths.items() if os.path.isfile(path) and not inside(path, folder)]
