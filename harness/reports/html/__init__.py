"""A project's runs as one page that needs no network and runs no script."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from harness.reports import paired, wording
from harness.reports.html import charts, markup, steps
from harness.reports.html.contents import Contents
from harness.reports.html.timeline import timeline
from harness.reports.view.notices import notices_of
from harness.reports.view.search import on_stand_in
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
        value=wording.value,
        agent=wording.agent,
        evidence=paired.evidence,
        prose=markup.prose,
        name=markup.name,
        quoted_code=markup.quoted_code,
        diff_lines=markup.diff_lines,
        notices=notices_of,
        on_stand_in=on_stand_in,
        count_of=count,
        cut=cut,
        timeline=lambda run: timeline(run, contents.store.history(run.id)),
        moment=lambda started: f"{started[:16].replace('T', ' ')} UTC" if started else "",
    )
    templates.globals.update(charts=charts, steps=steps, mark=MARK, version=__version__)
    return templates.get_template("page.html").render(contents=contents)


def _printable(value: object) -> object:
    """Escaping leaves colour codes, and the characters that reverse the text around them."""
    return plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value
