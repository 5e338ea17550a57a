"""What `harness init` and `harness run` alone make of public scripts and notebooks.

    python -m benchmarks.public_scripts FOLDER [--set NAME] [--only WORD...] [--keep OUT]

FOLDER holds each repository that `public_scripts.yaml` names, as OWNER/NAME. Nothing is downloaded, and nothing in
FOLDER is changed. Read the scripts first: they are other people's code, and they are run.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from harness.declaration.metric_names import canonical

LABELS = Path(__file__).with_suffix(".yaml")
# The rule of `lineage` that should find each fault. `is_about` says which may only warn.
RULES = {
    "fitted on test": "fitted-on-scored-rows",
    "resampled": "resampled-before-split",
    "label": "label-is-a-feature",
    "selector": "selected-on-scored-rows",
    "swapped": "swapped-arguments",
    "called test": "training-score",
    "scaler": "scaled-on-scored-rows",
    "best": "chosen-on-scored-rows",
    "training score": "training-score",
    "auc of classes": "auc-of-classes",
}


def copy_of(entry: dict[str, Any], sources: Path, folder: Path) -> list[str]:
    """Copy the script's folder, make the entry's edits, and return the command."""
    source = sources / entry["path"]
    root = sources.joinpath(*entry["path"].split("/")[:2]) if entry.get("from_root") else source.parent
    shutil.copytree(root, folder)
    text = source.read_text("utf-8")
    for old, new in entry.get("edits", {}).items():
        if old not in text:
            raise SystemExit(f"{source} does not hold {old!r}; it may be from another commit")
        text = text.replace(old, new)
    (folder / source.relative_to(root)).write_text(text, "utf-8")
    if root != source.parent:
        return [f"cd {source.parent.relative_to(root)} && python {source.name}"]
    return ["python", source.name] if source.suffix == ".py" else [source.name]


def harness(folder: Path, *arguments: str) -> str:
    argv = [sys.executable, "-P", "-m", "harness", *arguments]
    done = subprocess.run(argv, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    (folder.parent / f"{folder.name}.{arguments[0]}.txt").write_text(done.stdout + done.stderr)
    return done.stdout or done.stderr


def measure(entry: dict[str, Any], sources: Path, folder: Path) -> tuple[Counter[str], list[str]]:
    """What to count for one script, and all that was not as labelled."""
    said = harness(folder, "init", "--", *copy_of(entry, sources, folder))
    if "the command exited with code" in said:
        return Counter({"do not run": 1}), ["does not run"]
    faults = [fault for fault in entry.get("faults", []) if fault in RULES]
    counts = Counter({"run": 1, "faults": len(faults)})
    if not (folder / "experiments.yaml").exists():
        return counts, ["no draft"]
    (receipt,) = json.loads(harness(folder, "run", "--json"))
    right = {canonical(name): sizes for name, sizes in entry["n"].items()}
    sizes = drafted_sizes(folder) | {key: metric["n"] for key, metric in receipt["metrics"].items()}
    names = {key: canonical(key.partition("[")[0]) for key in sizes}
    any_size = [size for each in right.values() for size in each]
    wrong = [f"{key} has n={n}" for key, n in sizes.items() if n and n not in right.get(names[key], any_size)]
    counted = {names[key] for key, n in sizes.items() if n}
    if "training score" in faults:  # it is drafted under its true name, which mends it
        counted |= {name.removeprefix("train_") for name in counted}
    lacking = [f"no n for {name}" for name in right if name not in counted and not name.startswith("train_")]
    found = [fault for fault in faults if any(is_about(each, fault) for each in receipt["findings"])]
    if "training score" in faults and names and all(name.startswith("train_") for name in names.values()):
        found.append("training score")
    others = [
        each
        for each in receipt["findings"]
        if not any(is_about(each, fault) for fault in faults)
        and not (each["check"] == "leakage" and "duplicates" in entry.get("faults", []))
    ]
    unsound = bool(set(faults) - {"scaler"})  # then further errors are its consequences
    evidence = [set(metric["evidence"]) for metric in receipt["metrics"].values()]
    counts.update(
        {
            "drafted": 1,
            "right n": not (wrong or lacking),
            "wrong n": bool(wrong),
            "found": len(found),
            "false errors": not unsound
            and (receipt["status"] == "error" or any(f["severity"] == "error" for f in others)),
            "other warnings": any(each["severity"] == "warning" for each in others),
            "with data": "data" in receipt["declaration"],
            **{word: any(word in each for each in evidence) for word in ("recomputed", "probed")},
        }
    )
    missed = [f"missed: {fault}" for fault in faults if fault not in found]
    unlabelled = [f"{each['severity']}[{each['check']}]: {each['message']}" for each in others]
    return counts, [receipt["status"], *sorted(set().union(*evidence)), *wrong, *lacking, *missed, *unlabelled]


def drafted_sizes(folder: Path) -> dict[str, int]:
    """A run that fails has no metrics in its receipt, and the draft's comments give each result's n."""
    sizes, name = {}, ""
    for line in (
        (folder / "experiments.yaml").read_text().partition("    metrics:\n")[2].partition("\n\n")[0].splitlines()
    ):
        before, _, comment = line.strip().partition("# ")
        if not line.startswith(" " * 7):  # a deeper line goes on with the options of the same metric
            name = before.partition(":")[0] or name
        if " n=" in comment:
            by = comment.partition("] ")[0] + "]" if comment.startswith("[") else ""
            sizes[name + by] = int(comment.rpartition(" n=")[2].split()[0])
    return sizes


def is_about(finding: dict[str, Any], fault: str) -> bool:
    severities = {"scaler": ["warning"], "best": ["warning", "error"]}.get(fault, ["error"])
    return finding["rule"] == RULES[fault] and finding["severity"] in severities


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set", choices=["scripts", "projects", "planted", "repaired"])
    parser.add_argument("--only", nargs="+", default=[""], help="only the scripts whose path holds one of these")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the copies and their output")
    args = parser.parse_args()
    totals: dict[str, Counter[str]] = {}
    with tempfile.TemporaryDirectory() as temporary:
        for number, entry in enumerate(yaml.safe_load(LABELS.read_text())):
            if args.set in (None, entry["set"]) and any(word in entry["path"] for word in args.only):
                counts, remarks = measure(entry, args.folder, (args.keep or Path(temporary)) / f"script-{number}")
                totals.setdefault(entry["set"], Counter()).update(counts)
                print(number, Path(entry["path"]).name, "|", "; ".join(remarks), flush=True)
    for name, counts in totals.items():
        print(f"{name}:", ", ".join(f"{what} {int(count)}" for what, count in counts.items()))


if __name__ == "__main__":
    main()
