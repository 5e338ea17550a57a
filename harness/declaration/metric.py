"""How a metric, and the samples behind it, are declared."""

import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, field_validator, model_validator

from harness.declaration.fields import Declared, Text
from harness.text import nearest


class MetricOptions(Declared):
    tolerance: Annotated[float, Field(ge=0)] | Literal["noise"] | None = Field(
        default=None, description="How far two values may lie apart and still match; `noise` is that of stored seeds."
    )
    expect: Decimal | dict[Text, Any] | None = Field(
        default=None,
        description="A published value to reproduce, or a map from values of `by` to them. The agent never sees it.",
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

    @property
    def expected(self) -> dict[tuple[str, ...], Decimal]:
        """Each value of `expect`, under its values of `by`. One under () is expected of every result."""
        return {} if self.expect is None else dict(_numbers(self.expect))

    @field_validator("tolerance", mode="wrap")
    @classmethod
    def _number_or_noise(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(f"it must be `noise` or a number of 0 or more, and is {str(value)[:60]!r}") from None

    @field_validator("expect", mode="before")
    @classmethod
    def _number_or_map(cls, value: Any) -> Any:
        return None if value is None else _as_decimals(value)

    @model_validator(mode="after")
    def _expects_values_of_by(self) -> Self:
        for values in filter(None, self.expected):
            if len(values) != len(self.by):
                names = ", ".join(self.by) or "none is declared"
                raise ValueError(f"a map in `expect` needs one level for each name in `by` ({names})")
            for value, (name, required) in zip(values, self.by.items(), strict=True):
                if required and value not in required:
                    raise ValueError(f"`expect` has `{value}`, which is no {name} in `by`; {nearest(value, required)}")
        return self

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


def _as_decimals(value: Any) -> Any:
    """A decimal keeps the digits that were written, which say how closely it must be met."""
    if isinstance(value, dict) and value:
        return {str(name): _as_decimals(inner) for name, inner in value.items()}
    with suppress(InvalidOperation):
        number = Decimal(str(value))
        if number.is_finite() and abs(int(number.as_tuple().exponent)) < 300:
            return number
    raise ValueError(f"it must be a number, or a map from values of `by` to numbers, and has {str(value)[:60]!r}")


def _numbers(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Decimal]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _numbers(inner, (*path, name))
    else:
        yield path, value


class Samples(Declared):
    """Scores that the command gives row by row."""

    file: Text = Field(description="A table or a glob, which the command writes.")
    id: Text = Field(default="id", description="The column that says which row or task a score is for.")
    score: Text = Field(default="score", description="The column of scores, for a metric that has none of its name.")
    per_id: int = Field(default=1, gt=0, description="How many scores each id must have.")
