"""Compare a run that passed its checks with the stored receipt and with published values, key by key."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from math import hypot
from typing import TYPE_CHECKING

from harness.claims import exact_digits, within_rounding, within_tolerance
from harness.compare.difference import Difference, Side, difference, is_exact
from harness.declaration.metric import MetricOptions
from harness.project import Project
from harness.records.key import Key
from harness.records.receipt import Compared, Comparison, Discrepancy, Metric, Receipt, differing, key_of
from harness.stats.intervals import FEWEST_FOR_NOISE, LEVEL, detectable_change, noise_margin
from harness.text import count, decimals, one_line, some
from harness.workspace.layout import is_code

if TYPE_CHECKING:
    from harness.stats.paired import PairedTest

OptionsByMetric = Mapping[str, MetricOptions]  # by metric
NeverRun = Callable[[list[str]], Collection[str]]  # of these source files, those that the command does not lead to
PairedTests = Callable[[], Mapping[str, "PairedTest | None"]]  # by key, from the two runs' saved rows
Problems = list[tuple[str, str]]  # a key, or none, and why it differs
Remarks = dict[str, list[str]]  # the keys that each remark is about, so that a table's rows share one line


def compare(
    run: Receipt,
    stored: Receipt | None,
    options: OptionsByMetric,
    never_run: NeverRun | None = None,
    tests: PairedTests = dict,
) -> Comparison:
    remarks = Remarks()
    expected, missed = _against_expect(run, options, remarks)
    beside, moved = _against_stored(run, stored, options, remarks, tests) if stored else ({}, [])
    return Comparison(
        stored=stored.id if stored else None,
        values={key: metric.value for key, metric in stored.metrics.items()} if stored else {},
        against_stored=beside,
        against_expect=expected,
        differences=[
            *(Discrepancy(metric=key, against="expect", message=message) for key, message in missed),
            *(Discrepancy(metric=key, against="stored", message=message) for key, message in moved),
        ],
        causes=_causes(run, stored, never_run) if stored and moved else [],
        warnings=[f"{some(keys)}: {remark}" for remark, keys in remarks.items()],
    )


def compare_as_declared(project: Project, run: Receipt, stored: Receipt | None) -> Comparison:
    """Compare under today's `tolerance` and `expect`."""

    def never_run(names: list[str]) -> Collection[str]:
        from harness.workspace import references

        return references.never_run(project.layout(run.cell), run.command, run.patch, names)

    @cache
    def tests() -> dict[str, "PairedTest | None"]:
        from harness.compare.pairing import changes

        return {change.metric: change.test for change in changes(project, [stored], [run])} if stored else {}

    return compare(run, stored, project.experiments[run.cell].metrics, never_run, tests)


def with_comparison(run: Receipt, comparison: Comparison) -> Receipt:
    """Return a copy of the receipt that has this comparison, and the status that follows from it."""
    return run.model_copy(update={"comparison": comparison, "status": comparison.status})


def _against_expect(run: Receipt, options: OptionsByMetric, remarks: Remarks) -> tuple[dict[str, Compared], Problems]:
    """Compare within `tolerance`, or else at the coarser of the expected and the printed digits.

    A value that the harness computed is known to all the expected digits. Noise plays no part here, or an unstable run
    would reproduce anything.
    """
    unmet = {name: declared.expected for name, declared in options.items()}
    found, problems = {}, Problems()
    for name, metric in run.metrics.items():
        key = key_of(name, metric)
        declared, own = options.get(key.metric) or MetricOptions(), unmet.get(key.metric, {})
        values = tuple(key.by.get(dimension, "") for dimension in declared.by)
        expected = own[()] if () in own else own.pop(values, None)
        if expected is None:
            continue
        reference, written = float(expected), -int(expected.as_tuple().exponent)
        digits = written if is_exact(metric) else min(written, _digits(metric))
        matches, tolerance = (
            within_tolerance(declared.tolerance, metric.value, reference, digits),
            _tolerance(declared, digits),
        )
        value, _, change = _spelled(metric.value, reference, max(written, _digits(metric)))
        found[name] = Compared(
            reference=reference, matches=matches, shown=(value, str(expected)), change=change, tolerance=tolerance
        )
        if not matches:
            message = f"{name} is {value}, and {expected} was expected ({change}; {tolerance})"
            if within_rounding(metric.value * 100, reference, written - 1):
                message += ": one is a percentage, it seems"
            elif declared.tolerance == "noise":
                message += ": `tolerance: noise` holds only against the stored receipt"
            problems.append((name, message))
        elif digits < written and not isinstance(declared.tolerance, float):
            remarks.setdefault("printed with fewer decimals than the expected value has", []).append(name)
    for name, own in unmet.items():
        for values in filter(None, own):
            key = Key(name, dict(zip(options[name].by, values, strict=True)))
            problems.append((key, f"{key} is not in this run, and {own[values]} was expected"))
    return found, problems


