"""Write the tumour, wine and diabetes tables from the copies that scikit-learn ships. See README.md for credits."""

from pathlib import Path

import pandas as pd
from sklearn import datasets
from sklearn.model_selection import train_test_split

HERE = Path(__file__).parent


def table(loaded: pd.DataFrame, prefix: str) -> pd.DataFrame:
    named = loaded.rename(columns=lambda name: name.replace(" ", "_").replace("/", "_"))
    named.insert(0, "id", [f"{prefix}{row:03d}" for row in range(len(named))])
    return named


def save(rows: pd.DataFrame, name: str) -> None:
    (HERE / name).parent.mkdir(exist_ok=True)
    rows.sort_index().to_csv(HERE / name, index=False, lineterminator="\n")


cancer = datasets.load_breast_cancer(as_frame=True)
tumours = table(cancer.data, "t").assign(label=cancer.target_names[cancer.target])
rest, test = train_test_split(tumours, test_size=114, stratify=tumours.label, random_state=0)
train, val = train_test_split(rest, test_size=80, stratify=rest.label, random_state=0)
for split, rows in {"train": train, "val": val, "test": test}.items():
    save(rows, f"tumour/data/{split}.csv")

wine = datasets.load_wine(as_frame=True)
save(table(wine.data, "w").assign(cultivar=wine.target + 1), "statistics/wine.csv")

diabetes = datasets.load_diabetes(as_frame=True, scaled=False)
patients = table(diabetes.data, "p").assign(progression=diabetes.target.astype(int), split="train")
patients.loc[patients.sample(110, random_state=0).index, "split"] = "test"
save(patients, "diabetes/patients.csv")
