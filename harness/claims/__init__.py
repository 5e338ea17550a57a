"""The one reader of numbers in text, tables and JSON.

`Claims` cuts a text into blocks (`text`) or opens results files (`files`, `suites`). A line is read by `lines`, and an
object or a table's row by `objects`. None of these knows which metrics are declared. Then `candidates` finds the claims
whose labels name a declared metric, `dimensions` sorts them into results, and `choice` takes one of each or refuses.
"""

from harness.claims.choice import Chosen, choose, choose_all, choose_many, wanted_split
from harness.claims.claim import Claim, LeftOut, Place, Unread
from harness.claims.reader import Claims
from harness.claims.values import as_written, exact_digits, within_rounding, within_tolerance

__all__ = [
    "Chosen",
    "Claim",
    "Claims",
    "LeftOut",
    "Place",
    "Unread",
    "as_written",
    "choose",
    "choose_all",
    "choose_many",
    "exact_digits",
    "wanted_split",
    "within_rounding",
    "within_tolerance",
]
