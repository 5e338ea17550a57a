"""How a metric, and the samples behind it, are declared."""

import re
from decimal import Decimal
from typing import Any, Literal

from pydantic import Field, field_validator

from harness.declaration.fields import Declared, Text


class MetricOptions(Declared):
    tolerance: float | None = Field(default=None, ge=0, description="How far two values may lie apart and still match.")
    expect: Decimal | None = Field(
        default=None, description="A published value to compare with. The agent never sees it."
    )
    n: int | None = Field(
        default=None, gt=0, description="The count that must be printed, where it is not the split's rows."
    )
    n_from: Literal["predictions"] | None = Field(default=None, description="Count n, for a script that prints none.")
    pattern: Text | None = Field(default=None, description="A regular expression with the groups `value` and `n`.")
    key: Text | None = Field(default=None, description="Dotted path to the value in `results`.")
    n_key: Text | None = Field(
        default=None, description="Dotted path to n in `results`, or the name of an n on a line of its own."
    )
    scorer: Text | None = Field(default=None, description="How to recompute it, where its name does not say.")
    take: Literal["last"] | None = Field(default=None, description="Of several printed values, take the last.")

    by: dict[Text, list[Text] | None] = Field(
        default={}, description="One result for each model, task or subgroup: names, or a map to the required values."
    )
    unit: Literal["group"] | None = Field(default=None, description="n must be the number of `data.group`s.")

    @field_validator("by", mode="before")
    @classmethod
    def _names_or_map(cls, value: Any) -> Any:
        if not isinstance(value, str | list):
            return value
        entries = [e if isinstance(e, dict) else {str(e): None} for e in ([value] if isinstance(value, str) else value)]
        return {name: values for entry in entries for name, values in entry.items()}

    @field_validator("pattern")
    @classmethod
    def _has_a_value_group(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and "value" not in re.compile(pattern).groupindex:
                raise ValueError("the pattern needs a group (?P<value>...)")
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return pattern


class Samples(Declared):
    """Scores that the command gives row by row."""

    file: Text = Field(description="A table or a glob, which the command writes.")
    id: Text = Field(default="id", description="The column that says which row or task a score is for.")
    score: Text = Field(default="score", description="The column of scores, for a metric that has none of its name.")
    per_id: int = Field(default=1, gt=0, description="How many scores each id must have.")
