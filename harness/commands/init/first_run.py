"""Run the evaluation once, in a copy and under the recorder, and see what it reads, prints and writes."""

from __future__ import annotations

import os
import re
import shlex
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from harness.claims.text import PrintedText
from harness.declaration.experiment import Experiment
from harness.declaration.metric_names import KNOWN_METRICS
from harness.engine.execution import Clock, Commands
from harness.engine.runner import Runner
from harness.errors import HarnessError
from harness.recorder.graph import Trace
from harness.recorder.reading import read_trace
from harness.records.attempt_record import AttemptRecord, Submission
from harness.text import decode_output
from harness.workspace.layout import Layout, Patterns, inside
from harness.workspace.process import Outcome
from harness.workspace.scratch import scratch
from harness.workspace.tree import File

TABLE = re.compile(r"(?i)\.(?:(?:csv|tsv|jsonl|ndjson|data)(?:\.(?:gz|bz2|xz|zst|zip))?|parquet|pq)$")
# Other data is taken only from beside the project, since such a file elsewhere may well hold a key.
_BESIDE = re.compile(r"(?i)^(?:\./)?\.\./.*\.(?:txt|dat|tab|json|arff|xlsx?|feather|np[yz]|mat|h5|db|sqlite)$")
_USUAL_SCRIPTS = ("evaluate", "eval", "evaluation", "run_eval", "score", "main", "run", "train")
_RUNNERS = {".py": ["python"], ".sh": ["bash"], ".R": ["Rscript"], ".ipynb": []}
_PROMPT = re.compile(r"(?:>|>>>|\++|julia>) ")  # before a line that an interpreter echoes
_LARGEST_SCRIPT = 1 << 20
_MOST_STARTS = 4


@dataclass(frozen=True)
class FirstRun:
    folder: Path
    record: AttemptRecord
    scripts: dict[str, str]  # the text of each file of code or settings that the command names
    inputs: dict[str, Path]  # the files that were there, and that the command left alone
    written: dict[str, Path]
    outside: list[str]  # tables beyond the project that the command, its scripts or its failure named
    sandboxed: bool
    env: list[str] = field(default_factory=list)  # the secret variables that it was handed

    @property
    def command(self) -> str:
        return self.record.submission.command

    @property
    def outcome(self) -> Outcome:
        assert self.record.outcome
        return self.record.outcome

    @cached_property
    def trace(self) -> Trace:
        return read_trace(self.record.recording)

    @cached_property
    def progress_lines(self) -> set[int]:
        """The output's lines that a watched call printed as it worked, as a search does for each fold."""
        texts = [text for writes in self.trace.writes for time, text in writes if not time]
        progress = {line.strip() for text in texts for line in text.splitlines()}
        lines = PrintedText(self.record.output).text.split("\n")
        return {number for number, line in enumerate(lines, 1) if line.strip() in progress}

    def echoes_code(self, line: str) -> bool:
        """Is this line of the output only one of the script's, as R and `bash -x` print them?"""
        return bool(_PROMPT.match(line)) or line.strip() in self._code

    @cached_property
    def _code(self) -> set[str]:
        """A shell script is left out, since its here-documents are output. So are a notebook's saved outputs."""
        texts = [text for name, text in self.scripts.items() if not name.endswith((".sh", ".ipynb"))]
        return {line.strip() for text in texts for line in text.splitlines()}

    @cached_property
    def read(self) -> list[str]:
        """The inputs that Python opened, and those that another language's scripts name.

        The tables that a Python script names count too if it opened none, since a compiled reader is not seen.
        """
        names = {os.path.normpath(path): name for name, path in self.inputs.items()}
        opened = list(filter(None, (names.get(os.path.normpath(self.folder / name)) for name in self.trace.opened)))
        python = [text for name, text in self.scripts.items() if name.endswith((".py", ".ipynb"))]
        words = _words("\n".join([self.command, *(text for text in self.scripts.values() if text not in python)]))
        if not any(map(TABLE.search, opened)):
            words += filter(TABLE.search, _words("\n".join(python)))
        files = set(map(os.path.basename, words))
        named = [name for name in self.inputs if os.path.basename(name) in files and name not in self.scripts]
        return list(dict.fromkeys([*opened, *named, *self.outside]))

    def record_for(self, experiment: Experiment) -> AttemptRecord:
        """The record that this run would have left under that declaration."""
        outputs = Patterns(experiment.outputs)
        return replace(
            self.record,
            outputs={name: path for name, path in self.written.items() if name in outputs},
            recording=self.record.recording if experiment.record else None,
        )


