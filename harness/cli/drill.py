"""Plant faults in copies of an experiment, and see whether its checks notice."""

import argparse

from harness.cli import common
from harness.commands.drill.result import Drill, exit_code
from harness.commands.drill.run import drill
from harness.loader import load
from harness.reports.drill import closing, fault_lines


def arguments(parser: argparse.ArgumentParser) -> None:
    common.add_file(parser)
    common.add_experiments(parser)
    parser.add_argument("--network", action="store_true", help="let its runs use the network, which may cost money")
    common.add_json(parser)


def main(args: argparse.Namespace) -> int:
    drills: list[Drill] = []
    with common.stdout_aside(args.json):
        project = load(args.file)
        for name in project.select(args.experiments):
            common.show(f"\n{name}" if drills else name)
            drills.append(drill(project, name, lambda result: common.show(fault_lines(result)), args.network))
            common.show(closing(drills[-1]))
    if args.json:
        common.show_json([found.model_dump(mode="json") for found in drills])
    return exit_code(drills)
