"""Tell malignant tumours from benign ones with logistic regression."""

import argparse
from pathlib import Path

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

parser = argparse.ArgumentParser()
parser.add_argument("--split", default="val")
split = parser.parse_args().split

train, rows = pd.read_csv("data/train.csv"), pd.read_csv(f"data/{split}.csv")
features = train.columns.drop(["id", "label"])
model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(train[features], train.label)
predicted = model.predict(rows[features])

Path("out").mkdir(exist_ok=True)
pd.DataFrame({"id": rows.id, "prediction": predicted}).to_csv("out/pred.csv", index=False)
scores = {
    "accuracy": accuracy_score(rows.label, predicted),
    "f1_macro": f1_score(rows.label, predicted, average="macro"),
}
for name, score in scores.items():
    print(f"{name}={score:.4f}")
