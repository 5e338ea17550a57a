"""Small charts as inline SVG. Places are percentages, so a chart fits any width and its text keeps its size."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate

from markupsafe import Markup

from harness.records.receipt import Improvement, Receipt, Trial
from harness.reports.rows import Row
from harness.reports.wording import change, number, signed
from harness.text import count, plain

CROWDED = 60  # marks, beyond which they are drawn small


class Scale:
    """Places values between two percentages."""

    def __init__(self, values: Iterable[float], start: float, end: float) -> None:
        finite = [value for value in values if math.isfinite(value)] or [0]
        self.low, self.high, self._start, self._end = min(finite), max(finite), start, end

    def __call__(self, value: float) -> str:
        span = self.high - self.low
        share = min(max((value - self.low) / span, 0), 1) if span and math.isfinite(value) else 0.5
        return f"{self._start + share * (self._end - self._start):.2f}%"

    @property
    def ends(self) -> dict[float, str]:
        """The lowest and the highest value, with enough digits to tell them apart."""
        spellings = [number, *(lambda value, digits=digits: f"{value:.{digits}g}" for digits in range(5, 18))]
        spell = next((each for each in spellings if each(self.low) != each(self.high)), number)
        return {self.low: spell(self.low), self.high: spell(self.high)}


def shared_scales(rows: Sequence[Row]) -> dict[str, Scale]:
    """A scale for each metric that has several rows to compare."""
    by_name: dict[str, list[Row]] = {}
    for row in rows:
        by_name.setdefault(row.name, []).append(row)
    return {
        name: Scale([value for row in own for value in _extent(row)], 5, 95)
        for name, own in by_name.items()
        if len(own) > 1 or own[0].change
    }


def _extent(row: Row) -> list[float]:
    baseline = [row.change.before, *(row.change.spread or ())] if row.change else []
    return [row.metric.value, *row.metric.values, *(row.metric.interval or ()), *baseline]


def spread(row: Row, x: Scale, is_best: bool) -> Markup:
    """A result with its interval or each seed's value, and the baseline as a dashed line in a band of its spread."""
    metric, marks = row.metric, [_line("axis", "0", "50%", "100%", "50%")]
    if row.change and row.change.spread:
        marks.append(_line("band", x(row.change.spread[0]), "50%", x(row.change.spread[1]), "50%"))
    if row.change:
        marks.append(_line("dashed", x(row.change.before), "0", x(row.change.before), "100%"))
    low_and_high = metric.interval or (metric.values and (min(metric.values), max(metric.values)))
    if low_and_high:
        marks.append(_line("interval", x(low_and_high[0]), "50%", x(low_and_high[1]), "50%"))
    marks += [_dot("each", x(value), "50%", 2.5) for value in metric.values[:CROWDED]]
    marks.append(_dot("moved" if row.differs else "mark", x(metric.value), "50%", 4.5))
    marks += [_dot("best", x(metric.value), "50%", 8)] if is_best else []
    return _chart("spread", f"{'the best, ' * is_best}on a scale from {' to '.join(x.ends.values())}", marks)


def ruler(x: Scale) -> Markup:
    """The scale under one metric's spreads."""
    marks = [_line("tick", x(x.low), "0", x(x.high), "0")]
    for (value, text), side in zip(x.ends.items(), ("start", "end"), strict=False):
        marks += [_line("tick", x(value), "0", x(value), "25%"), _text(side, x(value), "68%", text)]
    return _chart("ruler", " to ".join(x.ends.values()), marks)


