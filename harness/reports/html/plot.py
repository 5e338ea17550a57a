"""A metric's history as inline SVG, whose colours are the page's own and so follow light and dark."""

import io
import math
import re

from markupsafe import Markup

from harness.reports.html.contents import Section
from harness.reports.wording import number
from harness.text import count, plain

# Matplotlib draws in these stand-ins, and each is then replaced by the CSS variable of its name.
COLOURS = {"accent": "#000001", "muted": "#000002", "line": "#000003", "warn": "#000004", "bad": "#000005"}
CROWDED = 60  # runs, beyond which error bars become a band
STYLE = {
    "svg.fonttype": "none",
    "font.size": 10,
    "text.color": COLOURS["muted"],
    "axes.labelcolor": COLOURS["muted"],
    "axes.edgecolor": COLOURS["line"],
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "grid.color": COLOURS["line"],
    "xtick.color": COLOURS["muted"],
    "ytick.color": COLOURS["muted"],
    "ytick.major.size": 0,
}


def history(section: Section, metric: str, key: int) -> Markup | None:
    """None if no run has a checked value. `key` tells apart the plots of one section."""
    points = {
        place: found
        for place, run in enumerate(section.runs, 1)
        if run.checked and (found := run.metrics.get(metric)) and math.isfinite(found.value)
    }
    if not points:
        return None
    from matplotlib import style
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    with style.context(["default", STYLE, {"svg.hashsalt": f"{section.anchor}-{key}"}]):
        figure = Figure(figsize=(4.6, 1.7), layout="constrained")
        axes, crowded = figure.subplots(), len(section.runs) > CROWDED
        spans = [(place, *found.interval) for place, found in points.items() if found.interval]
        if spans:
            places, lows, highs = zip(*spans, strict=True)
            if crowded:
                axes.fill_between(places, lows, highs, color=COLOURS["accent"], alpha=0.18, linewidth=0)
            else:
                axes.vlines(places, lows, highs, color=COLOURS["accent"], alpha=0.35, linewidth=3)
        if section.stored and metric in section.stored.metrics:
            axes.axhline(section.stored.metrics[metric].value, color=COLOURS["muted"], linestyle="--", linewidth=1)
        size = 2.5 if crowded else 6
        for status, marker, colour in ("passed", "o", "accent"), ("differs", "D", "warn"):
            shown = [place for place in points if section.runs[place - 1].status == status]
            axes.plot(shown, [points[place].value for place in shown], marker, color=COLOURS[colour], markersize=size)
        # A run without a checked value is marked on the axis, where it cannot be taken for one.
        failed = [place for place, run in enumerate(section.runs, 1) if not run.checked]
        along = axes.get_xaxis_transform()
        axes.plot(failed, [0.04] * len(failed), "x", color=COLOURS["bad"], markersize=size, transform=along)
        axes.margins(y=0.18)
        axes.set(xlabel="run", xlim=(0.5, len(section.runs) + 0.5))
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_locator(MaxNLocator(4))
        axes.grid(axis="y")
        axes.set_axisbelow(True)
        drawn = io.StringIO()
        figure.savefig(
            drawn, format="svg", transparent=True, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    values = [found.value for found in points.values()]
    label = f"{metric} in {count(len(values), 'checked run')}: from {number(min(values))} to {number(max(values))}"
    return _inline(drawn.getvalue(), plain(label))


def _inline(svg: str, label: str) -> Markup:
    """No user's text is drawn, so the SVG itself needs no escaping."""
    found = re.search(r'<svg [^>]*viewBox="([^"]*)"[^>]*>(.*)</svg>', svg, re.DOTALL)
    assert found
    body = re.sub(r'(?<=<g) id="[^"]*"', "", found[2])  # every plot has the same ones
    for name, colour in COLOURS.items():
        body = body.replace(colour, f"var(--{name})")
    body = re.sub(r"\s+", " ", body)
    return Markup('<svg viewBox="{}" role="img" aria-label="{}">{}</svg>').format(found[1], label, Markup(body))
