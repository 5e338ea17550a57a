"""What the agent is told: what success is, and never the way there or the number to reach."""

from collections.abc import Mapping

from harness.declaration.experiment import Experiment

SYSTEM = """\
You carry out one experiment for a researcher, in a copy of their project.

The researcher owns the question, the metrics and the data. You own the typing. You finish by submitting a shell \
command, never a number. The harness runs that command in a clean copy of the project plus your changes to text files, \
reads the metrics from what it produces, and checks them. If a check objects, repair the cause and submit again. The \
first attempt that passes ends the run.

A low score that was honestly measured is a success. Do not tune anything on the evaluated split, and do not work \
around a check. If the task cannot be done honestly, give up and say why."""


def describe(experiment: Experiment, checks: Mapping[str, str]) -> str:
    """`checks` has a line of description for each check that is on."""
    limits = experiment.limits
    facts = [*_results(experiment), *_data(experiment), *_files(experiment)]
    facts += [
        f"You have {limits.steps} steps and {limits.attempts} attempts. A command gets {limits.command_seconds:g} s."
    ]
    return "\n".join(
        [
            (experiment.task or "Run the declared command, and report its metrics.").strip(),
            "",
            *(f"- {fact}" for fact in facts),
            "",
            "Every attempt is judged by these checks:",
            *(f"- {name}: {text}" for name, text in checks.items()),
        ]
    )


def _results(experiment: Experiment) -> list[str]:
    facts = [f"The project's own command is: {experiment.command}"] if experiment.command else []
    names = ", ".join(experiment.metrics)
    if experiment.blind:
        facts += [f"The evaluated labels are hidden. The harness computes {names} from your predictions."]
    elif experiment.results:
        facts += [f"The command must write these metrics to {experiment.results}, each with its n: {names}."]
    else:
        facts += [f"The command must print these metrics, each with its n on its line (`NAME=VALUE n=COUNT`): {names}."]
    for name, options in experiment.metrics.items():
        asked = options.model_dump(include={"n", "n_from", "pattern", "key", "n_key", "scorer"}, exclude_none=True)
        facts += [f"For {name}: {', '.join(f'{key} is {value}' for key, value in asked.items())}."] if asked else []
    if experiment.predictions:
        key = (
            f"`{experiment.data.id}`" if experiment.data and experiment.data.id else "`id` (the row's position, from 0)"
        )
        facts += [
            f"It must write {experiment.predictions}, with a row for each evaluated row: {key}, `prediction`, and "
            "`score` if a metric needs one."
        ]
    return facts


def _data(experiment: Experiment) -> list[str]:
    data = experiment.data
    facts = [f"The metrics must be about the {experiment.evaluated} split."] if data or experiment.split else []
    if data is None:
        return facts
    if data.splits:
        facts += ["The splits: " + ", ".join(f"{name} is {table}" for name, table in data.splits.items()) + "."]
    elif data.column:
        facts += [f"The data is {data.file}, and its `{data.column}` column names each row's split."]
    else:
        facts += [f"The data is {data.file}, and the code makes the split."]
    return facts + ([f"The label is the column `{data.label}`."] if data.label else [])


def _files(experiment: Experiment) -> list[str]:
    pinned = [*(["the data"] if experiment.data else []), *experiment.pin]
    facts = [f"These must not change: {', '.join(pinned)}."] if pinned else []
    if experiment.edit is not None:
        facts += [f"You may change only: {', '.join(experiment.edit) or 'nothing'}."]
    for stage in experiment.prepare:
        needs, makes = ", ".join(stage.needs) or "nothing", ", ".join(stage.makes)
        facts += [f"The harness makes {makes} with `{stage.run}`, which sees only {needs}, again whenever they change."]
    return facts + ([] if experiment.network else ["Commands have no network."])
