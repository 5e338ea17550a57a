"""What `experiments.yaml` may say. The descriptions are what an editor shows, through `harness schema`."""

import re
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator


def _printable(text: str) -> str:
    if "\0" in text or not text.strip():
        raise ValueError("it is blank, or holds a NUL character")
    return text


Backend = Literal["anthropic", "claude-sdk", "copilot", "scripted"]
Text = Annotated[str, Field(min_length=1), AfterValidator(_printable)]
Texts = Annotated[list[Text], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Declared(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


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
    n_key: Text | None = Field(default=None, description="Dotted path to n in `results`.")
    scorer: Text | None = Field(default=None, description="How to recompute it, where its name does not say.")
    take: Literal["last"] | None = Field(default=None, description="Of several printed values, take the last.")

    @field_validator("pattern")
    @classmethod
    def _has_a_value_group(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and "value" not in re.compile(pattern).groupindex:
                raise ValueError("the pattern needs a group (?P<value>...)")
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return pattern


class Limits(Declared):
    steps: int = Field(default=40, gt=0, description="Tool calls, and replies without one.")
    attempts: int = Field(default=5, gt=0, description="Submitted commands.")
    seconds: float = Field(default=1800, gt=0, description="Time for the whole run.")
    command_seconds: float = Field(default=600, gt=0, description="Time for one command or stage.")
    tokens: int = Field(default=5_000_000, gt=0, description="Tokens in and out, cached ones included.")


class Agent(Declared):
    backend: Backend = "anthropic"
    model: Text | None = None
    base_url: Text | None = Field(
        default=None, description="Another address for the model service, such as a local model."
    )
    provider: Literal["anthropic", "openai", "azure"] | None = Field(
        default=None, description="For copilot: whose key to use."
    )
    script: Text | None = Field(default=None, description="A file of tool calls, played when there is no model.")


class Stage(Declared):
    run: Text = Field(description="The command.")
    needs: Texts = Field(default=[], description="All that the command can see: files, folders or globs.")
    makes: Texts = Field(min_length=1, description="The files or folders that are kept.")


class Experiment(Declared):
    task: Text | None = Field(default=None, description="What the agent is to do. Without it, only `command` is run.")
    command: Text | None = Field(default=None, description="The evaluation. With a task, where the agent starts.")
    workdir: Text = Field(default=".", description="Relative to this file. Other paths are relative to it.")
    data: Data | None = None
    split: Text | None = Field(default=None, description="The split that the metrics must be about.")
    predictions: Table | None = Field(
        default=None, description="Written by the command: the id, `prediction` and `score`."
    )
    results: Text | None = Field(
        default=None, description="A file or glob with the metrics. Without it, output is read."
    )
    metrics: dict[Text, MetricOptions] = Field(min_length=1, description="Names, or a map from name to options.")
    baseline: Text | None = Field(
        default=None, description="Another experiment on the same split, to be shown beside this."
    )
    pin: Texts = Field(
        default=[], description="Files, folders or globs that must not change. Splits always are pinned."
    )
    edit: Texts | None = Field(default=None, description="All that the agent's patch may touch.")
    exclude: Texts = Field(default=[], description="Files, folders or globs to leave out of every copy.")
    env: Texts = Field(default=[], description="Secret-looking variables that commands may see.")
    prepare: list[Stage] = Field(
        default=[], description="Slow work that is done once, and again only if a need changes."
    )
    cache: Texts = Field(default=[], description="Folders that all copies share and may write to.")
    sandbox: Literal["auto", "required", "off"] = Field(default="auto", description="Confine commands with bubblewrap.")
    network: bool = Field(default=True, description="With false, commands get no network. That needs the sandbox.")
    checks: dict[str, bool | dict[str, Any]] = Field(default={}, description="Options for a check, or false.")
    limits: Limits = Field(default_factory=Limits)
    agent: Agent = Field(default_factory=Agent)

    @field_validator("metrics", mode="before")
    @classmethod
    def _names_or_map(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {value: {}}
        if isinstance(value, list):
            entries = [entry if isinstance(entry, dict) else {str(entry): {}} for entry in value]
            value = {name: options for entry in entries for name, options in entry.items()}
            if len(value) != sum(map(len, entries)):
                raise ValueError("a metric is named twice")
        return {name: options or {} for name, options in value.items()} if isinstance(value, dict) else value

    @field_validator("checks", mode="before")
    @classmethod
    def _options_or_switch(cls, value: Any) -> Any:
        for name, declared in value.items() if isinstance(value, dict) else ():
            if not isinstance(declared, bool | dict | None):
                raise ValueError(f"`{name}` takes true, false or a map of options")
        return {name: True if v is None else v for name, v in value.items()} if isinstance(value, dict) else value

    @field_validator("sandbox", mode="before")
    @classmethod
    def _false_is_off(cls, value: Any) -> Any:
        return "off" if value in (False, "false") else value  # a YAML 1.1 tool rewrites a bare `off` as `false`

    @property
    def blind(self) -> bool:
        return self.data is not None and self.data.hide_labels

    @property
    def evaluated(self) -> str:
        """The name of the split that the metrics are about."""
        only = next(iter(self.data.splits)) if self.data and len(self.data.splits) == 1 else None
        return self.split or only or "test"

    @property
    def outputs(self) -> list[str]:
        """The paths and globs that the command must write."""
        return [*(self.predictions.paths if self.predictions else []), *([self.results] if self.results else [])]

    @property
    def made(self) -> list[str]:
        return [path for stage in self.prepare for path in stage.makes]
