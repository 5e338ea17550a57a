"""The name of one result: a metric, or one row of a metric's table."""

from collections.abc import Mapping
from typing import Self

OVERALL = "overall"  # the term of a statistic that is about a whole model, as R² is


class Key(str):
    """`accuracy`, or `accuracy[model=svm,task=sums]`. It is that text, and it also knows its parts."""

    metric: str
    by: dict[str, str]

    def __new__(cls, metric: str, by: Mapping[str, str] | None = None) -> Self:
        key = super().__new__(cls, metric + brackets(by or {}))
        key.metric, key.by = str(metric), dict(by or {})
        return key

    def __getnewargs__(self) -> tuple[str, dict[str, str]]:  # type: ignore[override]
        return self.metric, self.by


def brackets(values: Mapping[str, object]) -> str:
    """`[model=svm,task=sums]`, or nothing for no values."""
    return f"[{','.join(f'{name}={value}' for name, value in values.items())}]" if values else ""
