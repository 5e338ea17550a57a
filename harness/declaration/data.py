"""How `data` and other tables are declared."""

import re
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from harness.declaration.fields import Declared, Text, Texts


class Table(Declared):
    """Rows on disk: one `file` (a folder counts), or `parts`, with one file for each column."""

    file: Text | None = None
    columns: Texts | None = None
    parts: dict[str, Text] = {}

    @model_validator(mode="before")
    @classmethod
    def _three_forms(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"file": value}
        if isinstance(value, dict) and not value.keys() & {"file", "parts"}:
            return {"parts": value}
        return value

    @field_validator("columns", mode="before", json_schema_input_type=Texts | int | None)
    @classmethod
    def _numbered(cls, value: Any) -> Any:
        """A count stands for `column1`, `column2` and so on."""
        is_count = re.fullmatch(r"[1-9]\d{0,5}", str(value))
        return [f"column{at + 1}" for at in range(int(value))] if is_count else value

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if bool(self.file) == bool(self.parts):
            raise ValueError("a table is a path, or {file, columns}, or a map from column to file")
        return self

    @property
    def paths(self) -> list[str]:
        return [self.file] if self.file else list(self.parts.values())

    def __str__(self) -> str:
        return " + ".join(self.paths)


class Data(Declared):
    splits: dict[str, Table] = Field(default={}, description="A table for each split.")
    file: Table | None = Field(default=None, description="One table that holds every split.")
    column: Text | None = Field(default=None, description="The column of `file` that names each row's split.")
    id: Text | None = Field(default=None, description="The column that identifies a row.")
    label: Text | None = Field(default=None, description="The column that holds the right answer.")
    group: Text | None = Field(default=None, description="A column, such as the patient, that no two splits may share.")
    time: Text | None = Field(
        default=None, description="A column in which the evaluated rows must follow the training rows."
    )
    horizon: int = Field(default=1, gt=0, description="With `time`: how many steps ahead each prediction is made.")
    hide_labels: bool = Field(
        default=False, description="Keep the evaluated labels out of every copy, and score blind."
    )

    @model_validator(mode="after")
    def _one_layout(self) -> Self:
        if bool(self.splits) == bool(self.file):
            raise ValueError("name either `splits` or one `file`")
        if self.column and not self.file:
            raise ValueError("`column` names a column of `file`, and there is no `file`")
        return self

    @property
    def in_code(self) -> bool:
        """Is the split whichever rows of `file` the predictions name?"""
        return self.file is not None and self.column is None

    @property
    def tables(self) -> list[Table]:
        return [self.file] if self.file else list(self.splits.values())
