"""Where an experiment's files are, and which of them play which part.

A file's name is its path from `workdir`, with forward slashes. It may start with `..`.
"""

import fnmatch
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from harness.declaration.experiment import Experiment, Stage

TOOL_CACHES = {"__pycache__", ".hypothesis", ".ipynb_checkpoints", ".tox", ".nox", ".DS_Store"}
TOOL_CACHES |= {".pytest_cache", ".mypy_cache", ".ruff_cache"}
CACHES = {*TOOL_CACHES, ".cache"}  # which a script may use for its own checkpoints
_CODE = frozenset(
    ".py .ipynb .pyx .sh .bash .r .rmd .jl .m .do .sql .js .ts .c .cc .cpp .h .cu .rs .go .java .scala .lua .pl "  # noqa: SIM905
    ".yaml .yml .toml .cfg .ini .gin .jinja .j2 .mk".split()
)
_MEDIA = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".wav", ".flac", ".mp3", ".ogg", ".mp4")
_LATEX_BUILDS = (".aux", ".log", ".out", ".toc", ".bbl", ".blg", ".fls", ".fdb_latexmk", ".synctex.gz")
_PRIVATE = re.compile(r"(?:^|/)(?:\.git|\.hg|\.harness|\.env|\.envrc|\.env\.[^/]*)(?:/|$)")
_WILDCARD = re.compile(r"(\*\*/|\*\*|\*|\?|\[[^]/]+\])")


