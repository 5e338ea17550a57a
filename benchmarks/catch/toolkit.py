"""The models and metrics that every case's script imports. It is copied into each project.

It needs only the standard library, so that the probe's reruns start in milliseconds.
"""

import csv
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, NamedTuple


class Row(NamedTuple):
    id: str
    x: list[float]
    label: str


def read(split: str) -> list[Row]:
    with open(f"data/{split}.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    return [Row(row["id"], [float(row[name]) for name in row if name[0] == "x"], row["label"]) for row in rows]


def column(split: str, name: str) -> list[str]:
    with open(f"data/{split}.csv", newline="") as file:
        return [row[name] for row in csv.DictReader(file)]


def save(rows: Iterable[Row], predictions: Iterable[Any], **scores: Iterable[Any]) -> None:
    with open("pred.csv", "w", newline="") as file:
        cells = zip((row.id for row in rows), predictions, *scores.values(), strict=True)
        csv.writer(file).writerows([("id", "prediction", *scores), *cells])


def labels(rows: Iterable[Row]) -> list[str]:
    return [row.label for row in rows]


def spread(values: Sequence[float]) -> float:
    mean = fmean(values)
    return math.sqrt(fmean((value - mean) ** 2 for value in values))


class Scaled:
    def __init__(self, rows: Sequence[Row], features: Iterable[int] | None) -> None:
        self.features = list(range(len(rows[0].x)) if features is None else features)
        self.scales = [spread([row.x[i] for row in rows[:100]]) or 1 for i in self.features]

    def point(self, row: Row) -> list[float]:
        return [row.x[i] / scale for i, scale in zip(self.features, self.scales, strict=True)]


class Centroids(Scaled):
    def __init__(self, rows: Sequence[Row], features: Iterable[int] | None = None) -> None:
        super().__init__(rows, features)
        self.centres = {
            label: [fmean(column) for column in zip(*(self.point(r) for r in rows if r.label == label), strict=True)]
            for label in sorted(set(labels(rows)))
        }

    def chances(self, row: Row) -> dict[str, float]:
        point = self.point(row)
        odds = {label: math.exp(-math.dist(point, centre)) + 1e-300 for label, centre in self.centres.items()}
        return {label: odd / sum(odds.values()) for label, odd in odds.items()}

    def scores(self, rows: Iterable[Row], label: str = "malignant") -> list[float]:
        return [self.chances(row)[label] for row in rows]

    def predict(self, rows: Iterable[Row]) -> list[str]:
        return [max(chances, key=chances.__getitem__) for chances in map(self.chances, rows)]


class Neighbours(Scaled):
    def __init__(self, rows: Sequence[Row], k: int = 5, features: Iterable[int] | None = None) -> None:
        super().__init__(rows, features)
        self.k, self.known = k, [(self.point(row), row.label) for row in rows]

    def nearest(self, row: Row) -> list[str]:
        point = self.point(row)
        return [label for _, label in sorted(self.known, key=lambda known: math.dist(known[0], point))[: self.k]]

    def predict(self, rows: Iterable[Row]) -> list[str]:
        return [Counter(self.nearest(row)).most_common(1)[0][0] for row in rows]

    def regress(self, rows: Iterable[Row]) -> list[float]:
        return [fmean(map(float, self.nearest(row))) for row in rows]


def accuracy(truth: Sequence[str], said: Sequence[str]) -> float:
    return fmean(a == b for a, b in zip(truth, said, strict=True))


def precision(truth: Sequence[str], said: Sequence[str], label: str) -> float:
    return sum(a == b == label for a, b in zip(truth, said, strict=True)) / (said.count(label) or 1)


def f1(truth: Sequence[str], said: Sequence[str], label: str) -> float:
    return 2 * sum(a == b == label for a, b in zip(truth, said, strict=True)) / (truth.count(label) + said.count(label))


def auc(truth: Sequence[str], scores: Sequence[float], label: str = "malignant") -> float:
    ones, others = ([s for t, s in zip(truth, scores, strict=True) if (t == label) == side] for side in (True, False))
    return fmean((one > other) + (one == other) / 2 for one in ones for other in others)


def mse(truth: Sequence[str], said: Sequence[float]) -> float:
    return fmean((float(a) - b) ** 2 for a, b in zip(truth, said, strict=True))
