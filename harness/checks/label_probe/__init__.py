"""The `label-probe` check: the same command, in copies where only the evaluated labels differ."""

from collections.abc import Generator
from typing import Annotated

from pydantic import Field

from harness.declaration.experiment import Experiment
from harness.errors import Objection, Skipped
from harness.plugins.marks import check
from harness.records.receipt import Evidence
from harness.results.attempt import Attempt
from harness.text import some


def _applies(experiment: Experiment) -> bool:
    return experiment.data is not None and experiment.data.label is not None and not experiment.blind


@check("label-probe", when="last", applies=_applies)
def label_probe(
    attempt: Attempt, seconds: Annotated[float, Field(gt=0)] = 300, network: bool = False
) -> Generator[Objection | Evidence, None, str]:
    """Redraw the evaluated labels: the score must follow them, and no row's prediction may follow its own label.

    seconds: the time for all of the probe's runs together.
    network: let those runs use the network, where they may cost money.
    """
    if attempt.data.spec.label is None:
        raise Skipped("declare `data.label`")
    if attempt.experiment.blind:
        raise Skipped("the labels are in no copy, so there is nothing to redraw")
    is_free = attempt.record.confined or attempt.calls.requests  # a run that replays its calls is given no secret
    if attempt.record.secrets and not (is_free or attempt.experiment.probe_has_network):
        raise Skipped(
            f"the command is given {some(attempt.record.secrets)} and there is no sandbox, so more runs may cost money",
            declare="declare `checks: {label-probe: true}` to allow them",
        )
    from harness.checks.label_probe.outcome import probe  # only now, since it loads NumPy and pandas

    return (yield from probe(attempt, seconds))
