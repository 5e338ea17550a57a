"""The `tests` check: the project's own tests pass, and the patch did not decide how they run."""

import re
import shlex
from pathlib import PurePosixPath

from harness.checks.command import last_lines
from harness.declaration.experiment import Experiment
from harness.errors import Blocked, CheckFailed, Skipped
from harness.plugins.marks import check
from harness.results.attempt import Attempt
from harness.text import plain, some

_PYTEST = '"$HARNESS_PYTHON" -m pytest -q -rfE --tb=short --color=no -p no:cacheprovider'
# Each of these can change what a pinned test does, or whether it runs.
_SETTINGS = {"conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", "pytest.py", "sitecustomize.py"}


def _declared(experiment: Experiment) -> bool:
    options = experiment.checks.get("tests")
    return isinstance(options, dict) and bool(options.get("paths"))


@check("tests", blind=True, pins="paths", applies=_declared)
def tests(attempt: Attempt, paths: list[str] | str | None = None) -> str:
    """The declared pytest paths pass, in the attempt's copy.

    paths: test files or folders. They are pinned.
    """
    if not paths:
        raise Skipped("declare `checks: {tests: {paths: [...]}}`")
    if attempt.record.outcome is None or attempt.record.outcome.stage:
        raise Blocked("the command did not run")
    touched = [*attempt.touched, *attempt.record.submission.also_changed]
    meddled = [name for name in touched if _configures(attempt, name)]
    if meddled:
        raise CheckFailed(f"the patch touches {some(meddled)}, which decides how the tests run", help="undo that")
    folder, named = attempt.folder, [paths] if isinstance(paths, str) else paths
    found = [str(each.relative_to(folder)) for path in named if "*" in path for each in sorted(folder.glob(path))]
    outcome = attempt.shell(f"{_PYTEST} -- {shlex.join([path for path in named if '*' not in path] + found)}")
    notes = last_lines(outcome, 30)
    if "No module named pytest" in outcome.text:
        raise CheckFailed(
            "pytest is not installed where the commands run", help="give up, and say so", declare="install it"
        )
    if outcome.code == 5:
        raise CheckFailed(f"pytest collected no test in {some(named)}", notes=notes)
    if not outcome.ok:
        failed = re.findall(r"^(?:FAILED|ERROR) (\S+)", plain(outcome.text[-30_000:]), re.MULTILINE)
        what = f"{some(failed)} failed" if failed else f"pytest {outcome.stopped or f'exited with code {outcome.code}'}"
        raise CheckFailed(what, notes=notes, help="repair the code; the tests are pinned")
    passed = re.findall(r"\b\d+ passed", outcome.text[-2000:])
    if not passed and not re.search(r"^[.sxX]*\.[.sxX]* +\[", outcome.text, re.MULTILINE):
        raise CheckFailed(f"no test in {some(named)} ran to a pass", notes=notes, help="a skipped test shows nothing")
    return passed[-1] if passed else "passed"


def _configures(attempt: Attempt, name: str) -> bool:
    path, file = PurePosixPath(name), attempt.folder / name
    if path.name in ("pyproject.toml", "setup.cfg", "tox.ini"):
        return file.is_file() and re.search(rb"^\[(?:tool[.:])?pytest", file.read_bytes(), re.MULTILINE) is not None
    return path.name in _SETTINGS or path.parts[0] in ("pytest", "_pytest")
