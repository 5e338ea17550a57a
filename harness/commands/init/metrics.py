"""Which metrics a trial reported, and where."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from harness.commands.init.trial import Trial
from harness.declaration.metric import MetricOptions
from harness.declaration.metric_names import KNOWN_METRICS, canonical, words
from harness.errors import ReadError
from harness.observers.printed.choice import OtherSplit
from harness.observers.printed.counts import names_n
from harness.observers.printed.labels import SPLITS, vocabulary
from harness.observers.printed.values import NUMBER
from harness.observers.printed import read_printed
from harness.observers.results import open_results, read_results
from harness.records.observation import Observation, Unread
from harness.text import plain

MOST = 6
_HEADLINE = [*KNOWN_METRICS, "f1_macro"]
_AVERAGED = [f"{name}_{kind}" for kind in ("macro", "weighted", "micro") for name in ("f1", "precision", "recall")]
_SETTINGS = vocabulary(
    "epoch epochs step steps seed lr rate time runtime seconds elapsed size batch version alpha threshold stderr std"
    " id index fold k c n info debug python"
)
_PAIR = re.compile(rf"(?<![\w./-])([^\W\d][\w@/-]{{0,30}}(?: [^\W\d][\w@-]{{0,20}}){{0,3}})[\"']? ?[=:] ?({NUMBER}%?)")
_LARGEST_TABLE = 64 << 10  # a larger one holds rows, not results

Read = Callable[[str, MetricOptions, str | None], Observation | Unread]


@dataclass(frozen=True)
class Found:
    name: str
    observation: Observation
    last: bool = False  # it had several values


@dataclass(frozen=True)
class Metrics:
    found: list[Found] = field(default_factory=list)
    also: list[str] = field(default_factory=list)  # could be read too, and would only crowd the declaration
    results: str | None = None
    split: str = "test"

    @property
    def n(self) -> int | None:
        return next((metric.observation.n for metric in self.found if metric.observation.n), None)


def find_metrics(trial: Trial, split: str = "test") -> Metrics:
    """From the one place, the output or a file, that gives the most metrics with an n."""
    text = trial.outcome.text
    places = [_metrics(partial(read_printed, text), _printed_names(text), split, None)]
    files = [name for name in trial.written if name.endswith((".json", ".jsonl", ".eval", ".csv", ".tsv", ".txt"))]
    for name in sorted(files, key=lambda name: not re.search("result|metric|score|eval", name))[:20]:
        path = trial.written[name]
        with suppress(ReadError):
            if name.endswith((".json", ".eval")) or path.stat().st_size <= _LARGEST_TABLE:
                (document,) = open_results({name: path})
                rows = len(document.tree) if isinstance(document.tree, list) else 1
                keys = [key.rpartition(".")[2].partition(",")[0] for key in document.paths()]
                keys += _printed_names(document.text)
                if rows <= 10:
                    places.append(_metrics(partial(read_results, {name: path}), keys, split, _undated(name)))
    return max(places, key=_worth)


def _worth(metrics: Metrics) -> tuple[bool, int, int]:
    known = [metric for metric in metrics.found if canonical(metric.name) in (*_HEADLINE, *_AVERAGED)]
    return bool(known), sum(bool(metric.observation.n) for metric in known or metrics.found), len(metrics.found)


def _metrics(read: Read, names: Iterable[str], split: str, results: str | None) -> Metrics:
    usual = [metric for name in dict.fromkeys([*_HEADLINE, *_AVERAGED]) if (metric := _one(read, name, split))]
    own = [name for name in dict.fromkeys(map(_own_name, names)) if name][:20]
    others = [metric for name in own if (metric := _one(read, name, split))]
    elsewhere = [metric.observation.split for metric in [*usual, *others] if isinstance(metric.observation, OtherSplit)]
    usual, others = ([m for m in found if not isinstance(m.observation, OtherSplit)] for found in (usual, others))
    if not usual and split == "test" and "val" in elsewhere:
        return _metrics(read, names, "val", results)
    first = [metric for metric in usual if metric.name in _HEADLINE] or usual
    # Beside a known metric, any other number has to come with an n to count as one.
    first += [metric for metric in others if metric.observation.n or not usual]
    counted = [metric for metric in first if metric.observation.n]
    chosen = (counted or first)[:MOST]
    return Metrics(chosen, [metric.name for metric in [*usual, *others] if metric not in chosen], results, split)


def _one(read: Read, name: str, split: str) -> Found | None:
    for take in (None, "last"):
        if isinstance(observation := read(name, MetricOptions.model_validate({"take": take}), split), Observation):
            return Found(name, observation, take is not None)
    return None


def _printed_names(text: str) -> list[str]:
    """The last first: a script ends with its results."""
    pairs = _PAIR.findall(plain(text[-20_000:]))
    return [name for name, number in reversed(pairs) if not number.isdigit()]


def _own_name(label: str) -> str | None:
    """A name for a metric that is not a known one, nor a relative of one, nor a setting."""
    parts = [word for word in re.split(r"[\s_/]+", label.lower()) if word not in SPLITS and word != "the"]
    name = "_".join(parts)
    relative = any(canonical(part) in KNOWN_METRICS or part in ("error", "score") for part in words(name)[-1:])
    if not name or relative or canonical(name) in (*_HEADLINE, *_AVERAGED) or names_n(name) is not None:
        return None
    return None if _SETTINGS.intersection(words(name)) else name


def _undated(name: str) -> str:
    """A file whose name holds the time is found again by a glob."""
    return re.sub(r"\d{4}-\d\d-\d\d[^/]*(?=\.\w+$)|\d{4}-\d\d-\d\d[^/]*(?=/)", "*", name)
