"""What the agent is told: what success is, and never the way there or the number to reach."""

from collections import Counter
from collections.abc import Collection, Mapping

from harness.declaration.experiment import Experiment, Stage
from harness.declaration.metric_names import family_of
from harness.engine.judge import Judgement
from harness.engine.run import Attempted, Run
from harness.engine.search import Search, TrialResult
from harness.plugins.marks import Check
from harness.text import count, cut, plain, some
from harness.workspace.tree import Tree

_MOST_FILES = 40

_ROLE = """\
You carry out one experiment for a researcher, in a copy of their project.

The researcher owns the question, the metrics and the data. You own the typing. You finish by submitting a shell \
command, never a number. The harness runs that command in a clean copy of the project plus your changes to text files, \
reads the metrics from what it produces, and checks them. If a check objects, repair the cause and submit again. The \
first attempt that passes ends the run."""
_MEASURE = "A low score that was honestly measured is a success."
_SEARCH = """\
Search for a better score: change one thing, call `trial`, and keep the change or `restore` the best trial. Submit \
once, when you have finished. A gain that noise could explain will not last, and "no gain" is an honest result."""
_HONESTY = """\
Do not work around a check. If you doubt the result, say so in `concerns`: nothing that you write there can fail an \
attempt. If the task cannot be done honestly, give up and say why."""
_UNNAMED_FLAW = "The checks do not find every flaw."
_REPAIR = """\
If you find one that makes the result wrong, such as a leak or a mistaken formula, repair it before you submit, even \
if no check has named it, and say so in `summary`. If it may be the researcher's choice, or lies in a file that you \
may not change, leave it and describe it in `concerns`."""
_REPORT = """\
If you find one in the measuring that no check has named, do not repair it: {why}. Describe it in `concerns`."""


def system(experiment: Experiment) -> str:
    return f"{_ROLE}\n\n{_SEARCH if experiment.improve else _MEASURE} {_HONESTY}"


def briefing(
    experiment: Experiment, checks: Mapping[str, Check], files: Tree | None = None, fixed: Collection[Stage] = ()
) -> str:
    """Return the task, and only those facts and rules that apply to it.

    `files` are those of the agent's workspace, and `fixed` are the stages that never run again.
    """
    limits = experiment.limits
    facts = [*_results(experiment), *_data(experiment), *_sealed(experiment), *_files(experiment, fixed)]
    facts += [] if files is None else [f"The workspace holds: {_listing(files)}."]
    steps = "" if files is None else f"{count(limits.steps, 'step')} and "
    facts += [f"You have {steps}{count(limits.attempts, 'attempt')}. A command gets {limits.command_seconds:g} s."]
    rules = {name: _rule(check, experiment) for name, check in checks.items() if check.will_judge(experiment)}
    parts = [
        (experiment.task or "Run the declared command, and report its metrics.").strip(),
        "\n".join(f"- {fact}" for fact in facts),
        f"{_UNNAMED_FLAW} {_about_flaws(experiment)}",
        "\n".join(["An attempt is judged by these checks:", *(f"- {n}: {rule}" for n, rule in rules.items() if rule)]),
    ]
    return "\n\n".join(parts)


def _about_flaws(experiment: Experiment) -> str:
    """Say what to do about a flaw that no check has named."""
    if experiment.improve:
        return _REPORT.format(why="every trial must be measured as trial 0 was")
    if experiment.edit == []:
        return _REPORT.format(why="you may change no file")
    return _REPAIR


def _rule(check: Check, experiment: Experiment) -> str:
    """Return what a check asks of this experiment, which is nothing if the check could only warn or be skipped."""
    clauses = _clauses(experiment).get(check.name)
    if clauses is None:
        return " ".join(check.description.split("\n\n")[0].split())
    return " ".join(clause for clause, applies in clauses.items() if applies)


def _clauses(experiment: Experiment) -> dict[str, dict[str, object]]:
    """Return the rules of each built-in check that has several, and whether each applies to the experiment."""
    data, options = experiment.data, experiment.checks.get("command")
    has_predictions = experiment.predictions or (experiment.record and data)
    sees_labels = data and data.label and not experiment.blind
    return {
        "file-hash": {
            "Pinned files stay as they are, byte for byte.": data or experiment.pin,
            "You change only the files that you may.": experiment.edit is not None,
            "No file that you write holds the evaluated rows with their labels.": sees_labels,
        },
        "command": {
            "The command exits with 0, in time.": True,
            "It writes every declared output.": experiment.written,
            "It is exactly the project's own command.": isinstance(options, dict) and options.get("fixed"),
        },
        "printed-n": {"Each result is stated once, is finite, and has an n.": not experiment.blind},
        "split": {
            "Each n is the size of the evaluated split, or of its subgroup.": data and not experiment.blind,
            "A metric with a declared n has that n.": any(each.n for each in experiment.metrics.values()),
            "The predictions cover each evaluated row exactly once.": experiment.predictions,
            "Each n is the number of ids in the samples.": experiment.samples and not data,
            "If a suite wrote the results, it scored the whole task.": experiment.beside_results and not data,
        },
        "leakage": {
            "The evaluated split shares no rows with another.": True,
            "Nor does it share a group.": data and data.group,
            "It follows the training rows in time.": data and data.time,
        },
        "recompute": {
            "Each value is the one that the predictions and the pinned labels give.": has_predictions and sees_labels,
            "Each value is the one that the samples' scores give.": experiment.samples,
            "The predictions name the classes as the data does.": experiment.blind,
        },
        "degenerate": {},
        "summary": {"A value that `summary` gives for a metric is one that an attempt produced.": True},
    }


