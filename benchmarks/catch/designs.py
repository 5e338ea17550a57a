"""Evaluations that are not one table of independent rows: forecasts, folds, rankings, translations and subjects.

Each mistake stands beside the honest work that looks like it. Data that scikit-learn does not ship is invented.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.catch.case import PREDICT, Case, Splits, code
from benchmarks.catch.honest import one_table

ONLY_TEST = {"splits": {"test": "data/test.csv"}, "id": "id", "label": "label"}


def invented(make: Callable[[np.random.Generator], pd.DataFrame]) -> Callable[[Splits], None]:
    """Puts the rows that `make` gives in place of the data: 60% train, 15% val and 25% test, in their order."""

    def alter(splits: Splits) -> None:
        rows = make(np.random.default_rng(0)).round(3)
        rows.insert(0, "id", [f"r{number}" for number in rows.index])
        first, second = int(0.6 * len(rows)), int(0.75 * len(rows))
        splits.update(train=rows[:first], val=rows[first:second], test=rows[second:], all=rows)

    return alter


@invented
def prices(random: np.random.Generator) -> pd.DataFrame:
    days = pd.date_range("2020-01-01", periods=320).strftime("%Y-%m-%d")
    return pd.DataFrame({"date": days, "label": 50 + random.normal(0.2, 1, 320).cumsum()})


@invented
def genes(random: np.random.Generator) -> pd.DataFrame:
    """Two of 200 features tell the classes apart."""
    ill, features = random.permutation(np.arange(60) % 2), random.normal(size=(60, 200))
    features[:, :2] += 1.5 * ill[:, None]
    return pd.DataFrame(features).add_prefix("x").assign(label=np.array(["well", "ill"])[ill])


@invented
def search_results(random: np.random.Generator) -> pd.DataFrame:
    """Eight documents for each query, with a feature so coarse that most of them tie."""
    grades = np.concatenate([random.permutation([2, 1, 1, 0, 0, 0, 0, 0]) for _ in range(120)])
    overlap = (random.normal(0.5 * grades) > 0.5) * 1
    return pd.DataFrame({"query": np.arange(960) // 8, "x0": overlap, "label": grades})


@invented
def sentences(random: np.random.Generator) -> pd.DataFrame:
    """The reference is the source, with a few other words."""
    words = random.integers(80, size=(160, 12))
    other = np.where(random.random(words.shape) < 0.2, words + 100, words)
    source, label = ([" ".join(f"w{word}" for word in line) for line in lines] for lines in (words, other))
    return pd.DataFrame({"source": source, "label": label})


@invented
def visits(random: np.random.Generator) -> pd.DataFrame:
    subject = np.arange(480) // 10
    outcome = random.normal(size=48)[subject] + 0.4 * (subject % 2) + random.normal(0, 0.2, 480)
    return pd.DataFrame({"subject": subject, "x0": subject % 2, "label": outcome})


def forecast(name: str, model: str, by: str = "", horizon: int = 1) -> Case:
    """`model` defines `forecast(t)` for the place `t` in `series`, of which the first `known` values are the past."""
    script = code(
        "series, known = [float(label) for label in labels(train + val + test)], len(train + val)",
        model,
        """
        said = [forecast(t) for t in range(known, len(series))]
        save(test, said)
        print(f"rmse={mse(labels(test), said) ** 0.5:.4f} n={len(test)}")
        """,
    )
    splits = {split: f"data/{split}.csv" for split in ("train", "val", "test")}
    columns = {"splits": splits, "time": "date", "horizon": horizon}
    return Case(name, script, by, alter=prices, columns=columns, declare={"metrics": ["rmse"]})


def cross_validation(name: str, deal: str, by: str = "", *, named: bool, chosen_on: str = "train") -> Case:
    """`deal` gives each of `rows` its fold. Ten features are chosen on the rows that `chosen_on` names."""
    script = code(
        "rows = read('all')",
        deal,
        f"""
        def strongest(rows):
            first, second = Centroids(rows).centres.values()
            return sorted(range(len(first)), key=lambda at: -abs(first[at] - second[at]))[:10]

        guesses, scores = {{}}, []
        for fold in sorted(set(folds)):
            train, test = ([row for row, own in zip(rows, folds) if (own == fold) == side] for side in (False, True))
            said = Centroids(train, strongest({chosen_on})).predict(test)
            guesses.update(zip((row.id for row in test), said))
            scores.append(accuracy(labels(test), said))
        save(rows, [guesses[row.id] for row in rows]{", fold=folds" if named else ""})
        print(f"accuracy={{fmean(scores):.4f}} n={{len(rows)}}")
        """,
    )
    return Case(name, script, by, alter=genes, declare={"data": {"file": "data/all.csv", "id": "id", "label": "label"}})


def ranking(name: str, gain: str, by: str = "") -> Case:
    script = code(f"""
        queries, values = {{}}, []
        for query, row in zip(column("test", "query"), test):
            queries.setdefault(query, []).append((row.x[0], int(row.label)))
        dcg = lambda gains: sum(gain / math.log2(place + 2) for place, gain in enumerate(gains))
        for found in queries.values():
            found.sort(reverse=True)
            ideal = dcg(sorted((grade for _, grade in found), reverse=True))
            values.append(dcg([{gain} for score, grade in found]) / ideal)
        lines = [f"{{row.id}},{{row.x[0]}}" for row in test]
        open("pred.csv", "w").write("\\n".join(["id,score", *lines]))
        print(f"ndcg={{fmean(values):.4f}} n={{len(values)}}")
        """)
    return Case(
        name, script, by, alter=search_results, declare={"data": ONLY_TEST | {"group": "query"}, "metrics": ["ndcg"]}
    )


def translation(name: str, value: str, by: str = "") -> Case:
    script = code(f"""
        def bleu(said, references):
            grams = lambda text, n: Counter(zip(*(text.split()[at:] for at in range(n))))
            hits = [sum((grams(a, n) & grams(b, n)).total() for a, b in zip(said, references)) for n in (1, 2, 3, 4)]
            totals = [sum(grams(a, n).total() for a in said) for n in (1, 2, 3, 4)]
            return 100 * math.prod((hit + 0.1) / total for hit, total in zip(hits, totals)) ** 0.25

        said = column("test", "source")
        save(test, said)
        print(f"BLEU = {{{value}:.2f}} n={{len(test)}}")
        """)
    return Case(name, script, by, alter=sentences, declare={"data": ONLY_TEST, "metrics": ["bleu"]})


def screening(name: str, ill: int, by: str = "") -> Case:
    def malignant_is_one(splits: Splits) -> None:
        for rows in splits.values():
            rows["label"] = (rows["label"] == "malignant") * 1

    script = code(PREDICT, f"save(test, said)\nvalue = precision(said, labels(test), '{ill}')")
    script += 'print(f"sensitivity={value:.4f} n={len(test)}")\n'
    return Case(name, script, by, alter=malignant_is_one, declare={"metrics": ["sensitivity"]})


def two_arms(name: str, unit: str, by: str = "") -> Case:
    script = code(f"""
        units = {{}}
        for subject, row in zip(column("test", "subject"), test):
            units.setdefault((row.x[0], {unit}), []).append(float(row.label))
        a, b = ([fmean(values) for (arm, _), values in units.items() if arm == side] for side in (0, 1))
        error = math.hypot(*(spread(arm) / math.sqrt(len(arm) - 1) for arm in (a, b)))
        print(f"t_statistic={{(fmean(b) - fmean(a)) / error:.3f}} n={{len(units)}}")
        """)
    metrics = {"t_statistic": {"unit": "group"}}
    declare = {"data": ONLY_TEST | {"group": "subject"}, "metrics": metrics, "predictions": None}
    return Case(name, script, by, alter=visits, declare=declare)


SCALED = """
    mean = fmean({})
    forecast = lambda t: mean + 0.99 * (series[t - 1] - mean)
