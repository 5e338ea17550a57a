"""What a receipt keeps of an attempt beside its metrics, by which a later run is told apart from it."""

import os
from collections.abc import Sequence
from contextlib import suppress

from harness.data.predictions import is_predicted
from harness.errors import Undecided
from harness.results.attempt import Attempt
from harness.results.sampled import with_sample_predictions
from harness.workspace import inputs
from harness.workspace.digests import of_bytes
from harness.workspace.layout import Layout, is_code
from harness.workspace.tree import Tree


def prediction_digests(attempts: Sequence[Attempt]) -> dict[str, str]:
    """A digest of each result's predictions, over all the seeds. A result without predictions has none."""
    each = [{key: digest for part in attempt.parts for key, digest in _digests(part).items()} for attempt in attempts]
    keys = [key for key in each[0] if all(key in own for own in each)]
    return {key: of_bytes(" ".join(own[key] for own in each).encode()) for key in keys}


def _digests(part: Attempt) -> dict[str, str]:
    if part.rows.dataset is None:
        return {}
    with suppress(Undecided):
        from pandas.util import hash_pandas_object

        frame = with_sample_predictions(part).rows.aligned
        hashes = hash_pandas_object(frame[[name for name in frame if is_predicted(str(name))]])
        return dict.fromkeys(map(str, part.results), of_bytes(hashes.to_numpy().tobytes()))
    return {}


def unseeded(attempt: Attempt) -> list[str]:
    """The recorded calls that drew random numbers without a seed. Those that a result rests on come first."""
    trace = attempt.results.trace
    scores = [each for result in attempt.results.values() if result.node for each in result.node.evaluations]
    behind = {node.site for score in scores for node in (score, score.test_side, *score.ancestors()) if node}
    calls = sorted(trace.unseeded if trace else (), key=lambda node: node.site not in behind)
    return list(dict.fromkeys(f"{node.name} at {node.site}" for node in calls))[:10]


def opened(attempt: Attempt, layout: Layout, tree: Tree) -> list[str] | None:
    """The files among the receipt's `code`, source apart, that a recorded script may have read. None if not known.

    A compiled reader is not seen to open a file, so one counts too if the code names it.
    """
    trace = attempt.results.trace
    if trace is None or not trace.started:
        return None
    seen = set(map(os.path.normpath, [*trace.opened, *(read.name for read in trace.reads)]))
    files = {name: os.path.basename(name) for name in attempt.record.code if not is_code(name)}
    named = inputs.mentioned(layout, tree, {files[name] for name in files.keys() - seen})
    return [name for name in files if name in seen or files[name] in named or name in attempt.command]
