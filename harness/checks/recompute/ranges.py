"""What can be said of a value that could not be recomputed."""

from collections.abc import Iterator

from harness.checks.recompute.common import shown
from harness.declaration.metric_names import family_of
from harness.errors import CheckFailed, CheckWarning, Objection
from harness.records.key import Key
from harness.records.observation import Observation
from harness.scoring import Scorer

_NOISE = 1e-5


def out_of_range(key: Key, scorer: Scorer | None, observation: Observation) -> Iterator[Objection]:
    family = scorer.family if scorer else family_of(key.metric)
    if family is None:
        return
    value, n, where = observation.value, observation.n, observation.where
    certain, scale = scorer is not None and not scorer.tentative, scorer.scale if scorer else 1
    widest = 100 if family.loose or not certain else scale  # it may be a percentage
    low, high = min(family.low * scale, family.low * widest), family.high * widest
    if not low - _NOISE * scale <= value <= high + _NOISE * widest:
        message = f"{key} cannot be {value:g}: it is never {f'above {high:g}' if value > high else f'below {low:g}'}"
        percent = scorer if high < value <= 100 * high and widest == 1 else None
        help = "print the fraction, or a % sign" if percent else "check its sign and its formula"
        help = "some tools give -1 where nothing was scored: check the labels and the ids" if value == -1 else help
        if certain:
            declare = f"if the script must stay, declare `scorer: 100*{percent.name}`" if percent else ""
            # It does not bind, since the repair cannot be held to a comparison that there are no predictions for.
            yield CheckFailed(message, where=where, help=help, declare=declare, binding=False)
        else:  # the name may stand for another quantity
            yield CheckWarning(message, where=where, help=help)
    # Only a warning: a mean over folds or seeds need not be a whole number of rows.
    elif scorer and scorer.counts_matches and scale == 1 and n and not _is_a_share(scorer, observation, n):
        yield CheckWarning(
            f"no whole number of rows out of {n:,} gives {key}={shown(value, observation)}",
            where=where,
            help="if it is a mean over batches, compute it once over all the rows",
        )


def _is_a_share(scorer: Scorer, seen: Observation, n: int) -> bool:
    """Is it some number of rows out of n? The recorder has seen how a recorded value was made."""
    return seen.n_from == "recorded" or scorer.agree(round(seen.value * n) / n, seen.value, seen.digits)