def _against_stored(
    run: Receipt, stored: Receipt, options: OptionsByMetric, remarks: Remarks, tests: PairedTests
) -> tuple[dict[str, Compared], Problems]:
    found, problems = {}, list(_lone_keys(run, stored, remarks))
    same_code = bool(run.code) and (run.command, run.code, run.files) == (stored.command, stored.code, stored.files)
    for key in filter(stored.metrics.__contains__, run.metrics):
        new, old = run.metrics[key], stored.metrics[key]
        declared = options.get(key_of(key, new).metric) or MetricOptions()
        compared = _beside(new, old, declared, difference(Side.of(stored, key), Side.of(run, key)))
        if declared.tolerance == "noise" and not (
            new.values or old.values or compared.matches or _is_exact_replay(run, stored)
        ):
            compared = _within_row_noise(compared, new, old, tests().get(key))
        own = list(_problems(new, old, declared, compared, same_code))
        for remark in _remarks(new, old, declared, compared, replay=run.backend == "none"):
            remarks.setdefault(remark, []).append(key)
        found[key] = compared.model_copy(update={"matches": not own})
        problems += [(key, f"{key} {problem}") for problem in own]
    if not problems and not found:
        problems.append(("", "no metric is in both receipts"))
    if run.rows and stored.rows and run.rows != stored.rows:
        problems.append(("", "other rows were evaluated"))
    problems += [("", problem) for problem in _other_calls(run, stored)]
    for check in (check for check, state in stored.checks.items() if state == "passed"):
        state = run.checks.get(check, "no longer registered")
        if state in ("off", "no longer registered"):
            remarks.setdefault(f"passed when the receipt was stored, and is {state}", []).append(check)
    return found, problems


def _is_exact_replay(run: Receipt, stored: Receipt) -> bool:
    """The same replies leave no noise to allow for, unless identical requests could get each other's."""
    return run.calls is not None and run.calls.replay_of == stored.id and not run.calls.repeated


def _within_row_noise(compared: Compared, new: Metric, old: Metric, paired: "PairedTest | None") -> Compared:
    """Decide `tolerance: noise` without seeds: by the paired test, or else by Newcombe's unpaired interval."""
    if paired:
        matches, tolerance = paired.p >= LEVEL, f"p={paired.p:.2g} by the {paired.method}"
    elif new.interval and old.interval:
        facing = new.interval[new.value < old.value] - new.value, old.interval[new.value >= old.value] - old.value
        margin = hypot(*facing)
        matches, tolerance = (
            abs(new.value - old.value) <= margin,
            f"the noise of {old.n:,} unpaired rows is ±{margin:.2g}",
        )
    else:
        matches = False
        tolerance = f"{compared.tolerance}, since `tolerance: noise` has neither seeds, rows nor an interval to go by"
    return compared.model_copy(update={"matches": matches, "tolerance": tolerance})


def _other_calls(run: Receipt, stored: Receipt) -> Iterator[str]:
    new, old = run.calls, stored.calls
    if old and not new:
        yield f"no call to a model was recorded, and the stored run made {count(old.requests, 'request')}"
    elif old and new and new.models != old.models:
        now, then = (some(calls.models) or "no named model" for calls in (new, old))
        yield f"the replies came from {now}, and from {then} when stored"


def _lone_keys(run: Receipt, stored: Receipt, remarks: Remarks) -> Iterator[tuple[str, str]]:
    """A row that joins or leaves a metric's table is a difference. A whole metric does so only by declaration."""
    for side, other, what in ((run, stored, "new in this run"), (stored, run, "stored, and not in this run")):
        metrics = {key_of(key, metric).metric for key, metric in other.metrics.items()}
        for key, metric in side.metrics.items():
            if key in other.metrics:
                continue
            if key_of(key, metric).metric in metrics:
                yield key, f"{key} is {what}"
            else:
                remarks.setdefault(f"{what}, so compared with nothing", []).append(key)


def _beside(new: Metric, old: Metric, options: MetricOptions, apart: Difference) -> Compared:
    """The noise is the stored sd alone: a run must not match because it has become unstable."""
    digits, could_hide = _digits(old), None
    matches, tolerance = within_tolerance(options.tolerance, new.value, old.value, digits), _tolerance(options, digits)
    if options.tolerance == "noise" and len(old.values) >= FEWEST_FOR_NOISE and old.sd:
        noise = old.sd, len(old.values), len(new.values) or 1
        margin, could_hide = noise_margin(*noise), detectable_change(*noise)
        matches = matches or abs(apart.difference) <= margin
        tolerance = f"the noise of {len(old.values)} stored seeds is ±{margin:.2g}"
    now, then, change = _spelled(new.value, old.value, digits)
    seeds = apart.over_seeds if now != then else None
    return Compared(
        reference=old.value,
        matches=matches,
        shown=(now, then),
        change=change,
        tolerance=tolerance,
        interval=seeds.interval if seeds else None,
        interval_method=seeds.method if seeds else "",
        could_hide=could_hide,
    )


