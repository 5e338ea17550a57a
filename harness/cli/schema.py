"""The models' own schema, widened to the short forms that a declaration may use."""

import argparse
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from harness.cli import common
from harness.declaration.experiment import Experiment
from harness.loader import NAME
from harness.plugins.registry import Registry

_TEXT = {"type": "string"}
_SCALAR = {"type": ["string", "number", "boolean"]}
_NULL = {"type": "null"}


def arguments(parser: argparse.ArgumentParser) -> None:
    common.add_file(parser)
    parser.add_argument("--json", action="store_true", help=argparse.SUPPRESS)


def main(args: argparse.Namespace) -> int:
    with common.stdout_aside():
        registry = Registry.load(Path(args.file).resolve().parent)
    common.show_json(schema(registry))
    return 0


def schema(registry: Registry) -> dict[str, Any]:
    models: list[type[BaseModel]] = [Experiment, *(check.options for check in registry.checks.values())]
    references, top = models_json_schema([(model, "validation") for model in models])
    definitions = top["$defs"]
    checks = {}
    for name, check in registry.checks.items():
        reference = references[check.options, "validation"]
        options = definitions[reference["$ref"].rpartition("/")[2]]
        options["properties"]["required"] = {"type": "boolean", "description": "Fail if it gives no verdict."}
        checks[name] = {"description": check.description, **_any({"type": "boolean"}, _NULL, reference)}
    experiment = definitions["Experiment"]
    del experiment["required"]  # `defaults` may supply any key
    keys = experiment["properties"]
    keys["checks"] = {"description": keys["checks"]["description"], **_closed(checks)}
    values = _any(_SCALAR, {"type": "array", "items": _SCALAR, "minItems": 1})
    keys["matrix"]["additionalProperties"] = values
    options = definitions["MetricOptions"]["properties"]
    required = {"type": "object", "additionalProperties": _any(values, _NULL)}
    forms = _any(_TEXT, required, {"type": "array", "items": _any(_TEXT, required)})
    options["by"] = {"description": options["by"]["description"], **forms}
    parts = {"type": "object", "additionalProperties": _TEXT, "not": {"required": ["file"]}}
    definitions["Table"] = _any(definitions["Table"], _TEXT, parts)
    experiments = {
        "type": "object",
        "propertyNames": {"pattern": f"^{NAME}$"},
        "additionalProperties": _ref("Experiment"),
    }
    papers = {"description": "What `harness paper` reads.", **_any(_TEXT, {"type": "array", "items": _TEXT})}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "experiments.yaml",
        **_closed(
            {"version": {"const": 1}, "defaults": _ref("Experiment"), "experiments": experiments, "papers": papers}
        ),
        "required": ["experiments"],
        "$defs": definitions,
    }


def _any(*forms: object) -> dict[str, Any]:
    return {"anyOf": list(forms)}


def _ref(name: str) -> dict[str, str]:
    return {"$ref": f"#/$defs/{name}"}


def _closed(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "additionalProperties": False}
