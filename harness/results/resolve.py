"""Make an attempt's results: choose each metric's claim, and let the trace confirm or contradict it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from harness.claims import Claim, Claims, Unread, choose_all, exact_digits
from harness.errors import ReadError, Skipped, Undecided, Unscorable
from harness.recorder.tape import Tally
from harness.records.key import Key
from harness.results.attempt import Results
from harness.results.result import Entries, Result
from harness.results.rows import NoRows, Rows, Slicer
from harness.results.samples import SampleFiles

if TYPE_CHECKING:
    import pandas as pd

    from harness.plugins.marks import ScorerPlugin
    from harness.recorder.graph import Trace
    from harness.scoring import Scorer


def resolve(source: Rows, scorers: Mapping[str, ScorerPlugin], trace: Trace | None = None) -> Results:
    """`source` has the attempt's record and data. `trace` is the record's, if it has been read already."""
    experiment, record = source.experiment, source.record
    results, slicer = Results(source, source, SampleFiles(source), scorers=scorers), Slicer(source)
    results = replace(results, calls=Tally(record.tape).update())
    if not source.finished:
        return results
    if experiment.blind:
        tables = [_scored_blind(name, results.scorer(name), slicer) for name in experiment.metrics]
        return with_entries(results, {key: entry for entries in tables for key, entry in entries.items()})
    output = Claims.of_text(record.output, experiment.evaluated)
    chosen = choose_all(experiment, output, source.files(experiment.results))
    entries: Entries = {key: Result.claimed(key, c) if isinstance(c, Claim) else c for key, c in chosen.items()}
    results = replace(results, left_out=chosen.left_out)
    if experiment.record:
        from harness.results.recorded import Recorded

        recorded = Recorded(source, output, trace)
        entries, left_out = recorded.resolve(chosen)
        results = replace(results, left_out=left_out, trace=recorded.trace, confirmations=recorded.confirmations)
    entries = {key: _counted(entry, slicer, results.samples) for key, entry in entries.items()}
    if results.calls.requests:
        entries = _with_asked_rows(entries, slicer, fitted=bool(results.trace and results.trace.fits))
    return with_entries(results, entries)


def with_entries(results: Results, entries: Mapping[Key, Result | Unread]) -> Results:
    """The results with these entries, each grouped with those that rest on the same rows."""
    source, recorded = results.source, dict[object, Rows]()

    def rows_behind(entry: Result | Unread) -> Rows:
        if isinstance(entry, Unread) or not (entry.scored or entry.untraced) or source.given is not None:
            return source
        frame = entry.scored.predictions if entry.scored else None
        rows = replace(source, given=frame, untraced=entry.untraced)
        return recorded.setdefault(entry.untraced or id(frame), rows)

    groups: dict[tuple[Rows, frozenset[tuple[str, str]]], list[Key]] = {}
    statistics = dict.fromkeys(key for key, each in entries.items() if isinstance(each, Result) and each.is_statistic)
    for key in (key for key in entries if key not in statistics):
        groups.setdefault((rows_behind(entries[key]), frozenset(key.by.items())), []).append(key)
    slicer_of, sliced = cache(Slicer), []
    for (rows, _), keys in groups.items():
        explained = rows is not source or len(groups) == 1
        sliced.append((slicer_of(rows).slice(keys[0].by, explained), keys))
    sliced += [(NoRows(source.experiment, source.record), list(statistics))] if statistics else []
    behind = {rows for rows, _ in groups}
    return replace(results, entries=entries, groups=sliced, rows=behind.pop() if len(behind) == 1 else source)


def with_predictions(results: Results, predictions: pd.DataFrame) -> Results:
    """The results as if the declared file had held these predictions."""
    source = replace(results.source, given=predictions)
    if source.experiment.blind:
        return resolve(source, results.scorers)
    return with_entries(replace(results, source=source), results.entries)


def _counted(entry: Result | Unread, slicer: Slicer, samples: SampleFiles) -> Result | Unread:
    """A value that came without an n gets that of its samples or, with `n_from`, of its predictions."""
    if isinstance(entry, Unread) or entry.n is not None:
        return entry
    key, source = entry.key, slicer.whole
    with suppress(Undecided, ReadError):
        if source.experiment.metrics[key.metric].n_from:
            return replace(entry, n=_size(key.metric, slicer.slice(key.by, False)), n_from="predictions")
        scores = samples.behind(entry) if source.experiment.samples else None
        if scores:
            return replace(entry, n=len(scores.by_id), n_from="samples")
    return entry


def _with_asked_rows(entries: Entries, slicer: Slicer, fitted: bool) -> Entries:
    """A score that still has no n takes the number of rows that a model was asked about, where the data shows that.

    A model behind an API makes no recorded prediction, so the lack of one leaves no check in doubt.
    """
    source, entries = slicer.whole, dict(entries)
    results = {key: entry for key, entry in entries.items() if isinstance(entry, Result)}
    results = {key: result if fitted else replace(result, untraced="") for key, result in results.items()}
    if source.dataset and any(result.n is None for result in results.values()):
        from harness.results.asked import asked_about

        asked = asked_about(source.dataset, source.record.tape)
        rows = source.dataset.evaluated.loc[sorted(asked.rows if asked.is_sure else ())]
        for key, result in results.items():
            own, by_group = slicer.matching(rows, key.by), source.experiment.metrics[key.metric].unit == "group"
            if result.n is None and len(own):
                n = own[source.dataset.spec.group].nunique() if by_group else len(own)
                results[key] = replace(result, n=int(n), n_from="requests")
    return entries | results


def _size(metric: str, rows: Rows) -> int:
    by_group = rows.experiment.metrics[metric].unit == "group"
    return int(rows.aligned["group"].nunique()) if by_group else len(rows.predictions)


def scored(key: Key, scorer: Scorer, slicer: Slicer) -> Result:
    """Return the result that the harness computes from the predictions itself."""
    rows = slicer.slice(key.by, False)
    value, evidence = scorer.score(rows.aligned), ("recomputed", "blind")
    n = _size(key.metric, rows)
    return Result(key, value, exact_digits(value) - 6, n, n_from="predictions", evidence=evidence)


def _scored_blind(metric: str, scorer: Scorer | None, slicer: Slicer) -> Entries:
    assert scorer, "a blind run is refused without its scorers"
    try:
        return {key: scored(key, scorer, slicer) for key in slicer.keys(metric)}
    except Skipped as why:
        return {Key(metric): Unread(f"{metric} could not be scored: {why.reason}")}
    except Unscorable as error:
        help = f"correct {slicer.whole.experiment.predictions}"
        return {Key(metric): Unread(f"{metric} could not be scored: {error}", help)}
