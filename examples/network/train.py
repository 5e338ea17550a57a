"""A small network on the tumours. It keeps the epoch that does best on val, prints no n and saves no predictions."""

import copy

import pandas as pd
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(0)
tables = {split: pd.read_csv(f"../tumour/data/{split}.csv", index_col="id") for split in ("train", "val", "test")}
known = tables["train"].drop(columns="label")


def loader(split, shuffle=False):
    rows = (tables[split][known.columns] - known.mean()) / known.std()
    labels = (tables[split]["label"] == "malignant").astype(int)
    data = TensorDataset(torch.tensor(rows.to_numpy()).float(), torch.tensor(labels.to_numpy()))
    return DataLoader(data, batch_size=32, shuffle=shuffle)


def evaluate(split):
    model.eval()
    loss = right = 0
    with torch.no_grad():
        for rows, labels in loader(split):
            logits = model(rows)
            loss += nn.functional.cross_entropy(logits, labels, reduction="sum").item()
            right += (logits.argmax(1) == labels).sum().item()
    return loss / len(tables[split]), right / len(tables[split])


model = nn.Sequential(nn.Linear(len(known.columns), 16), nn.ReLU(), nn.Dropout(0.2), nn.Linear(16, 2))
optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
lowest, best = float("inf"), None
for epoch in range(10):
    model.train()
    for rows, labels in loader("train", shuffle=True):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(rows), labels).backward()
        optimizer.step()
    loss, accuracy = evaluate("val")
    print(f"epoch {epoch}: val loss {loss:.4f}, val accuracy {accuracy:.4f}")
    if loss < lowest:
        lowest, best = loss, copy.deepcopy(model.state_dict())

model.load_state_dict(best)
loss, accuracy = evaluate("test")
print(f"test loss {loss:.4f}, test accuracy {accuracy:.4f}")
