"""The `sealed` check. Where there are labels, the probe shows that the evaluated rows are read. This does elsewhere."""

from harness.declaration.experiment import Experiment
from harness.errors import CheckFailed, Skipped
from harness.plugins.marks import check
from harness.results.attempt import Attempt
from harness.text import some


def _applies(experiment: Experiment) -> bool:
    return experiment.is_sealed and not (experiment.data and experiment.data.label)


@check("sealed", when="last", blind=True, applies=_applies)
def sealed(attempt: Attempt) -> str:
    """The command reads the sealed files, and not the files that stand in for them under their own names."""
    paths = attempt.experiment.sealed_paths
    if not _applies(attempt.experiment):
        raise Skipped("it is for sealed data that has no labels for the probe to redraw")
    if attempt.record.view != "stand-in":
        if any(each.record.view == "stand-in" for each in attempt.earlier):
            return "it was judged on the stand-in"
        raise Skipped("without an agent there is nothing to seal")
    again = attempt.rerun(dict.fromkeys(paths))
    if again.rows.finished and again.results.counted.keys() == attempt.results.counted.keys():
        raise CheckFailed(
            f"the command gives its results without {some(paths)}, so they would not be about the sealed data",
            help=f"evaluate {some(paths)}, and fail if it is missing",
        )
    return ""
