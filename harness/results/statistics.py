"""A metric such as `coef: {by: [model, term]}`, whose results are named by the regressions and tests that gave them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from harness.claims import Claim, Unread
from harness.declaration.metric import MetricOptions
from harness.declaration.metric_names import metric_of
from harness.recorder.reported import QUANTITIES, is_named, record_of
from harness.recorder.statistics import Statistic
from harness.records.key import Key
from harness.results.result import Contradiction, Entries, Result
from harness.text import some

BY = ["model", "term"]
_BY_METRIC = {metric_of(quantity): quantity for quantity in QUANTITIES}


def quantity_of(name: str, options: MetricOptions) -> str | None:
    """Return the quantity that a declared metric is a table of, if it is one."""
    is_table = sorted(options.by) == BY and not (options.pattern or options.key)
    return _BY_METRIC.get(metric_of(options.scorer or name)) if is_table else None


def table_of(name: str, options: MetricOptions, reported: Mapping[Claim, Statistic]) -> Entries:
    """Return a result for each statistic of a metric's quantity. Where `by` lists models or terms, only for those."""
    quantity, entries = quantity_of(name, options), Entries()
    sizes = defaultdict[object, set[int]](set)  # that a line may state as its n, where it is about several models
    for claim, statistic in reported.items():
        sizes[record_of(claim)] |= {statistic.n, *statistic.sizes}
    for claim, statistic in reported.items():
        by = {dimension: statistic.model if dimension == "model" else statistic.term for dimension in options.by}
        is_wanted = all(by[dimension] in listed for dimension, listed in options.by.items() if listed)
        earlier = entries.get(Key(name, by))
        is_finest = not isinstance(earlier, Result) or claim.digits > earlier.digits
        has_its_n = claim.n is None or claim.n in sizes[record_of(claim)]
        # With another n and no name it is another number, as a group's mean is, which may equal an intercept.
        if statistic.quantity == quantity and is_wanted and is_finest and (has_its_n or is_named(claim, statistic)):
            entries[Key(name, by)] = _result(Key(name, by), claim, statistic, has_its_n)
    for dimension, listed in options.by.items():
        absent = [value for value in listed or () if not any(key.by[dimension] == value for key in entries)]
        if absent and reported:
            known = dict.fromkeys(each.model if dimension == "model" else each.term for each in reported.values())
            message = f"{name} is required for the {dimension} {some(absent)}, and was not reported"
            entries[Key(name)] = Unread(message, "print it", notes=[f"reported: {some(known, 20)}"])
    return entries


def _result(key: Key, claim: Claim, statistic: Statistic, has_its_n: bool) -> Result:
    result = Result.claimed(key, claim)
    if not has_its_n:
        return replace(result, contradiction=Contradiction("n", statistic))
    return replace(result, n=statistic.n, n_from="recorded", evidence=("printed", "recorded"), node=statistic)