def reopening(run: Run, briefing: str, patch: str, trials: str) -> str:
    """Return the first message of a conversation that takes over from another."""
    changes = f"It has these changes already:\n\n{cut(patch, 20_000)}" if patch else "It has no changes."
    handover = f"An earlier conversation began this work, and you go on in its workspace. {changes}"
    return _paragraphs(briefing, handover, trials, _left(run))


def trials(search: Search) -> str:
    """Return the table of trials so far."""
    rows = [f"{tried.trial.number} | {tried.trial.value:.6g} | {tried.trial.note}" for tried in search.trials]
    way = "Raise" if search.goal == "max" else "Lower"
    return "\n".join([f"{way} {search.key}. The trials so far:", "trial | value | note", *rows, _standing(search)])


def trial_answer(search: Search, result: TrialResult, *more: str) -> str:
    run, trial, gain = search.run, result.trial, result.gain
    if trial is None or gain is None:
        head = "a check objected, so this was not counted as a trial."
    else:
        noise = {"unclear": "Noise could explain that."}.get(gain.verdict(search.goal), "Noise does not explain that.")
        if gain.interval is None:
            noise = "It cannot be told whether noise could explain that."
        bounds = f" (95%: {gain.interval[0]:+.4g} to {gain.interval[1]:+.4g})" if gain.interval else ""
        change = f"{gain.difference:+.4g} from the best before it{bounds}"
        head = f"Trial {trial.number}: {search.key} is {trial.value:.6g}, {change}. {noise}"
    text = _paragraphs(f"{head} {_standing(search)}", findings(run, result.attempted.judgement), *more)
    return run.journal.redact.everything(text)


def left_out(files: Mapping[str, str]) -> str:
    named = some((f"{name} ({why})" for name, why in sorted(files.items())), 10)
    return named and f"Left out of your patch: {named}."


def _standing(search: Search) -> str:
    best = search.ranked[0].trial
    return (
        f"The best is trial {best.number}, with {best.value:.6g}. You have {count(search.trials_left, 'trial')} left."
    )


def answer(run: Run, attempted: Attempted, *more: str) -> str:
    """Return what `submit` says. A check that could not decide is never called passed."""
    inconclusive = [name for name, state in run.history.states.items() if state == "inconclusive"]  # also at the start
    undecided = some(dict.fromkeys([*inconclusive, *_undecided(run, attempted.judgement)]))
    if not attempted.judgement.passed:
        head = f"attempt {run.history.attempts} did not pass. {'The run is over.' if run.closing else _left(run, 1)}"
    elif undecided:
        head = f"No check objected, and the run is over. But {undecided} could not decide: say so with the result."
    else:
        head = "Every check that applies passed, and the run is over."
    return run.journal.redact.everything(_paragraphs(head, findings(run, attempted.judgement), *more))