def guess_command(folder: Path) -> str:
    usual = [
        folder / below / f"{name}{kind}" for name in _USUAL_SCRIPTS for below in ("", "scripts") for kind in _RUNNERS
    ]
    scripts = [path for path in folder.glob("*.py") if not path.name.startswith(("_", "test_", "setup.", "conftest."))]
    scripts += folder.glob("*.ipynb")
    script = next(filter(Path.is_file, usual), scripts[0] if len(scripts) == 1 else None)
    if script is None:
        raise HarnessError("cannot tell which command is the evaluation", help="harness init -- python YOUR_SCRIPT.py")
    return shlex.join([*_RUNNERS[script.suffix], str(script.relative_to(folder))])


@contextmanager
def first_run(
    declaration: Path, command: str, seconds: float, env: Sequence[str] = (), kept: Path | None = None
) -> Iterator[FirstRun]:
    """The run's files exist until the context ends, and what it wrote is also saved in `kept`.

    A copy holds a table from beyond the project only if it is pinned. So a command that fails over such a table, which
    its text did not show, is started again with it.
    """
    # Lines that name one of these metrics survive a flood of output.
    keys = {"command": command, "record": True, "metrics": list(KNOWN_METRICS), "env": list(env)}
    experiment = Experiment.model_validate(keys | {"limits": {"command_seconds": seconds}})
    folder = declaration.parent
    scripts = _scripts(folder, command)
    outside = _outside(folder, "\n".join([command, *scripts.values()]))
    for start in range(1, _MOST_STARTS + 1):
        with scratch(folder) as temporary:
            run = _run(declaration, experiment.model_copy(update={"pin": outside}), scripts, temporary, kept)
            wanted = [] if run.outcome.ok else _outside(folder, run.outcome.text[-2000:])
            if set(wanted) <= set(outside) or start == _MOST_STARTS:
                yield run
                return
        outside = list(dict.fromkeys([*outside, *wanted]))


def _run(
    declaration: Path, experiment: Experiment, scripts: dict[str, str], temporary: Path, kept: Path | None
) -> FirstRun:
    command, outside = experiment.command or "", experiment.pin
    layout = Layout(declaration, declaration.parent, experiment)
    commands = Commands(layout, temporary, temporary / "logs", threading.Event(), {}, lambda *_: None)
    runner = Runner(commands, {}, Clock(float("inf")), 1, lambda _: None)
    (done,) = runner.run(Submission(command), runner.open(), temporary / "attempt", kept)
    left = sorted(done.left.files.items())
    written = {n: Path(file.path) for n, file in left if isinstance(file, File) and file != done.built.files.get(n)}
    spelled = {layout.name(name): name for name in outside}
    inputs = {spelled.get(n, n): layout.path(n) for n, _ in left if n in done.built.files and n not in written}
    return FirstRun(
        layout.workdir, done.record, scripts, inputs, written, outside, done.record.confined, experiment.env
    )


def _scripts(folder: Path, command: str) -> dict[str, str]:
    texts: dict[str, str] = {}
    waiting = _words(command)
    while waiting and len(texts) < 50:
        name = os.path.normpath(waiting.pop())
        path = folder / name
        is_script = path.suffix in (*_RUNNERS, ".r", ".jl", ".js", ".m", ".yaml", ".yml") and os.path.isfile(path)
        if is_script and name not in texts and path.stat().st_size <= _LARGEST_SCRIPT:
            texts[name] = decode_output(path.read_bytes())  # it is only searched, and need not be UTF-8
            waiting += _words(texts[name]) if path.suffix == ".sh" else []
    return texts


def _words(text: str) -> list[str]:
    """Each quoted text, and each run of characters that could be a path."""
    quoted = re.findall(r"""'([^'\n]{1,300})'|\\?"([^"\\\n]{1,300})\\?\"""", text)
    return [single or double for single, double in quoted] + re.findall(r"""[^\s'"`;=&|<>(),\\]+""", text)


def _outside(folder: Path, text: str) -> list[str]:
    named = [word for word in _words(text) if (TABLE.search(word) or _BESIDE.search(word)) and "\0" not in word]
    paths = {name: os.path.normpath(folder / os.path.expanduser(name)) for name in named}
    return [name for name, path in paths.items() if os.path.isfile(path) and not inside(path, folder)]
