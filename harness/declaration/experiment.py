"""What `experiments.yaml` may say. The descriptions are what an editor shows, through `harness schema`."""

import posixpath
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationInfo, field_validator, model_validator

from harness.declaration.agent import Agent
from harness.declaration.data import Data, Table
from harness.declaration.fields import Declared, Text, Texts
from harness.declaration.metric import MetricOptions, Samples


class Limits(Declared):
    steps: int = Field(default=40, gt=0, description="Tool calls, and replies without one.")
    attempts: int = Field(default=5, gt=0, description="Submitted commands.")
    seconds: float = Field(default=1800, gt=0, description="Time for the whole run.")
    command_seconds: float = Field(default=600, gt=0, description="Time for one command or stage.")
    tokens: int = Field(default=5_000_000, gt=0, description="Tokens in and out, cached ones included.")


class Stage(Declared):
    run: Text = Field(description="The command.")
    needs: Texts = Field(default=[], description="All that the command can see: files, folders or globs.")
    makes: Texts = Field(min_length=1, description="The files or folders that are kept.")


class Improve(Declared):
    metric: Text | None = Field(default=None, description="The result to improve, if there are several.")
    trials: int = Field(default=50, gt=0, description="How many changes may be scored on the stand-in.")
    goal: Literal["min", "max"] | None = Field(default=None, description="Where the metric's name does not say.")


# A search is a night's work, so it has other default limits.
SEARCH_LIMITS = {"steps": 2000, "attempts": 10, "seconds": 12 * 3600, "command_seconds": 3600, "tokens": 200_000_000}
_Sandbox = Literal["auto", "required", "off"]
_ByName = dict[str, MetricOptions | None]
_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Experiment(Declared):
    task: Text | None = Field(default=None, description="What the agent is to do. Without it, only `command` is run.")
    command: Text | None = Field(
        default=None,
        description="The evaluation. Without it or a task, a finished job's files are judged.",
    )
    workdir: Text = Field(default=".", description="Relative to this file. Other paths are relative to it.")
    data: Data | None = None
    split: Text | None = Field(default=None, description="The split that the metrics must be about.")
    predictions: Table | None = Field(
        default=None, description="Written by the command: the id, `prediction` and `score`."
    )
    results: Text | None = Field(
        default=None, description="A file or glob with the metrics. Without it, output is read."
    )
    samples: Samples | None = Field(default=None, description="Scores row by row, which the metrics are means of.")
    record: bool = Field(default=False, description="Record what a Python script fits, scores and asks of a model.")
    tape: Text | None = Field(default=None, description="Where the stored receipt's calls to a model are saved.")
    metrics: dict[Text, MetricOptions] = Field(min_length=1, description="Names, or a map from name to options.")
    baseline: Text | None = Field(
        default=None, description="Another experiment on the same split, to be shown beside this."
    )
    matrix: dict[Text, Annotated[Texts, Field(min_length=1)]] = Field(
        default={}, description="Settings. Each combination is a run of its own, with `{name}` replaced."
    )
    seeds: list[int] = Field(default=[], description="Each attempt runs once for each, with `{seed}` replaced.")
    keep: Texts | Literal[False] = Field(
        default=[], description="Outputs whose digests go into the receipt. With false, no output is kept."
    )
    sealed: bool | Text | dict[Text, Text] | None = Field(
        default=None, description="Keep the evaluated split from the agent: true, a split, or a map from file to file."
    )
    improve: Improve | None = Field(default=None, description="Let the agent search for a better score, sealed.")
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
    sandbox: _Sandbox = Field(default="auto", description="Confine commands with bubblewrap.")
    network: bool = Field(default=True, description="With false, commands get no network. That needs the sandbox.")
    checks: dict[str, bool | dict[str, Any]] = Field(default={}, description="Options for a check, or false.")
    limits: Limits = Field(default_factory=Limits)
    agent: Agent = Field(default_factory=Agent)

    @model_validator(mode="before")
    @classmethod
    def _limits_of_a_search(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.get("improve") is not None and isinstance(value.get("limits", {}), dict):
            return value | {"limits": SEARCH_LIMITS | value.get("limits", {})}
        return value

    @field_validator("sealed", "keep", mode="before")
    @classmethod
    def _may_be_a_switch(cls, value: Any, field: ValidationInfo) -> Any:
        value = _SWITCH.get(value.lower(), value) if isinstance(value, str) else value
        return [] if value is True and field.field_name == "keep" else value

    @field_validator("metrics", mode="before", json_schema_input_type=str | _ByName | list[str | _ByName])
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

    @field_validator("sandbox", mode="before", json_schema_input_type=Literal[_Sandbox, False])
    @classmethod
    def _false_is_off(cls, value: Any) -> Any:
        return "off" if value in (False, "false") else value  # a YAML 1.1 tool rewrites a bare `off` as `false`

    def asks_for(self, check: str) -> bool:
        """Does the declaration name this check, rather than leave it to its defaults?"""
        return self.checks.get(check, False) is not False

    @property
    def is_finished_job(self) -> bool:
        """Whether nothing is run, and the outputs that are already there are judged."""
        return not (self.command or self.task)

    @property
    def blind(self) -> bool:
        return self.data is not None and self.data.hide_labels

    @property
    def probe_has_network(self) -> bool:
        declared = self.checks.get("label-probe")
        return declared is True or (isinstance(declared, dict) and declared.get("network") is True)

    @property
    def is_sealed(self) -> bool:
        return bool(self.sealed or self.improve)

    @property
    def evaluated_paths(self) -> list[str]:
        """The declared paths that hold the evaluated rows."""
        table = self.data and (self.data.file or self.data.splits.get(self.evaluated))
        return table.paths if table else []

    @property
    def sealed_paths(self) -> list[str]:
        """The declared paths that hold what the agent of a sealed run must not meet."""
        return list(self.sealed) if isinstance(self.sealed, dict) else self.evaluated_paths

    @property
    def sealed_pins(self) -> list[str]:
        """The paths that `sealed` names: those that are sealed, and those that stand in for them."""
        return [*self.sealed, *self.sealed.values()] if isinstance(self.sealed, dict) else []

    @property
    def improved(self) -> str:
        """The key of the result that a search is to improve."""
        return (self.improve and self.improve.metric) or next(iter(self.metrics))

    @property
    def search_seeds(self) -> list[int]:
        """A search gets other seeds than the declared ones, so that it cannot fit those of the final runs."""
        return [max(self.seeds) + 1 + number for number in range(len(self.seeds))] if self.improve else []

    @property
    def evaluated(self) -> str:
        """The name of the split that the metrics are about."""
        only = next(iter(self.data.splits)) if self.data and len(self.data.splits) == 1 else None
        return self.split or only or "test"

    @property
    def outputs(self) -> list[str]:
        """The paths and globs that the command must write."""
        files = [self.results, self.samples.file if self.samples else None]
        return [*(self.predictions.paths if self.predictions else []), *filter(None, files)]

    @property
    def beside_results(self) -> list[str]:
        """Globs for what a suite may write next to its results: the scores of its samples."""
        may_be_json = self.results and self.results.endswith((".json", "*"))
        return [posixpath.join(posixpath.dirname(self.results or ""), "samples_*.jsonl")] if may_be_json else []

    @property
    def written(self) -> list[str]:
        """All that only the command may write, and that is therefore absent when it starts."""
        return [*self.outputs, *(self.keep or [])]

    @property
    def made(self) -> list[str]:
        return [path for stage in self.prepare for path in stage.makes]
