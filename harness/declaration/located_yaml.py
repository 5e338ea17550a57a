"""YAML that remembers its line numbers, refuses duplicate keys, and cannot explode."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import yaml

from harness.errors import ReadError

SIZE_LIMIT = 1 << 20
NODE_LIMIT = 200_000  # once aliases are expanded
DEPTH_LIMIT = 40

KeyPath = tuple[str | int, ...]


class YamlFile:
    """Scalars stay text, so that `0.90` keeps its digits and a split may be called `no`, except where `typed` says."""

    def __init__(self, path: Path, typed: Callable[[KeyPath], bool]) -> None:
        self.name, self._typed, self._nodes = path.name, typed, 0
        self._lines: dict[KeyPath, int] = {(): 1}
        try:
            with path.open("rb") as file:
                self.source = file.read(SIZE_LIMIT + 1)
        except OSError as error:
            raise ReadError(f"cannot read {path}: {error.strerror}") from None
        if len(self.source) > SIZE_LIMIT:
            raise ReadError(f"{self.name} is larger than the limit of {SIZE_LIMIT >> 20} MiB")
        try:
            self._loader = yaml.SafeLoader(self.source)
            root = self._loader.get_single_node()
            self.value: Any = None if root is None else self._convert(root, ())
        except yaml.MarkedYAMLError as error:
            raise self._syntax(error) from None
        except yaml.reader.ReaderError as error:
            raise ReadError(f"{self.name} is not text: {error.reason}", help="save it as UTF-8") from None
        except RecursionError:
            raise ReadError(f"{self.name} is nested deeper than the limit of {DEPTH_LIMIT} levels") from None

    def line(self, place: Iterable[str | int]) -> int:
        """Return the line of this place, or of the nearest one above it that the file has."""
        steps = tuple(place)
        return next(self._lines[steps[:end]] for end in range(len(steps), -1, -1) if steps[:end] in self._lines)

    def _syntax(self, error: yaml.MarkedYAMLError) -> ReadError:
        mark = error.problem_mark or error.context_mark
        began = f" ({error.context} on line {error.context_mark.line + 1})" if error.context_mark else ""
        advice = "indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        return ReadError(
            f"{self.name}:{mark.line + 1 if mark else 1}: not valid YAML: {error.problem}{began}",
            help=advice or "check the indentation, and put quotes around a value that holds `: ` or starts with `*`",
        )

    def _refuse(self, node: yaml.Node, message: str, help: str = "") -> ReadError:
        return ReadError(f"{self.name}:{node.start_mark.line + 1}: {message}", help=help)

    def _convert(self, node: yaml.Node, place: KeyPath, depth: int = 0) -> Any:
        self._nodes += 1
        if self._nodes > NODE_LIMIT:
            raise self._refuse(node, f"its aliases expand to more than the limit of {NODE_LIMIT:,} values")
        if depth > DEPTH_LIMIT:
            raise self._refuse(node, f"nested deeper than the limit of {DEPTH_LIMIT} levels, or inside itself")
        if node.tag not in self._loader.yaml_constructors and not node.tag.endswith((":merge", ":value")):
            raise self._refuse(node, f"the tag {node.tag} is not allowed", "put the value in quotes")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            self._lines |= {(*place, index): item.start_mark.line + 1 for index, item in enumerate(node.value)}
            return [self._convert(item, (*place, index), depth + 1) for index, item in enumerate(node.value)]
        if node.tag.endswith(":null") or (self._typed(place) and node.tag.endswith((":bool", ":int", ":float"))):
            try:
                return self._loader.construct_object(node)
            except (ValueError, KeyError):
                raise self._refuse(node, "this value cannot be read") from None
        return node.value

    def _mapping(self, node: yaml.MappingNode, place: KeyPath, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._refuse(key, "a key must be a plain name", "put a value that starts with `{` in quotes")
            if key.tag.endswith(":merge"):
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(source, yaml.MappingNode):
                        raise self._refuse(key, "`<<` takes a map, or a list of maps")
                    merged = self._convert(source, place, depth) | merged
            elif key.value in own:
                first = own[key.value][0].start_mark.line + 1
                raise self._refuse(key, f"duplicate key `{key.value}`, first given on line {first}", "keep one of them")
            else:
                own[key.value] = key, value
        for name, (key, value) in own.items():
            self._lines[*place, name] = key.start_mark.line + 1
            merged[name] = self._convert(value, (*place, name), depth)
        return merged
