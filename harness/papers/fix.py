"""Rewrite stale numbers in place, each at its own digits, and only where there is no doubt which result it is."""

import codecs
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_HALF_UP, Decimal
from itertools import pairwise

from harness.errors import HarnessError
from harness.papers.document import Source
from harness.papers.figures import Figure
from harness.papers.fits import Fit
from harness.papers.judge import Verdict
from harness.papers.names import METRIC, SPLIT
from harness.papers.numbers import Number
from harness.records.key import OVERALL
from harness.text import RUN_ID
from harness.workspace.locks import write_whole

_MARK = r"(?:[.,·_'\s]|\{[,.]\}|\\,)"  # between the digits of a number, as a file may spell it
_BASELINE = re.compile(r"(?i)\b(?:baseline|chance|majority|humans?|target|goal)\b")
_QUOTED = re.compile(
    r"(?i)\b(?:previous(?:ly)?|published|prior|earlier|formerly|original(?:ly)?|et al|paper(?=[:)]|['’]s))\b"
    r"|[)\]] report|\breported (?:by|in(?! (?:tab|fig|sec|app|this)))|\bhuman[ -](?:level|accuracy|performance)"
)
_TRAINING_SET = re.compile(r"(?i)\btrain\w* (?:set|split|data)\b")
_VALIDATION = re.compile(r"(?i)(?<!cross[- ])\b(?:val|validation|dev) (?!set|split|data)")
_HEDGED = re.compile(r"(?i)\b(?:above|below|over|under|at least|at most|than|exceed\w*)\s+$")
_SCORED_ON = re.compile(r"(?i)\b(?:on|over|across|among|(?:set|sample|total) of)\s+(?:(?:the|all|these|our)\s+)*$")
_OURS = re.compile(r"(?i)\b(?:ours|our \w+|proposed)\b")
# The numbers of a sentence or a table that fit a figure, and those that are named in a dimension.
_Uses = dict[tuple[object, Figure | str], list[tuple[Verdict, Fit]]]


@dataclass(frozen=True)
class Revision:
    """What a stale number should now say."""

    now: str = ""  # at the number's own digits; empty where there is no one such value
    obstacle: str = ""  # why it is left to the author
    span: tuple[int, int] = (0, 0)  # in its file
    replacement: str = ""


def revisions(verdicts: Sequence[Verdict]) -> dict[Number, Revision]:
    """Return a revision for each stale number."""
    uses: _Uses = defaultdict(list)
    for verdict in verdicts:
        for fit in verdict.fits:
            for key in list[Figure | str]([fit.figure, *fit.naming.agreed]):
                uses[_group(verdict.number), key].append((verdict, fit))
    revised = {each.number: _revision(each, uses) for each in verdicts if each.state == "stale"}
    # A new spread beside an old mean would be a pair that no run gave.
    for first, second in pairwise(each.number for each in verdicts):
        is_pair = first.passage is second.passage and first in revised and second in revised
        if is_pair and second.mention.is_attached:
            revised[second] = replace(revised[second], obstacle=revised[second].obstacle or revised[first].obstacle)
    return revised


def rewrite(revised: Iterable[tuple[Number, Revision]]) -> None:
    """Put the revisions into their files, and change no other byte."""
    by_file: dict[object, list[tuple[Source, Revision]]] = defaultdict(list)
    for number, revision in revised:
        by_file[number.place[0].path.resolve()].append((number.place[0], revision))
    for edits in by_file.values():
        source = edits[0][0]
        path, pieces, at = source.path.resolve(), [], 0
        for (start, end), replacement in sorted({each.span: each.replacement for _, each in edits}.items()):
            pieces += [source.text[at:start], replacement]
            at = end
        content, mode = path.read_bytes(), path.stat().st_mode
        if content.removeprefix(codecs.BOM_UTF8) != source.text.encode():
            raise HarnessError(f"{source.path} changed while it was being checked", help="run the command again")
        mark = codecs.BOM_UTF8 * content.startswith(codecs.BOM_UTF8)
        write_whole(path, mark + "".join([*pieces, source.text[at:]]).encode())
        path.chmod(mode)


def _group(number: Number) -> object:
    return id(number.column.table) if number.column else (number.passage, number.mention.sentence)


def _revision(verdict: Verdict, uses: _Uses) -> Revision:
    number = verdict.number
    values = {_present(number, each) for each in verdict.fits}
    value = next(iter(values))
    if len(values) > 1 or value is None:
        return Revision(obstacle="several results fit it" if len(values) > 1 else "")
    mention, (source, start) = number.mention, number.place
    shown = number.passage.text[slice(*mention.span)]
    sign = mention.sign
    new_sign = (sign.strip("+") or ("−" if "−" in source.text else "-")) if value < 0 else "+" * (sign == "+")
    now = new_sign + _spelled(value, shown) + mention.value.text[len(sign) + len(shown) :]
    if mention.exponent is not None and not 1 <= abs(value) < 10:
        exact = verdict.fits[0].figure.value
        return Revision(f"{exact:.{max(1, mention.significant)}g}", "it needs other digits")
    end = number.passage.origin(mention.span[1] - 1)[1] + 1
    written = source.text[start:end]
    if not source.editable:
        return Revision(now, "a Word document is not rewritten")
    is_whole = re.fullmatch(rf"(?:\d|{_MARK})+", written) and re.findall(r"\d", written) == re.findall(r"\d", shown)
    sign_start = number.passage.origin(mention.span[0] - 1)[1] if sign else start
    if not is_whole or (new_sign != sign and source.text[sign_start:start].strip("-+−–")):
        return Revision(now, "markup stands within it")
    obstacle = _doubt(verdict, value, uses)
    if new_sign == sign:
        return Revision(now, obstacle, (start, end), _spelled(value, written))
    return Revision(now, obstacle, (sign_start, end), new_sign + _spelled(value, written))


