"""Fit a multinomial logistic regression, and save its weights."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

train = pd.read_csv("data/train.csv")
model = LogisticRegression(max_iter=2000).fit(train.filter(like="pixel") / 16, train.digit)
np.savez("model.npz", weights=model.coef_, bias=model.intercept_)
