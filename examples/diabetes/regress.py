"""Predict a year's progression of diabetes by least squares."""

import json

import numpy as np
import pandas as pd

patients = pd.read_csv("patients.csv").assign(intercept=1.0)
features = patients.columns.drop(["id", "progression", "split"])
train, test = patients[patients.split == "train"], patients[patients.split == "test"]
weights = np.linalg.lstsq(train[features], train.progression, rcond=None)[0]
predicted = test[features] @ weights

pd.DataFrame({"id": test.id, "prediction": predicted}).to_csv("pred.csv", index=False)
squared = ((predicted - test.progression) ** 2).mean()
metrics = {"rmse": squared**0.5, "r2": 1 - squared / test.progression.var(ddof=0), "n": len(test)}
with open("metrics.json", "w") as file:
    json.dump(metrics, file)