def findings(run: Run, judgement: Judgement) -> str:
    """Return the errors, the warnings and what was left undecided.

    In a blind run, only the checks that promise to quote no label or score are read out.
    """
    checks, texts = run.project.registry.checks, []
    withheld = [name for name, check in checks.items() if run.experiment.blind and not check.blind]
    for finding in sorted(judgement.findings(for_agent=True), key=lambda finding: finding.severity != "error"):
        if finding.check not in withheld:
            texts.append(str(finding))
        elif finding.severity == "error":
            rule = checks[finding.check].description.partition("\n")[0]
            texts.append(f"error[{finding.check}]: a blind run withholds the details. The check: {rule}")
    for name, why in _undecided(run, judgement).items():
        texts.append(f"{judgement.verdicts[name].state}[{name}]" + ("" if name in withheld else f": {plain(why)}"))
    unique = list(dict.fromkeys(texts))
    return _paragraphs(*(cut(text, max(800, 7500 // len(unique))) for text in unique))


def _undecided(run: Run, judgement: Judgement) -> dict[str, str]:
    """Return the reasons of the inconclusive checks, and after a pass of those that were to judge and were skipped."""
    checks = run.project.registry.checks
    promised = [name for name, check in checks.items() if check.will_judge(run.experiment) and name != "summary"]
    return {
        name: verdict.undecided.reason
        for name, verdict in judgement.verdicts.items()
        if verdict.undecided and (verdict.state == "inconclusive" or (judgement.passed and name in promised))
    }


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _left(run: Run, under_way: int = 0) -> str:
    limits = run.experiment.limits
    attempts = count(limits.attempts - run.history.attempts, "attempt")
    if run.backend == "mcp":  # its steps are not the harness's to count
        return f"You have {attempts} left."
    return f"You have {attempts} left, and {count(limits.steps - len(run.history.steps) - under_way, 'step')}."


def _listing(tree: Tree) -> str:
    """Return the files, or else the top folders with the number of files in each."""
    if len(tree.files) <= _MOST_FILES:
        return ", ".join(sorted(tree.files)) or "no file"
    tops = Counter("".join(name.partition("/")[:2]) for name in sorted(tree.files))
    return some((f"{top} ({count(n, 'file')})" if top.endswith("/") else top for top, n in tops.items()), _MOST_FILES)


def _results(experiment: Experiment) -> list[str]:
    facts = [f"The project's own command is: {experiment.command}"] if experiment.command else []
    names = ", ".join(experiment.metrics)
    if experiment.blind:
        facts += [f"The evaluated labels are hidden. The harness computes {names} from your predictions."]
    elif experiment.results:
        facts += [f"The command must write these metrics to {experiment.results}, each with its n: {names}."]
    elif experiment.record:
        facts += [f"The command must print {names}. The harness records it, and asks for an n only if it sees none."]
    else:
        facts += [f"The command must print these metrics, each with its n on its line (`NAME=VALUE n=COUNT`): {names}."]
    for name, options in experiment.metrics.items():
        asked = options.model_dump(
            include={"n", "n_from", "pattern", "key", "n_key", "scorer", "unit"}, exclude_none=True
        )
        facts += [f"For {name}: {', '.join(f'{key} is {value}' for key, value in asked.items())}."] if asked else []
        for dimension, values in options.by.items():
            which = f"each of {', '.join(values)}" if values else "each"
            facts += [
                f"Report {name} by {dimension}, once for {which}, as in `{dimension}=WHICH {name}=VALUE n=COUNT`."
            ]
    if experiment.seeds:
        facts += ["The harness runs your command once for each seed, with `{seed}` replaced, and takes the mean."]
    samples = experiment.samples
    if samples:
        scores = f"{count(samples.per_id, 'row')} for each `{samples.id}`, with its `{samples.score}`"
        facts += [f"It must write {samples.file}, with {scores}."]
    facts += [f"It must write {', '.join(experiment.keep)}, which the researcher keeps."] if experiment.keep else []
    if experiment.predictions:
        key = (
            f"`{experiment.data.id}`" if experiment.data and experiment.data.id else "`id` (the row's position, from 0)"
        )
        facts += [
            f"It must write {experiment.predictions}, with a row for each evaluated row: {key}, {_columns(experiment)}."
        ]
    return facts


def _columns(experiment: Experiment) -> str:
    """Name the columns of the predictions that the metrics are computed from."""
    families = [family_of(options.scorer or name) for name, options in experiment.metrics.items()]
    reads = {family.reads if family else "" for family in families}
    if reads <= {"classes", "numbers"}:
        return "and `prediction`"
    return "`prediction`, and `score`" + (" if a metric needs one" if reads.isdisjoint({"scores", "rankings"}) else "")


def _data(experiment: Experiment) -> list[str]:
    data = experiment.data
    tuning = "" if experiment.is_sealed else " Do not tune anything on it."
    facts = [f"The metrics must be about the {experiment.evaluated} split.{tuning}"] if data or experiment.split else []
    if data is None:
        return facts
    if data.splits:
        facts += ["The splits: " + ", ".join(f"{name} is {table}" for name, table in data.splits.items()) + "."]
    elif data.column:
        facts += [f"The data is {data.file}, and its `{data.column}` column names each row's split."]
    else:
        facts += [f"The data is {data.file}, and the code makes the split."]
    return facts + ([f"The label is the column `{data.label}`."] if data.label else [])


def _sealed(experiment: Experiment) -> list[str]:
    sealed, split = experiment.sealed, experiment.evaluated
    if not experiment.is_sealed:
        return []
    if isinstance(sealed, dict):
        what = "; ".join(f"{path} holds a copy of {other}" for path, other in sealed.items())
    else:
        rows = f"the rows of {sealed}" if isinstance(sealed, str) else "a fifth of the training rows, taken out of them"
        what = f"in its place lie {rows}"
    return [
        f"The true {split} data is sealed, and you work on a stand-in: {what}.",
        "Once your submission passes, the harness runs it on the true data. Only that result counts, and you will not "
        "see it, so your code must not depend on the stand-in's rows, ids or size.",
    ]


def _files(experiment: Experiment, fixed: Collection[Stage]) -> list[str]:
    pinned = [*(["the data"] if experiment.data else []), *experiment.pin]
    facts = [f"These must not change: {', '.join(pinned)}."] if pinned else []
    if experiment.edit is not None:
        facts += [f"You may change only: {', '.join(experiment.edit) or 'nothing'}."]
    for stage in experiment.prepare:
        needs, makes = ", ".join(stage.needs) or "nothing", ", ".join(stage.makes)
        again = "once: leave those as they are" if stage in fixed else "again whenever they change"
        facts += [f"The harness makes {makes} with `{stage.run}`, which sees only {needs}, {again}."]
    return facts + ([] if experiment.network else ["Commands have no network."])
