"""What each reader of a report is told."""

import html
import re
import sys

import yaml

from harness.commands.run import run
from harness.loader import load
from harness.records.store import Store
from harness.reports import junit, markdown, terminal
from harness.reports.account import accounts_of
from harness.reports.html import render
from harness.reports.html.contents import gather

# It gets wrong as many rows as it is told.
GUESS = """\
import sys
wrong = int(sys.argv[1])
rows = [f"r{n},{'ab'[(n % 2) ^ (n < wrong)]}" for n in range(40)]
print("id,prediction", *rows, sep="\\n", file=open("out.csv", "w"))
print(f"accuracy={1 - wrong / 40:.4f} n=40")
"""
UNPROBED = {"label-probe": False, "repeatable": False}


def page(lab):
    project = load(lab / "experiments.yaml")
    return render(gather(project, project.select()))


def words(markup):
    return " ".join(html.unescape(re.sub(r"(?s)<style>.*</style>|<[^>]*>", "", markup)).split())


def results(lab):
    """The page's first part, which has today's results."""
    return words(page(lab)).partition("What the words mean")[0]


def reports(lab, *names, **options):
    """Makes runs, and returns what each reader is then told."""
    project = load(lab / "experiments.yaml")
    accounts = accounts_of(project, run(project, names, **options))
    texts = {"terminal": terminal.table(accounts), "junit": html.unescape(junit.render(accounts))}
    return texts | {"markdown": markdown.render(accounts), "page": words(page(lab))}


def lacking(told, *phrases):
    return [(reader, phrase) for reader, text in told.items() for phrase in phrases if phrase not in text]


def kill(lab, run):
    """Leave a run's folder as a kill does."""
    (Store(lab.root).folder(run.id) / "receipt.json").unlink()


def counting(lab):
    """The start of a command that counts its own runs in `$n`."""
    (folder := lab.root.parent / "count").mkdir()
    lab.experiment["cache"] = [str(folder)]
    return f"echo >> {folder}/runs; n=$(wc -l < {folder}/runs); "


def with_baseline(lab, base, model):
    lab.write("test.csv", "id,label\n" + "".join(f"r{n},{'ab'[n % 2]}\n" for n in range(40)))
    lab.write("guess.py", GUESS)
    data = {"splits": {"test": "test.csv"}, "id": "id", "label": "label"}
    shared = lab.experiment | {"data": data, "predictions": "out.csv", "metrics": ["accuracy"], "checks": UNPROBED}
    base, model = (command.replace("guess", f"{sys.executable} -S guess.py") for command in (base, model))
    experiments = {"base": shared | {"command": base}, "model": shared | {"command": model, "baseline": "base"}}
    lab.write("experiments.yaml", yaml.safe_dump({"experiments": experiments}))
