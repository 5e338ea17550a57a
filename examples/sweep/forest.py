"""Tell malignant tumours from benign ones by a vote of random one-split trees."""

import argparse
import csv

import numpy as np

parser = argparse.ArgumentParser()
parser.add_argument("--trees", type=int)
parser.add_argument("--seed", type=int)
args = parser.parse_args()


def read(split):
    with open(f"../tumour/data/{split}.csv", newline="") as file:
        rows = np.array(list(csv.reader(file))[1:])
    return rows[:, 0], rows[:, 1:-1].astype(float), rows[:, -1] == "malignant"


(_, known, ill), (ids, unknown, truth) = read("train"), read("test")
random, votes = np.random.default_rng(args.seed), 0
for _ in range(args.trees):
    cuts = [(at, np.quantile(known[:, at], 1 - ill.mean())) for at in random.integers(known.shape[1], size=3)]
    at, cut = max(cuts, key=lambda each: ((known[:, each[0]] > each[1]) == ill).mean())
    votes += unknown[:, at] > cut
predicted = votes > args.trees / 2

with open("pred.csv", "w", newline="") as file:
    csv.writer(file).writerows(
        [("id", "prediction"), *zip(ids, np.where(predicted, "malignant", "benign"), strict=True)]
    )
print(f"accuracy={(predicted == truth).mean():.4f} n={len(ids)}")
