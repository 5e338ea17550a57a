"""A project's runs as one page that needs no network and runs no script."""

import re
from collections.abc import Iterator
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from harness.records.receipt import QUOTED_CODE
from harness.records.store import Store
from harness.reports import notices, paired, wording
from harness.reports.account import status_of
from harness.reports.html import charts, steps
from harness.reports.html.contents import Contents
from harness.text import MARK, count, cut, plain
from harness.version import __version__

_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")


def render(contents: Contents) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    templates.filters.update(
        number=wording.number,
        value=wording.value,
        agent=wording.agent,
        test=paired.describe_test,
        prose=prose,
        name=name,
        unbroken=unbroken,
        quoted_code=QUOTED_CODE.fullmatch,
        diff_lines=diff_lines,
        notices=lambda run: [*notices.of_search(run, ()), *notices.differences(run), *notices.of_run(run)],
        status=status_of,
        chance=wording.chance,
        count_of=count,
        cut=cut,
        timeline=lambda run: steps.timeline(run, Store(contents.project.root).history(run.id)),
        moment=lambda started: f"{started[:16].replace('T', ' ')} UTC" if started else "",
    )
    templates.tests["quoting"] = lambda line: bool(QUOTED_CODE.fullmatch(line))
    templates.globals.update(charts=charts, steps=steps, mark=MARK, version=__version__)
    return templates.get_template("page.html").render(contents=contents)


def _printable(value: object) -> object:
    """Escaping leaves colour codes, and the characters that reverse the text around them."""
    return plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def prose(text: str) -> Markup:
    """Messages put code between backticks."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(plain(cut(text, 4000))))))


def name(text: str) -> Markup:
    """A long name may be broken between its words."""
    return Markup("<wbr>").join(re.split(r"(?<=[_,=/])|(?=\[)", plain(text)))


def unbroken(text: str) -> Markup:
    """A browser would break a line after `±`, or at the minus of an exponent."""
    return Markup(re.sub(r"± \S+|\S*\de-\d\S*", r'<span class="whole">\g<0></span>', str(escape(plain(text)))))


def diff_lines(patch: str, limit: int) -> list[tuple[str, str]]:
    """A kind and a text for each line. The middle is left out beyond `limit` characters."""
    lines = [(kind, line.removesuffix("\r")) for kind, line in _classified(patch)]
    if len(patch) <= limit:
        return lines
    first, last = patch[: limit // 2].count("\n"), patch[-(limit // 2) : -1].count("\n")
    gap = ("hunk", f"[... {count(len(lines) - first - last, 'line')} left out ...]")
    return [*lines[:first], gap, *lines[len(lines) - last :]]


def _classified(patch: str) -> Iterator[tuple[str, str]]:
    """Only a hunk's own count of its lines tells a removed `-- comment` from a file's header."""
    old = new = 0
    for line in patch.removesuffix("\n").split("\n"):
        sign = line[:1]
        if old > 0 or new > 0:
            old, new = old - (sign in ("-", " ", "")), new - (sign in ("+", " ", ""))
            yield {"+": "added", "-": "removed", "\\": "hunk"}.get(sign, ""), line
        elif hunk := _HUNK.match(line):
            old, new = (int(size or 1) for size in hunk.groups())
            yield "hunk", line
        else:
            yield "file" if line.startswith(("diff ", "--- ", "+++ ")) else "hunk", line
