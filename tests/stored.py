"""A project whose receipts are written directly, for checking papers without running anything."""

import contextlib

import yaml

from harness.commands.paper import check_papers
from harness.loader import load
from harness.records.key import Key
from harness.records.receipt import Metric, Receipt
from harness.records.store import Store, new_id


class Stored:
    def __init__(self, root):
        self.root, self.experiments = root, {}

    def store(self, results, experiment="herons", baseline=None, improvement=None, **common):
        """Store these values, by their keys, in place of the last."""
        metrics = {}
        for key, value in results.items():
            fields = {"n": 500, **common, **(value if isinstance(value, dict) else {"value": value})}
            metrics[key] = Metric(by=getattr(key, "by", {}), **fields)
        self.experiments[experiment] = {"command": "true", "metrics": ["score"]} | (
            {"baseline": baseline} if baseline else {}
        )
        (self.root / "experiments.yaml").write_text(yaml.safe_dump({"experiments": self.experiments}))
        store = Store(self.root)
        receipt = Receipt(id=new_id(), experiment=experiment, status="passed", metrics=metrics, improvement=improvement)
        old = store.stored(experiment)
        store.keep(receipt.model_copy(update={"replaced": old.handed_on(receipt) if old else []}))

    def check(self, text, name="paper.md", fix=False):
        if text is not None:
            (self.root / name).parent.mkdir(exist_ok=True)
            (self.root / name).write_bytes(text.encode())
        with contextlib.chdir(self.root):
            return check_papers(load("experiments.yaml"), [self.root / name], fix)

    def states(self, text, name="paper.md"):
        """The numbers of each state, as they are written."""
        found = {}
        for entry in self.check(text, name).entries:
            found.setdefault(entry.state, []).append(entry.text)
        return found

    def fixed(self, text, name="paper.md"):
        self.check(text, name, fix=True)
        return (self.root / name).read_bytes().decode()


def by(metric, **dimensions):
    return Key(metric, dimensions)
