"""What recording a PyTorch training costs, as ratios to the bare script in the same run.

python -m benchmarks.network_cost [--rounds N] [--device cuda]
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import Command, side_by_side
from harness.recorder.launch import prepare
from harness.recorder.reading import read_trace

# The script times its own loop, since importing torch takes seconds that would flatter the ratio.
SCRIPT = """\
import sys, time, torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

kind, epochs, device, log = sys.argv[1], int(sys.argv[2]), sys.argv[3], sys.argv[4]
torch.manual_seed(0)
if kind == "conv":
    x = torch.randn(4000, 1, 28, 28)
    layers = nn.Conv2d(1, 16, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(16, 32, 3), nn.ReLU(), nn.MaxPool2d(2)
    model = nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.2), nn.Linear(800, 10))
else:
    x = torch.randn(1600, 20)
    model = nn.Sequential(nn.Linear(20, 32), nn.ReLU(), nn.Linear(32, 10))
y = x.flatten(1)[:, :10].argmax(1)
train = DataLoader(TensorDataset(x[:-800], y[:-800]), 64, shuffle=True)
test = DataLoader(TensorDataset(x[-800:], y[-800:]), 200)
optimizer = torch.optim.Adam(model.to(device).parameters())
clock = time.process_time if device == "cpu" else time.perf_counter
began = clock()
for epoch in range(epochs):
    model.train()
    for rows, labels in train:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(rows.to(device)), labels.to(device)).backward()
        optimizer.step()
    model.eval()
    with torch.no_grad():
        right = sum((model(rows.to(device)).argmax(1) == labels.to(device)).sum().item() for rows, labels in test)
print(clock() - began, file=open(log, "a"))
print(f"test accuracy {right / 800:.4f}")
"""
WORK = [("a small convolutional network", "conv", 2), ("the same, ten times the epochs", "conv", 20)]
WORK += [("a tiny MLP", "mlp", 100), ("the same, ten times the epochs", "mlp", 1000)]


def measure(folder: Path, kind: str, epochs: int, device: str, rounds: int) -> str:
    recording, site = folder / "recording", folder / "site"
    for each in recording, site:
        each.mkdir(parents=True)
    (folder / "train.py").write_text(SCRIPT)
    (site / "sitecustomize.py").write_text(f"exec({prepare(recording, None)!r}, {{}})")

    def forget() -> None:
        for file in recording.iterdir():
            file.unlink()

    script = [sys.executable, "train.py", kind, str(epochs), device]
    bare = Command(["env", "OMP_NUM_THREADS=1", *script, "bare"], folder)
    recorded = Command(["env", "OMP_NUM_THREADS=1", f"PYTHONPATH={site}", *script, "recorded"], folder, forget)
    costs = side_by_side({"bare": bare, "recorded": recorded}, rounds)
    trace = read_trace(recording)
    if trace.problems or not any(score.n == 800 and score.fitted == 0 for score in trace.scores):
        raise SystemExit("the training was not recorded, so its time says nothing")
    loop = {name: statistics.median(map(float, (folder / name).read_text().split()[1:])) for name in costs}
    size = sum(file.stat().st_size for file in recording.iterdir())
    whole = costs["recorded"].seconds / costs["bare"].seconds
    alone = loop["recorded"] / loop["bare"]
    return f"{epochs} | {costs['bare'].seconds:.1f} s | {whole:.2f} | {alone:.2f} | {size >> 10} KiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    print("| | epochs | bare script | recorded ÷ bare | its loop alone | recording |\n" + "| --- " * 6 + "|")
    for title, kind, epochs in WORK:
        with tempfile.TemporaryDirectory() as scratch:
            print(
                f"| {title} | {measure(Path(scratch) / 'project', kind, epochs, options.device, options.rounds)} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
