"""Score the saved model on the test split."""

import numpy as np
import pandas as pd

test, model = pd.read_csv("data/test.csv"), np.load("model.npz")
predicted = (test.filter(like="pixel").to_numpy() / 16 @ model["weights"].T + model["bias"]).argmax(axis=1)
pd.DataFrame({"id": test.id, "prediction": predicted}).to_csv("pred.csv", index=False)
print(f"accuracy={(predicted == test.digit).mean():.4f} n={len(test)}")