class Patterns:
    """Files, folders and globs. A name matches if it, or a folder above it, is one of them."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self.patterns = list(dict.fromkeys(patterns))
        forms = [form for pattern in self.patterns for form in {re.escape(pattern), _translate(pattern)}]
        self._regex = re.compile(f"(?:{'|'.join(forms)})(?:/|\\Z)" if forms else "(?!)", re.DOTALL)

    def __contains__(self, name: str) -> bool:
        return self._regex.match(name) is not None


def _translate(pattern: str) -> str:
    if pattern == ".":
        return r"(?!\.\./).*"
    meanings = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    parts = _WILDCARD.split(pattern)
    parts[::2] = map(re.escape, parts[::2])
    parts[1::2] = [meanings.get(part) or f"(?!/){fnmatch.translate(part)[:-2]}" for part in parts[1::2]]  # less its \Z
    return "".join(parts)


def stem(pattern: str) -> str:
    """Return the part of a pattern above its first wildcard."""
    start = _WILDCARD.split(pattern)[0]
    return pattern if start == pattern else os.path.dirname(start) or "."


def inside(path: str | Path, folder: str | Path) -> bool:
    return f"{path}/".startswith(f"{str(folder).rstrip('/')}/")


def escape_parents(name: str) -> str:
    """Spell a name that starts with `..` so that its file can be put inside a folder."""
    return name.replace("../", "(up)/")


def restore_parents(name: str) -> str:
    return name.replace("(up)/", "../")


def is_code(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in _CODE or os.path.basename(name).lower() == "makefile"


def repository(folder: Path) -> Path | None:
    """Return the top of the git checkout that holds this folder."""
    return next((parent for parent in (folder, *folder.parents) if os.path.exists(parent / ".git")), None)


class Layout:
    def __init__(
        self,
        declaration: Path,
        workdir: Path,
        experiment: Experiment,
        pins: Sequence[str] = (),
        papers: Sequence[Path] = (),
    ) -> None:
        self.root, self.workdir, self.experiment = declaration.parent, workdir, experiment
        tables = [path for table in experiment.data.tables for path in table.paths] if experiment.data else []
        supplied = experiment.outputs if experiment.is_finished_job else []
        self.declared_pins = list(dict.fromkeys([*tables, *supplied, *experiment.pin, *pins]))
        self._pin_paths = self.declared_pins + (experiment.beside_results if supplied else [])  # those may be absent
        self.tables, self.pins = self.patterns(tables), self.patterns(self._pin_paths)
        self.outputs, self.made = self.patterns(experiment.written), self.patterns(experiment.made)
        self.needs = self.patterns(need for stage in experiment.prepare for need in stage.needs)
        self.commands = [experiment.command or "", *(stage.run for stage in experiment.prepare)]
        self.caches = [self.path(self.name(folder)) for folder in experiment.cache]
        self.cache_names = [self.name(folder) for folder in experiment.cache if not folder.startswith(("/", "~"))]
        home = os.path.realpath(os.path.expanduser("~"))
        self.holds_home = inside(home, workdir)  # as in a container. Its hidden files are keys and tools
        self.excluded = self.patterns([*experiment.exclude, *experiment.cache, *[f"{home}/.*"] * self.holds_home])
        own = [self.path(self.name(path)) for path in (experiment.agent.script, experiment.tape) if path]
        beside = [self.root / name for name in ("experiments.yaml", "receipts", "checks", ".harness", ".git", ".env")]
        self._papers = self.patterns(str(path) for paper in papers for path in self._with_companions(paper))
        self.protected_paths = [declaration, *own, *beside]
        self._protected = self.patterns(str(path) for path in self.protected_paths if not inside(workdir, path))
        self.protected_paths += papers
        self.papers = [self.name(str(paper)) for paper in papers]

    def name(self, declared: str) -> str:
        return os.path.relpath(os.path.join(self.workdir, os.path.expanduser(declared)), self.workdir)

    def path(self, name: str) -> Path:
        return Path(os.path.normpath(self.workdir / name))

    def patterns(self, declared: Iterable[str]) -> Patterns:
        """One layout serves every seed, so a path with `{seed}` stands for that of each."""
        seeds = [*map(str, self.experiment.seeds + self.experiment.search_seeds)] or ["{seed}"]
        paths = (path.replace("{seed}", seed) for path in declared for seed in (seeds if "{seed}" in path else [""]))
        return Patterns(map(self.name, paths))

    def protected(self, name: str) -> bool:
        """Return whether a file is the person's alone, and so is in no copy and in no patch."""
        return name in self._protected or self.is_paper(name) or _PRIVATE.search(name) is not None

    def is_paper(self, name: str) -> bool:
        """Return whether it is part of a declared paper. A finished job's `main.log` is not, even beside `main.tex`."""
        return name in self._papers and name not in self.outputs and name not in self.tables

    def _with_companions(self, paper: Path) -> list[Path]:
        """Return a paper, what editing and building it leave beside it, and the LaTeX files of a folder of its own."""
        backups = (f"{paper.name}~", f".{paper.name}.sw?", f".~lock.{paper.name}#", f"~$*{paper.name[2:]}")
        names = [paper.name, *backups, f"{paper.stem}.pdf"]
        if paper.suffix == ".tex":
            names += [paper.stem + suffix for suffix in _LATEX_BUILDS]
            names += [] if inside(self.workdir, os.path.normpath(paper.parent)) else ["**/*.tex", "**/*.bib"]
        return [paper.parent / name for name in names]

    def vouches_for(self, name: str) -> bool:
        """Return whether `pin` names this file by itself. A glob counts only for pictures and sounds."""
        return name in self._pinned_names or name in self._pinned_media

    @cached_property
    def _pinned_names(self) -> set[str]:
        return set(self.patterns(self.experiment.pin).patterns)

    @cached_property
    def _pinned_media(self) -> Patterns:
        return Patterns(pattern for pattern in self._pinned_names if pattern.lower().endswith(_MEDIA))

    def left_out(self, name: str) -> bool:
        return name in self.excluded or not CACHES.isdisjoint(name.split("/"))

    def makes(self, stage: Stage, wanted: Patterns) -> bool:
        made = self.patterns(stage.makes)
        return any(name in made for name in wanted.patterns) or any(name in wanted for name in made.patterns)

    @property
    def pinning_stages(self) -> list[Stage]:
        """The stages that make pinned files, and those that they need, in their order."""
        return self.stages_behind(self.declared_pins)[::-1]

    def stages_behind(self, paths: Sequence[str]) -> list[Stage]:
        """Return the stages that make these files, or something that such a stage needs."""
        found: list[Stage] = []
        for stage in reversed(self.experiment.prepare):
            if self.makes(stage, self.patterns([*paths, *(need for later in found for need in later.needs)])):
                found.append(stage)
        return found

    @cached_property
    def outside(self) -> list[str]:
        """The files and folders beyond `workdir` that copies hold too."""
        stems = map(stem, [*self.pins.patterns, *self.needs.patterns, *self.made.patterns, *self.outputs.patterns])
        return [name for name in dict.fromkeys(stems) if inside(name, "..")]

    @cached_property
    def below_repository(self) -> Path:
        """The path to `workdir` from the top of its git checkout, if it is in one."""
        return self.workdir.relative_to(repository(self.workdir) or self.workdir)

    @cached_property
    def nest(self) -> str:
        """Where `workdir` lies in a copy: deep enough for every `..`, and the top of its checkout, to be inside."""
        depth = max([1, len(self.below_repository.parts), *(name.split("/").count("..") for name in self.outside)])
        return "/".join(self.workdir.parts[1:][-depth:]) or "root"

    @cached_property
    def absolute(self) -> dict[str, str]:
        """For pins that were declared by an absolute path: their names, and how a receipt spells them."""
        rooted = [stem(path) for path in self._pin_paths if path.startswith(("/", "~"))]
        away = [path for path in rooted if inside(self.name(path), "..")]
        shared = os.path.commonpath([os.path.dirname(path) for path in away if path[0] == "/"] or ["/"])
        spelt = {path: path if path[0] == "~" else f"(outside)/{os.path.relpath(path, shared)}" for path in away}
        return {self.name(path): spelt.get(path, self.name(path)).rstrip("/") for path in rooted}

    def by_shown_name(self, by_name: Mapping[str, str]) -> dict[str, str]:
        return {self.shown(name): value for name, value in by_name.items()}

    def shown(self, name: str) -> str:
        """Return the name as a receipt has it, which does not depend on where the project is checked out."""
        for start, spelling in self.absolute.items():
            if inside(name, start):
                name = spelling + name[len(start) :]
                break
        return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")
