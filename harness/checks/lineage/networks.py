"""The faults in how a network was scored. Which rows it learned from is the same question as for any model."""

from __future__ import annotations

from collections.abc import Iterator

from harness.checks.lineage.fault import Fault
from harness.recorder.graph import NetworkPass, Score
from harness.results.result import Result

_LARGEST_GAP = 0.01  # between a wrong formula's value and the right one, as a share of that, which is only noted
_POOL = "sum over all the batches, and divide once by the number that was summed"
_FORMULAS = {
    "mean of means": ("a mean of the means of unequal batches", _POOL),
    "mean of means by rows": ("a mean of the means of batches with unequal numbers of targets", _POOL),
    "last batch": ("the score of the last batch alone", _POOL),
    "means over rows": ("a sum of the batches' means, divided by the number of rows", _POOL),
    "broadcast": (
        "the result of a broadcast, which sets each prediction against every label",
        "give the predictions and the labels the same shape",
    ),
}


def network_faults(result: Result) -> Iterator[Fault]:
    """Also of a score that contradicts the result's n, since they may say why."""
    score = result.contradiction.score if result.contradiction else result.node
    for each in score.evaluations if score else ():
        if each.network and not each.training:
            yield from _of_pass(each, each.network)
            yield from _of_weights(each, each.network)
        if _formula(each) and _gap(each) > _LARGEST_GAP and not each.training:
            what, help = _formula(each)
            message = f"is {what}: over all {each.n:,} {each.unit} it is {each.right:.4g}, not {each.value:.4g}"
            yield Fault("wrong-formula", message, each.site, (), help)


def remarks(result: Result) -> Iterator[str]:
    """What a reader should know of a result that has no fault."""
    for each in result.node.evaluations[:1] if result.node else ():
        if _formula(each):
            yield f"{result.key} is {_formula(each)[0]}; over all {each.n:,} {each.unit} it is {each.right:.4g}"
        if each.network and each.network.origin == "loaded":
            yield f"no recorded step trained {each.model}, so the rows that its weights learned from are not seen"


def _formula(score: Score) -> tuple[str, ...]:
    return _FORMULAS.get(score.formula.rstrip(" 0123456789"), ())


def _gap(score: Score) -> float:
    right = score.right or 0
    return abs(score.value - right) / abs(right) if abs(right) > 0 else float("inf")


def _of_pass(score: Score, network: NetworkPass) -> Iterator[Fault]:
    assert score.prediction
    called = ((score.prediction.site, f"{score.model} is called"),)
    if network.noise:
        message = f"is scored with {network.noise} in training mode"
        help = "call the network's `eval()` before scoring, and pass `training=self.training` to `F.dropout`"
        yield Fault("training-mode", message, score.site, called, help)
    if network.loader:
        message = f"is scored on {score.size:,} of {network.size:,} rows, since its loader dropped the last batch"
        causes = ((network.loader, "the loader is made"),)
        yield Fault("dropped-batch", message, score.site, causes, "give that loader `drop_last=False`")


def _of_weights(score: Score, network: NetworkPass) -> Iterator[Fault]:
    assert score.prediction
    called = (score.prediction.site, f"{score.model} is called")
    if network.live and network.load:
        message = "is scored with the latest weights, since the state that was restored went on learning with them"
        causes = ((network.live, "the state is taken"), (network.load, "it is restored"))
        yield Fault("wrong-weights", message, score.site, causes, "keep `copy.deepcopy` of the `state_dict()`")
    elif network.origin == "fresh":
        message = "is scored with weights that were never trained or loaded"
        missed = ((network.load, "some weights are not found in the state"),) if network.load else ()
        help = "load them with `strict=True`" if missed else "score the network that was trained, or load its weights"
        yield Fault("wrong-weights", message, score.site, (*missed, called), help)