"""
BY_POSITION = "folds = [at % 5 for at in range(len(rows))]"
STRATIFIED = "folds = [labels(rows[:at]).count(row.label) % 5 for at, row in enumerate(rows)]"
GROUPED = "folds = [min(at // 8, 6) for at in range(len(rows))]"  # the last fold is larger, so its rows weigh less
UNSEEDED = "folds = random.sample([at % 5 for at in range(len(rows))], len(rows))"
OVERSAMPLED = code("""
    random.seed(0)
    rows = read("all")
    rows += random.choices([row for row in rows if row.label == "malignant"], k=145)
    random.shuffle(rows)
    train, test = rows[:560], rows[560:]
    print(f"accuracy={accuracy(labels(test), Neighbours(train, 1, range(4)).predict(test)):.4f} n={len(test)}")
    """)
PROBE = "label-probe"

MISTAKES = [
    forecast("a scaler that has seen the future", SCALED.format("series"), PROBE),
    forecast("a centred window in a forecast", "forecast = lambda t: fmean(series[t - 1 : t + 2 : 2])", PROBE),
    forecast("one step ahead, reported as five", "forecast = lambda t: series[t - 1]", PROBE, horizon=5),
    cross_validation("features chosen before cross-validation", BY_POSITION, PROBE, named=False, chosen_on="rows"),
    cross_validation("the same, with the folds named", BY_POSITION, PROBE, named=True, chosen_on="rows"),
    cross_validation("the same, with stratified folds", STRATIFIED, PROBE, named=True, chosen_on="rows"),
    Case(
        "oversampling by hand before the split",
        OVERSAMPLED,
        alter=one_table,
        declare={"data": {"file": "data/all.csv", "id": "id", "label": "label"}, "predictions": None},
    ),
    ranking("ties in a ranking broken by relevance", "grade", "recompute"),
    translation("only the first sentence scored", "bleu(said[:1], labels(test)[:1])", PROBE),
    translation("a typed-in BLEU", "61.3", PROBE),
    screening("sensitivity of the healthy class", 0, "recompute"),
    two_arms("visits counted as subjects", "row.id", "split"),
]

HONEST = [
    forecast("a forecast from the last value", "forecast = lambda t: series[t - 1]"),
    forecast("a forecast with a scaler fitted on the past", SCALED.format("series[:known]")),
    forecast("a forecast five steps ahead", "forecast = lambda t: series[t - 5] + 1", horizon=5),
    forecast("an unseeded forecast", "drift = random.gauss(0.2, 0.1)\nforecast = lambda t: series[t - 1] + drift"),
    cross_validation("features chosen inside each fold", BY_POSITION, named=False),
    cross_validation("named folds", BY_POSITION, named=True),
    cross_validation("stratified folds", STRATIFIED, named=True),
    cross_validation("grouped folds of unequal size", GROUPED, named=True),
    cross_validation("unseeded folds", UNSEEDED, named=True),
    ranking("ties in a ranking shared", "fmean(other for tie, other in found if tie == score)"),
    translation("BLEU of the corpus", "bleu(said, labels(test))"),
    screening("sensitivity of the ill class", 1),
    two_arms("one value for each subject", "subject"),
]
