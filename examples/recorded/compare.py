"""Two classifiers of wines, written with no thought of the harness: it prints no n and saves no predictions."""

import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

wines = pd.read_csv("../statistics/wine.csv")
X, y = wines[["alcohol", "malic_acid", "ash", "magnesium", "hue"]], wines["cultivar"]
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.4, stratify=y, random_state=0)

for model in (GaussianNB(), make_pipeline(StandardScaler(), KNeighborsClassifier())):
    print(f"{model.fit(X_train, y_train).score(X_test, y_test):.1%} right")