def _present(number: Number, fit: Fit) -> Decimal | None:
    """Return the figure's present value in the number's own unit, and with its own digits."""
    if fit.figure.value is None:
        return None
    written, exponent = number.mention.value, number.mention.exponent or 0
    unit = 2 * number.mention.is_percentage - exponent
    value = Decimal(f"{fit.figure.value:.12g}").scaleb(fit.scale + unit) * (-1 if fit.unsigned else 1)
    return Decimal(f"{value.scaleb(written.digits - unit).to_integral_value(ROUND_HALF_UP):f}").scaleb(
        unit - written.digits
    )


def _spelled(value: Decimal, like: str) -> str:
    """Return the value's digits with the decimal mark, the separators and the leading zero of another number."""
    whole, _, fraction = f"{abs(value):,f}".partition(".")
    marks = re.findall(rf"{_MARK}+", like)
    point = marks.pop() if fraction and marks else "."
    whole = "" if whole == "0" and fraction and not like[0].isdigit() else whole.replace(",", marks[0] if marks else "")
    return whole + (point + fraction if fraction else "")


def _doubt(verdict: Verdict, value: Decimal, uses: _Uses) -> str:
    """Return why the number may be something other than a quotation of this result."""
    number, fit = verdict.number, verdict.fits[0]
    mention, figure, agreed = number.mention, fit.figure, fit.naming.named
    is_named = bool(fit.naming.agreed - {METRIC, SPLIT})
    is_n = mention.is_n or (bool(agreed) and bool(_SCORED_ON.search(mention.before)))
    is_n = is_n and not _TRAINING_SET.search(mention.clause)
    is_ours = _OURS.search(" ".join(number.own))
    is_size = fit.unsigned or (figure.kind == "difference" and not mention.sign)

    def is_rival(use: tuple[Verdict, Fit]) -> bool:
        """Another number has the new value, is named more fully or as ours, or is as likely in the same column."""
        other, lead = use[0], len(use[1].naming.agreed) - len(fit.naming.agreed)
        is_above_or_below = number.column and other.number.column is number.column and other is not verdict
        is_rather_ours = not is_ours and _OURS.search(" ".join(other.number.own))
        return other.state == "backed" or bool(
            number.column and (lead > 0 or is_rather_ours or (is_above_or_below and not (is_named or is_ours)))
        )

    aside = re.search(r"\([^()]*$", mention.before)
    panel = number.titles[:1] if number.column else ()
    words = " ".join([mention.clause, aside[0] if aside else "", *number.own, *panel])
    is_baseline = _BASELINE.search(words) or mention.before.endswith("from ")
    doubts = {
        "its words do not name that result": not (is_n if figure.kind == "n" else agreed) or fit.naming.conflicts,
        "it is a bound": mention.relation or (figure.kind != "n" and _HEDGED.search(mention.before)),
        "it may be another's result": _QUOTED.search(words)
        or (figure.kind == "value" and not is_named and is_baseline),
        "its row or column may be another result's": bool(number.column) and _is_in_strange_row(number, fit, uses),
        "a number near it is that result too": figure.kind != "n" and any(map(is_rival, uses[_group(number), figure])),
        "it may be another split's": SPLIT not in fit.naming.agreed and _VALIDATION.search(mention.clause),
        "its macro also gives a setting": verdict.is_also_setting,
        "its sign has changed": is_size and value < 0,
        "it needs other digits": value == 0 and figure.value != 0,
        "its line names the receipt that it is from; write the table again": re.search(
            RUN_ID, number.place[0].line_text(number.place[1])
        ),
    }
    return next((doubt for doubt, holds in doubts.items() if holds), "")


def _is_in_strange_row(number: Number, fit: Fit, uses: _Uses) -> bool:
    """Return whether other rows or columns say whose their numbers are, and this one's do not."""
    dimensions = {name for name, value in fit.figure.key.by.items() if value != OVERALL} | {
        *fit.figure.receipt.settings
    }
    if any(uses.get((_group(number), each)) for each in dimensions - fit.naming.agreed) and fit.figure.kind != "n":
        return True
    rows = number.column.table if number.column and not fit.naming.agreed - {METRIC, SPLIT} else []
    return any(_OURS.search(row[0].text) for row in rows if row) and not _OURS.search(" ".join(number.own))
