"""A run that passed its checks, against the stored receipt and against published values."""

from collections.abc import Iterator, Mapping

from harness.declaration.metric import MetricOptions
from harness.records.observation import exact_digits, within_rounding
from harness.records.receipt import Comparison, Difference, Metric, Receipt
from harness.text import one_line, some


def compare(run: Receipt, stored: Receipt | None, options: Mapping[str, MetricOptions]) -> Comparison:
    found = Comparison()
    for name, metric in run.metrics.items():
        _against_expected(name, metric, options.get(name) or MetricOptions(), found)
    if stored is None:
        return found
    found.stored, found.values = stored.id, {name: metric.value for name, metric in stored.metrics.items()}
    same_code = bool(run.code) and (run.command, run.code, run.files) == (stored.command, stored.code, stored.files)
    for name, metric in run.metrics.items():
        if name in stored.metrics:
            tolerance = (options.get(name) or MetricOptions()).tolerance
            _against_stored(name, metric, stored.metrics[name], tolerance, same_code, found)
        else:
            found.warnings.append(f"{name} is not in the stored receipt, so it was compared with nothing")
    found.warnings += [
        f"{name} is in the stored receipt, and not in this run" for name in stored.metrics if name not in run.metrics
    ]
    if not run.metrics.keys() & stored.metrics.keys():
        found.differences.append(Difference(metric="", against="stored", message="no metric is in both receipts"))
    if run.rows and stored.rows and run.rows != stored.rows:
        found.differences.append(Difference(metric="", against="stored", message="other rows were evaluated"))
    if off := [name for name, state in run.checks.items() if state == "off" and stored.checks.get(name) == "passed"]:
        found.warnings.append(f"{some(off)} passed in the stored receipt, and is off now")
    if gone := [name for name, state in stored.checks.items() if state == "passed" and name not in run.checks]:
        found.warnings.append(f"{some(gone)} passed in the stored receipt, and is no longer registered")
    if any(difference.against == "stored" for difference in found.differences):
        found.causes = list(_causes(run, stored)) or [
            "no recorded file, code, package or command changed: look for an unfixed seed, or a file that is not pinned"
        ]
    return found


def apply_comparison(run: Receipt, stored: Receipt | None, options: Mapping[str, MetricOptions]) -> None:
    run.comparison = compare(run, stored, options)
    run.status = "differs" if run.comparison.differences else "passed"


def _digits(metric: Metric) -> int:
    return min(metric.digits, exact_digits(metric.value))


def _exact(metric: Metric) -> bool:
    return "recomputed" in metric.evidence


def _within(a: float, b: float, tolerance: float) -> bool:
    return abs(a - b) <= tolerance + 1e-12 * max(abs(a), abs(b))


def _pair(a: float, b: float, digits: int) -> tuple[str, str]:
    """Both values, with enough digits to show how they differ."""
    spelt = [(f"{a:.{places}f}", f"{b:.{places}f}") for places in range(max(0, min(digits, 6)), 16)]
    return next((pair for pair in spelt if pair[0] != pair[1]), spelt[0])


def _against_stored(
    name: str, new: Metric, old: Metric, tolerance: float | None, same_code: bool, found: Comparison
) -> None:
    def differs(message: str) -> None:
        found.differences.append(Difference(metric=name, against="stored", message=f"{name} {message}"))

    digits = _digits(old)
    now, then = _pair(new.value, old.value, digits)
    # A float that nobody rounded may print as 0.3 on one day and as 0.30000000000000004 on the next.
    same = digits == exact_digits(old.value) and within_rounding(new.value, old.value, digits)
    # The same code rounds in the same way, so there a shorter number has only lost its trailing zeros.
    coarser = not _exact(new) and _digits(new) < digits and not same and not same_code
    hidden = 0.5 * 10.0 ** -_digits(new) if coarser else 0
    if new.n != old.n:
        differs(f"has n={new.n}, and the stored receipt has n={old.n}")
    if tolerance is not None and not _within(new.value, old.value, tolerance):
        differs(f"is {now}, and the stored receipt has {then} (tolerance {tolerance:g})")
    elif tolerance is None and not within_rounding(new.value, old.value, digits):
        differs(f"is {now}, and the stored receipt has {then}")
    elif coarser and (tolerance is None or not _within(new.value, old.value, tolerance - hidden)):
        differs(f"is printed with {new.digits} decimals, and the stored receipt has {digits}: a change could be hidden")
    elif tolerance is None and _exact(new) and _exact(old) and not within_rounding(new.value, old.value, digits + 3):
        found.warnings.append(
            f"{name} matches as printed, but is {new.value:.6g} and was {old.value:.6g} when recomputed"
        )
    if lost := [kind for kind in old.evidence if kind not in new.evidence]:
        found.warnings.append(f"{name} has less evidence than the stored receipt: it is no longer {' or '.join(lost)}")


def _against_expected(name: str, metric: Metric, options: MetricOptions, found: Comparison) -> None:
    if options.expect is None:
        return
    expected, written = float(options.expect), -int(options.expect.as_tuple().exponent)
    digits = written if _exact(metric) else min(written, _digits(metric))
    if options.tolerance is None:
        matches, margin = within_rounding(metric.value, expected, digits), ""
    else:
        matches, margin = _within(metric.value, expected, options.tolerance), f" (tolerance {options.tolerance:g})"
    if not matches:
        hint = ": one is a percentage, it seems" if within_rounding(metric.value * 100, expected, written - 1) else ""
        value = _pair(metric.value, expected, max(written, _digits(metric)))[0]
        message = f"{name} is {value}, and {options.expect} was expected{margin}{hint}"
        found.differences.append(Difference(metric=name, against="expect", message=message))
    elif digits < written and options.tolerance is None:
        found.warnings.append(f"{name} is printed with fewer decimals than the expected {options.expect} has")


def differing(new: Mapping[str, object], old: Mapping[str, object]) -> list[str]:
    return sorted(name for name in new.keys() | old.keys() if new.get(name) != old.get(name))


def _causes(run: Receipt, stored: Receipt) -> Iterator[str]:
    if run.command != stored.command:
        yield f"the command was `{one_line(stored.command)}`, and is `{one_line(run.command)}`"
    kinds = {"pinned files": "files", "code": "code", "plugins": "plugins", "the declaration": "declaration"}
    for title, kind in kinds.items():
        if names := differing(getattr(run, kind), getattr(stored, kind)):
            yield f"changed in {title}: {some(names, 8)}"
    if run.python != stored.python:
        yield f"Python was {stored.python}, and is {run.python}"
    moved = [
        name for name in differing(run.packages, stored.packages) if name in run.packages and name in stored.packages
    ]
    if moved:
        yield f"changed packages: {some((f'{n} {stored.packages[n]} -> {run.packages[n]}' for n in moved), 8)}"
