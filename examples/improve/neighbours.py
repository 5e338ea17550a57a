"""Tell a wine's cultivar from those of the nearest known wines."""

import csv
import statistics

import numpy as np

NEIGHBOURS = 5


def read(split):
    with open(f"../selection/data/{split}.csv", newline="") as file:
        rows = np.array(list(csv.reader(file))[1:])
    return rows[:, 0], rows[:, 1:-1].astype(float), rows[:, -1]


(_, known, cultivars), (ids, unknown, truth) = read("train"), read("test")
scale = 1
distances = (((unknown[:, None] - known) / scale) ** 2).sum(axis=2)
predicted = [statistics.mode(cultivars[row.argsort(kind="stable")[:NEIGHBOURS]]) for row in distances]

with open("pred.csv", "w", newline="") as file:
    csv.writer(file).writerows([("id", "prediction"), *zip(ids, predicted, strict=True)])
print(f"accuracy={(predicted == truth).mean():.4f} n={len(ids)}")
