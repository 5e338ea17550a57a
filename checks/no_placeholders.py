import re

from harness import Attempt, CheckFailed, Skipped, check

PLACEHOLDER = re.compile(
    r"\s*(?:|n/?a|nan|none|null|todo|tbd|\?+|\.\.\.|(?:\w*(?:error|exception):|traceback \(|rate limit).*)\s*",
    re.IGNORECASE | re.DOTALL,
)


@check("no-placeholders", blind=True, applies=lambda each: each.predictions or (each.record and each.data))
def no_placeholders(attempt: Attempt, allow: list[str] | None = None) -> None:
    """No prediction is empty, a stand-in such as N/A, or an error message.

    allow: values that are real answers here, such as a class called None.
    """
    rows = attempt.predictions
    if "prediction" not in rows:
        raise Skipped("the predictions hold only scores")
    wrong = [text for text in rows["prediction"] if text not in (allow or []) and PLACEHOLDER.fullmatch(text)]
    if wrong:
        raise CheckFailed(
            f"{len(wrong)} of {len(rows)} predictions are placeholders, such as {wrong[0][:80]!r}",
            help="repair what failed on those rows; an outage that is scored as wrong answers measures the outage",
        )