def _problems(new: Metric, old: Metric, options: MetricOptions, compared: Compared, same_code: bool) -> Iterator[str]:
    if new.n != old.n:
        yield f"has n={new.n}, and had n={old.n} when stored"
    if not compared.matches:
        details = [compared.change, compared.tolerance]
        if compared.interval:
            low, high = compared.interval
            details[0] += f", 95% interval [{low:+.3g}, {high:+.3g}] by {compared.interval_method}"
        yield f"is {compared.shown[0]}, and was {compared.shown[1]} when stored ({'; '.join(details)})"
    # The same code rounds in the same way, so there a shorter number has only lost its trailing zeros.
    elif not same_code and _could_hide_in_rounding(new, old, options, compared):
        yield f"is printed with {new.digits} decimals, and had {_digits(old)} when stored: a change could be hidden"


def _could_hide_in_rounding(new: Metric, old: Metric, options: MetricOptions, compared: Compared) -> bool:
    digits, hidden = _digits(old), 0.5 * 10.0 ** -_digits(new)
    # A float that nobody rounded may print as 0.3 on one day and as 0.30000000000000004 on the next.
    same = digits == exact_digits(old.value) and within_rounding(new.value, old.value, digits)
    if same or is_exact(new) or _digits(new) >= digits:
        return False
    if compared.could_hide and old.sd:
        return hidden > old.sd
    return not within_tolerance(options.tolerance, abs(new.value - old.value) + hidden, 0, digits)


def _remarks(new: Metric, old: Metric, options: MetricOptions, compared: Compared, replay: bool) -> Iterator[str]:
    if options.tolerance is None and compared.matches and is_exact(new) and is_exact(old):
        if not within_rounding(new.value, old.value, _digits(old) + 3):
            yield f"matches as printed, but is {new.value:.6g} and was {old.value:.6g} when recomputed"
    elif options.tolerance == "noise" and (new.values or old.values) and compared.could_hide is None:
        yield f"`tolerance: noise` needs {FEWEST_FOR_NOISE} stored seeds that vary, so only rounding was allowed for"
    # Without an agent there is nothing to seal.
    if lost := [word for word in old.evidence if word not in new.evidence and not (replay and word == "sealed")]:
        yield f"less evidence than when stored, as it is no longer {' or '.join(lost)}"


def _digits(metric: Metric) -> int:
    return min(metric.digits, exact_digits(metric.value))


def _tolerance(options: MetricOptions, digits: int) -> str:
    if isinstance(options.tolerance, float):
        return f"tolerance {options.tolerance:g}"
    return f"compared to {count(digits, 'decimal')}" if digits > 0 else f"compared to the nearest {10**-digits:,}"


def _spelled(value: float, reference: float, digits: int) -> tuple[str, str, str]:
    """Both values and their difference, with enough decimals to show it."""
    is_unrounded = digits > 6 and abs(reference) >= 0.01 and round(reference, 6) != reference
    usual = 4 if is_unrounded else min(digits, 6)
    fewest = max(decimals(each, max(0, usual)) for each in (value, reference))
    apart = (n for n in range(fewest, 16) if round(value, n) != round(reference, n) and round(value - reference, n))
    places = fewest if within_rounding(value, reference, exact_digits(reference or value)) else next(apart, fewest)
    return f"{value:.{places}f}", f"{reference:.{places}f}", f"{value - reference:+z.{places}f}"


def _causes(run: Receipt, stored: Receipt, never_run: NeverRun | None) -> list[str]:
    changed = differing(run.code, stored.code)
    idle = set(never_run(changed)) if changed and never_run else set()
    if run.opened is not None:
        idle |= {name for name in changed if not is_code(name)} - {*run.opened, *(stored.opened or ())}
    causes = list(_changes(run, stored, idle))
    if run.unseeded:
        causes.append(f"no seed is set for {some(run.unseeded, 3)}: give each a `random_state`")
    if causes:
        return causes
    if idle:
        only = f"only {count(len(idle), 'file')} that the command does not lead to changed"
        return [f"{only}: look for an unfixed seed, a file that is not pinned, or code loaded by a computed name"]
    if run.calls and run.calls.replay_of and run.calls.repeated:
        return ["identical requests from several threads may get each other's replies: give each sample its own `seed`"]
    if run.calls and not run.calls.replay_of:
        return ["no recorded file, code, package or command changed: the model's replies have"]
    return [
        "no recorded file, code, package or command changed: look for an unfixed seed, or a file that is not pinned"
    ]


def _changes(run: Receipt, stored: Receipt, idle: set[str]) -> Iterator[str]:
    if run.command != stored.command:
        yield f"the command was `{one_line(stored.command)}`, and is `{one_line(run.command)}`"
    kinds = {"pinned files": "files", "code": "code", "plugins": "plugins", "the declaration": "declaration"}
    for title, kind in kinds.items():
        names = differing(getattr(run, kind), getattr(stored, kind))
        if names := [name for name in names if kind != "code" or name not in idle]:
            yield f"changed in {title}: {some(names, 8)}"
    if run.python and stored.python and run.python != stored.python:
        yield f"Python was {stored.python}, and is {run.python}"
    moved = [
        name for name in differing(run.packages, stored.packages) if name in run.packages and name in stored.packages
    ]
    if moved:
        yield f"changed packages: {some((f'{n} {stored.packages[n]} -> {run.packages[n]}' for n in moved), 8)}"
