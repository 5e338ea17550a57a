"""A project's runs as one page that needs no network and runs no script."""

import re
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from harness.reports import paired, terminal, wording
from harness.reports.html import plot, timeline
from harness.reports.html.contents import Contents
from harness.text import MARK, count, cut, plain
from harness.version import __version__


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
        value=terminal.value,
        prose=_prose,
        bounds=wording.bounds,
        agent=wording.agent,
        verdict=wording.verdict,
        count_of=count,
        cut=cut,
        difference=paired.difference,
        evidence=paired.evidence,
        summary=paired.summary,
        timeline=timeline.timeline,
        diff_lines=timeline.diff_lines,
        moment=lambda started: f"{started[:16].replace('T', ' ')} UTC" if started else "",
    )
    templates.globals.update(history=plot.history, mark=MARK, version=__version__)
    return templates.get_template("page.html").render(contents=contents)


def _prose(text: str) -> Markup:
    """Messages put code between backticks."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(plain(cut(text, 2000))))))


def _printable(value: object) -> object:
    """Escaping leaves colour codes, and the characters that reverse the text around them."""
    return plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value
