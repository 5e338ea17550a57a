"""The `file-hash` check: what the person pinned is what was evaluated."""

from collections.abc import Iterator, Mapping

from harness.declaration.experiment import Experiment
from harness.errors import CheckFailed, CheckWarning, Objection, Skipped
from harness.plugins.marks import check
from harness.results.attempt import Attempt
from harness.text import count, first, some


def _guards_something(experiment: Experiment) -> bool:
    return bool(experiment.data or experiment.pin) or experiment.edit is not None


@check("file-hash", when=("before", "step", "attempt"), blind=True, applies=_guards_something)
def file_hash(attempt: Attempt) -> Iterator[Objection]:
    """Pinned files stay as they are, byte for byte, and the patch stays within `edit` and holds no evaluated labels."""
    pins, edit = attempt.record.pins, attempt.experiment.edit
    if pins.against_stored and pins.accepting:
        yield _about(CheckWarning, pins.against_stored, "", "")
    elif pins.against_stored:
        advice = (
            "restore it; or, if the change is meant, see what it moves with --preview, or store the run with --accept"
        )
        if any("line endings" in how for how in pins.against_stored.values()):
            advice += ". `* -text` in .gitattributes stops git from converting line endings"
        yield _about(CheckFailed, pins.against_stored, "", advice)
    if pins.redeclared:
        lead, *others = (f"{name} {how}" for name, how in pins.redeclared.items())
        yield CheckWarning(lead, notes=first(others, 9), help="" if pins.accepting else "--accept stores today's pins")
    if pins.in_project:
        yield _about(CheckFailed, pins.in_project, " in the project during the run", "restore it, or start a new run")
    if changed := {name: how for name, how in pins.in_copy.items() if name not in pins.in_project}:
        if attempt.when == "step":
            yield _about(CheckFailed, changed, " by this step", "that has been undone; leave pinned files as they are")
        else:
            yield _about(CheckFailed, changed, " by the command", "write to another path; pinned files are only read")
    if pins.beyond_edit:
        yield CheckFailed(
            f"the patch touches {some(pins.beyond_edit)}, which `edit` does not allow",
            help=f"undo that, and change only: {some(edit or ['nothing'], 20)}",
        )
    if pins.fixed:
        yield CheckFailed(
            f"the patch touches {some(pins.fixed)}, which the sealed split is made with",
            help="undo that, and make the change in code that runs after the split is made",
        )
    for name, rows in pins.answer_keys.items():
        yield CheckFailed(
            f"{name} holds {count(rows, 'row')} of the {attempt.experiment.evaluated} split with their labels",
            help=f"remove {name}, or those rows from it; read the labels from the declared data, and only to score",
        )
    if not pins.count and edit is None:
        raise Skipped("declare `data` or `pin`")


def _about(kind: type[Objection], files: Mapping[str, str], when: str, advice: str) -> Objection:
    lead, *others = (f"{name} {how}{when}" for name, how in files.items())
    return kind(f"the pinned file {lead}", notes=first(others, 9), help=advice)
