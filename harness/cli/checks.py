"""List the registered checks with their options, and the scorers and tools."""

import argparse
import inspect
from pathlib import Path
from textwrap import indent
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic_core import to_jsonable_python

from harness.cli import common
from harness.errors import HarnessError
from harness.plugins.marks import Check
from harness.plugins.registry import Registry


def arguments(parser: argparse.ArgumentParser) -> None:
    common.add_file(parser)
    common.add_json(parser)


def main(args: argparse.Namespace) -> int:
    if args.file != "experiments.yaml" and not Path(args.file).exists():
        raise HarnessError(f"there is no {args.file}")
    with common.stdout_aside(args.json):
        registry = Registry.load(Path(args.file).resolve().parent)
    listed = [_describe(check) for check in registry.checks.values()]
    if args.json:
        common.show_json(listed)
        return 0
    for entry in listed:
        options = [
            f"option {name}: {option['type']}" + (f" = {option['default']!r}" if "default" in option else "")
            for name, option in entry["options"].items()
        ]
        body = [line for line in entry["description"].splitlines() if line] + options
        common.say(f"{entry['name']}  ({entry['origin']})\n" + indent("".join(f"{line}\n" for line in body), "    "))
    for kind, plugins in ("scorer", registry.scorers), ("tool", registry.tools):
        for plugin in plugins.values():
            common.say(f"{kind} {plugin.name}  ({plugin.origin})")
    common.say("Under `checks:`, any check takes `false`, or `required: true` so that it may not be skipped.")
    return 0


def _describe(check: Check) -> dict[str, Any]:
    options = {}
    for name, field in check.options.model_fields.items():
        default = {} if field.is_required() else {"default": to_jsonable_python(field.default, fallback=repr)}
        options[name] = {"type": _spell(field.annotation), **default}
    return {"name": check.name, "origin": check.origin, "description": check.description, "options": options}


def _spell(annotation: Any) -> str:
    if get_origin(annotation) is Annotated:
        return _spell(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return " | ".join(map(_spell, get_args(annotation)))
    return "None" if annotation is NoneType else inspect.formatannotation(annotation)