def history(runs: Sequence[Receipt], stored: Receipt | None, key: str) -> Markup:
    """One result in every run. A run is marked as differing only where this very result did."""
    found = {place: run.metrics[key] for place, run in enumerate(runs, 1) if run.checked and key in run.metrics}
    values = [metric.value for metric in found.values()]
    reference = [stored.metrics[key].value] if stored and key in stored.metrics else []
    y = Scale([*values, *reference, *(end for metric in found.values() for end in metric.interval or ())], 70, 10)
    x, size = Scale([1, len(runs)], 25, 96), 2 if len(runs) > CROWDED else 4.5
    marks = _axes(x, y, {1: "oldest", len(runs): "newest"})
    marks += [_line("dashed", "21%", y(value), "100%", y(value)) for value in reference]
    for place, run in enumerate(runs, 1):
        metric = found.get(place)
        if metric is None:  # below the scale, where it cannot be taken for a value
            marks.append(_text("cross", x(place), "79%", "×"))
            continue
        if metric.interval:
            marks.append(_line("interval", x(place), y(metric.interval[0]), x(place), y(metric.interval[1])))
        differences = run.comparison.differences if run.comparison and run.status == "differs" else []
        moved = any(difference.metric in (key, "") for difference in differences)
        marks.append(_dot("moved" if moved else "mark", x(place), y(metric.value), size))
    span = " to ".join(Scale(values, 0, 100).ends.values())
    return _chart("plot", f"{key} in {count(len(values), 'checked run')}: {span}", marks)


def trials(tried: Sequence[Trial], goal: str, chosen: int | None) -> Markup:
    """Each trial at the time when it ended, and the best so far as steps."""
    x, y = Scale([trial.seconds for trial in tried], 25, 96), Scale([trial.value for trial in tried], 70, 12)
    marks = _axes(x, y, {x.low: f"{x.low:,.0f} s", x.high: f"{x.high:,.0f} s"})
    best = list(accumulate((trial.value for trial in tried), min if goal == "min" else max))
    for before, after, low, high in zip(tried, tried[1:], best, best[1:], strict=False):
        marks.append(_line("best", x(before.seconds), y(low), x(after.seconds), y(low)))
        marks.append(_line("best", x(after.seconds), y(low), x(after.seconds), y(high)))
    for trial in tried:
        size = 7 if trial.number == chosen else 2 if len(tried) > CROWDED else 4
        marks.append(_dot("chosen" if trial.number == chosen else "mark", x(trial.seconds), y(trial.value), size))
    return _chart("plot", f"{count(len(tried) - 1, 'trial')} on the stand-in; the best is {number(best[-1])}", marks)


def gain(found: Improvement) -> Markup:
    """The difference on the stand-in, and on the sealed data with its interval, beside no difference."""
    assert found.difference is not None
    x = Scale([0, found.difference, found.stand_in_difference, *(found.interval or ())], 14, 86)
    sealed = f"sealed data {change(found.difference, found.interval)}"
    marks = [_text("", x(0), "94%", "unpatched")]
    for top, words in (0, f"stand-in {signed(found.stand_in_difference)}"), (42, sealed):
        marks += [_text("start", "0", f"{top + 9}%", words), _line("axis", "0", f"{top + 28}%", "100%", f"{top + 28}%")]
        marks.append(_line("dashed", x(0), f"{top + 18}%", x(0), f"{top + 40}%"))
    if found.interval:
        marks.append(_line("interval", x(found.interval[0]), "70%", x(found.interval[1]), "70%"))
    marks += [_dot("each", x(found.stand_in_difference), "28%", 4.5), _dot("mark", x(found.difference), "70%", 5.5)]
    return _chart("plot", sealed, marks)


def _axes(x: Scale, y: Scale, labels: dict[float, str]) -> list[Markup]:
    marks = [_line("axis", "21%", y(value), "100%", y(value)) for value in y.ends]
    marks += [_text("start", "0", y(value), text) for value, text in y.ends.items()]
    return marks + [_text("end" if at == x.high > x.low else "", x(at), "93%", text) for at, text in labels.items()]


def _line(kind: str, *ends: str) -> Markup:
    return Markup('<line class="{}" x1="{}" y1="{}" x2="{}" y2="{}"/>').format(kind, *ends)


def _dot(kind: str, x: str, y: str, size: float) -> Markup:
    return Markup('<circle class="{}" cx="{}" cy="{}" r="{}"/>').format(kind, x, y, size)


def _text(kind: str, x: str, y: str, text: str) -> Markup:
    return Markup('<text class="{}" x="{}" y="{}">{}</text>').format(kind, x, y, text)


def _chart(kind: str, label: str, marks: Sequence[Markup]) -> Markup:
    return Markup('<svg class="{}" role="img" aria-label="{}">{}</svg>').format(
        kind, plain(label), Markup().join(marks)
    )
