"""At which lines `harness init` and `harness run` find the faults of public scripts.

    python -m benchmarks.public_leaks FOLDER [--only WORD...] [--keep OUT]

FOLDER holds each repository that `public_leaks.yaml` names, as OWNER/NAME. Nothing is downloaded, and nothing in FOLDER
is changed. Read the scripts first: they are other people's code, and they are run.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from benchmarks.public_scripts import copy_of, harness

LABELS = Path(__file__).with_suffix(".yaml")
MINOR = ("scaler", "duplicates")


def is_at(finding: dict[str, Any], fault: dict[str, str]) -> bool:
    """Does the finding point at the faulty line, or list it as one more that makes a feature from the labels?"""
    if fault["kind"] == "duplicates":  # these have no line
        return bool(finding["check"] == "leakage")
    blaming = [note for note in finding["notes"] if f" at {finding['where']}: " in note or " is made at " in note]
    return any(fault["at"].strip() in note for note in blaming)


def measure(entry: dict[str, Any], sources: Path, folder: Path) -> tuple[Counter[str], list[str]]:
    """What to count for one script, and all that was not as labelled."""
    harness(folder, "init", "--", *copy_of(entry, sources, folder))
    drafted = (folder / "experiments.yaml").exists()
    receipt: dict[str, Any] = json.loads(harness(folder, "run", "--json"))[0] if drafted else {"status": "no draft"}
    findings, faults = receipt.get("findings", []), entry.get("faults", [])
    major = [fault for fault in faults if fault["kind"] not in MINOR]
    missed = [fault for fault in major if not any(is_at(finding, fault) for finding in findings)]
    others = [finding for finding in findings if not any(is_at(finding, fault) for fault in faults)]
    counts = {
        "scripts": 1,
        "drafted": drafted,
        "faults": len(major),
        "found at their line": len(major) - len(missed),
        "scripts with a fault": bool(major),
        "of those, with one found at its line": len(missed) < len(major),
        "false errors": not major and any(each["severity"] == "error" for each in others),
        "probed": any("probed" in metric["evidence"] for metric in receipt.get("metrics", {}).values()),
    }
    remarks = [f"missed: {fault['kind']} at `{fault['at']}`" for fault in missed]
    remarks += [f"{each['severity']}[{each['check']}] {each['where']}: {each['message']}" for each in others]
    return Counter(counts), [receipt["status"], *remarks]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", default=[""], help="only the scripts whose path holds one of these")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the copies and their output")
    args, totals = parser.parse_args(), Counter[str]()
    with tempfile.TemporaryDirectory() as temporary:
        for number, entry in enumerate(yaml.safe_load(LABELS.read_text())):
            if any(word in entry["path"] for word in args.only):
                counts, remarks = measure(entry, args.folder, (args.keep or Path(temporary)) / f"script-{number}")
                totals.update(counts)
                print(number, entry["path"], *remarks, sep="\n    ", flush=True)
    print(", ".join(f"{what} {int(count)}" for what, count in totals.items()))


if __name__ == "__main__":
    main()
