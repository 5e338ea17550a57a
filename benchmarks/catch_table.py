"""Which silent mistakes the checks make loud, and whether they leave honest work alone.

    python -m benchmarks.catch_table [WORD]

Each case is a small project on invented data or a set that scikit-learn ships, and goes through `harness.run`.
With WORD, only the cases whose names hold it are run. It exits 1 on a false alarm, or on a miss where a check should
have spoken.
"""

import argparse
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import harness
from benchmarks.catch import designs, honest, mistakes, recorded
from benchmarks.catch.case import Case

MISTAKES = mistakes.MISTAKES + designs.MISTAKES + recorded.MISTAKES
HONEST = honest.HONEST + designs.HONEST + recorded.HONEST


@dataclass(frozen=True)
class Result:
    outcome: str
    by: list[str]
    undecided: list[str]


def run(case: Case) -> harness.Receipt:
    with tempfile.TemporaryDirectory() as folder:
        declaration = case.build(Path(folder))
        if case.earlier:
            declaration.with_name("evaluate.py").write_text(case.earlier)
            harness.run(declaration)
            declaration.with_name("evaluate.py").write_text(case.script)
        (receipt,) = harness.run(declaration)
    if receipt.status == "error":
        raise RuntimeError(f"{case.name}: {receipt.reason}")
    return receipt


def judge(case: Case, is_honest: bool) -> Result:
    receipt = run(case)
    errors, warnings = ({f.check for f in receipt.findings if f.severity == kind} for kind in ("error", "warning"))
    undecided = sorted(name for name, state in receipt.checks.items() if state == "inconclusive")
    if receipt.status == "passed" and case.prevented and case.prevented(receipt):
        return Result("prevented", [case.by], undecided)
    if errors or receipt.status != "passed":
        by = sorted(errors) or ["comparison" if receipt.status == "differs" else receipt.status]
        return Result("false alarm" if is_honest else "caught", by, undecided)
    return Result("warned" if warnings else "passed" if is_honest else "missed", sorted(warnings), undecided)


def table(title: str, cases: list[Case], is_honest: bool) -> bool:
    """Prints it as Markdown, row by row. Is every row as it should be?"""
    print(f"| {title} | outcome | by | inconclusive |\n| --- | --- | --- | --- |")
    outcomes, sound = Counter[str](), True
    for case in cases:
        result = judge(case, is_honest)
        print(
            f"| {case.name} | {result.outcome} | {', '.join(result.by)} | {', '.join(result.undecided)} |", flush=True
        )
        outcomes[result.outcome] += 1
        sound &= result.outcome != "false alarm" and (not case.by or case.by in result.by)
    kinds = ["passed", "warned", "false alarm"] if is_honest else ["caught", "prevented", "warned", "missed"]
    print(f"\nOf {len(cases)}: {', '.join(f'{kind} {outcomes[kind]}' for kind in kinds)}.\n")
    return sound


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("word", nargs="?", default="")
    word = parser.parse_args().word
    loud = table("mistake", [case for case in MISTAKES if word in case.name], is_honest=False)
    quiet = table("honest look-alike", [case for case in HONEST if word in case.name], is_honest=True)
    return 0 if loud and quiet else 1


if __name__ == "__main__":
    sys.exit(main())
