"""Write the handwritten digits as two splits. Every third image is for the test."""

from pathlib import Path

from sklearn.datasets import load_digits

digits = load_digits(as_frame=True).frame.astype(int).rename(columns={"target": "digit"})
Path("data").mkdir(exist_ok=True)
for name, rows in {"train": digits.index % 3 != 0, "test": digits.index % 3 == 0}.items():
    digits[rows].to_csv(f"data/{name}.csv", index_label="id", lineterminator="\n")
