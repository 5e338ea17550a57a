"""Find the claims that may be a declared metric's: by their labels, by a `key`, or by a `pattern`."""

import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from harness.claims.claim import Claim
from harness.claims.labels import Fit, Label, MetricIndex, Wanted, split_in, split_name
from harness.claims.names import Caption, as_name, dimension, name_after_label
from harness.claims.reader import Claims
from harness.claims.text import Block, PrintedText
from harness.claims.values import INTEGER, NO_NUMBER, Value, count_of, no_number, value_of
from harness.declaration.metric_names import SPLITS, parse

ENOUGH = 2000  # candidates of one metric and rank; a log of every step has no more to say after these
# A candidate names a relative of the metric or another split, yields to others, names no split or the wanted one.
RELATIVE, FOREIGN, ASIDE, UNNAMED, NAMED = range(5)
_VALUE = r"(?P<value>[-+.\deE]+%?)"


@dataclass(frozen=True, eq=False)
class Candidate:
    """A claim as one declared metric sees it."""

    claim: Claim
    wanted: Wanted
    exact: bool = True  # otherwise it is about a relative of the metric, and is only ever quoted
    split: str | None = None
    aside: bool = False  # nested under some name, or overwritten: it yields to one that is not
    # The rest serves a metric with `by`.
    by: Mapping[str, str] = field(default_factory=dict)  # the declared dimensions that are named beside it
    names: tuple[str, ...] = ()  # what it is called without saying what that is, the outermost first
    depth: int = 0  # how many of these are keys that it is nested under

    @cached_property
    def rank(self) -> int:
        """Only the candidates of the highest rank count, and never a relative."""
        wanted, split = self.wanted, self.split
        if not self.exact:
            return RELATIVE
        if wanted.split and split == wanted.split:
            return UNNAMED if self.aside else NAMED
        if wanted.own_split not in (None, "eval", split_name(wanted.declared_split or "test")):
            return RELATIVE  # `val_accuracy` asks for more than `accuracy` says
        if split not in (None, "eval") and (wanted.split or split == "train"):
            return FOREIGN
        return ASIDE if self.aside else UNNAMED


def by_label(claims: Claims, search: MetricIndex) -> dict[Wanted, list[Candidate]]:
    """Return each metric's candidates, in the order written. The walk goes backwards, to keep a flood's last."""
    kept: dict[Wanted, list[Candidate]] = {wanted: [] for wanted in search.metrics}
    ranks = {wanted: [0] * (NAMED + 1) for wanted in search.metrics}  # how many candidates it has of each
    several_files = claims.text is None and len(claims.documents) > 1
    for block in reversed(list(claims.blocks(search.hint, search.split))):
        named = [*search.named_in(block.text), *search.named_in(block.header)]
        if block.text and not any(_is_worth_reading(block, wanted, ranks[wanted], claims.text) for wanted in named):
            continue
        for claim in reversed(block.read(search)):
            for wanted in dict.fromkeys(metric for label in claim.labels for metric in search.named_in(label.text)):
                found = _candidate(claim, wanted, search, several_files)
                if found and (wanted.by or ranks[wanted][found.rank] < ENOUGH):  # every row of a table counts
                    ranks[wanted][found.rank] += 1
                    kept[wanted].append(found)
    return {wanted: candidates[::-1] for wanted, candidates in kept.items()}


def _is_worth_reading(block: Block, wanted: Wanted, ranks: Sequence[int], text: PrintedText | None) -> bool:
    """With enough candidates in hand, a block is read only if it could hold a better one: it names the split."""
    if wanted.by or sum(ranks) < ENOUGH or not any(ranks[UNNAMED:]):
        return True
    if not wanted.split:
        return ranks[UNNAMED] < ENOUGH
    around = f"{block.text} {block.header} {text.heading(block.start) if text else ''}".lower()
    spellings = [word for word, split in SPLITS.items() if split == wanted.split] + [wanted.declared_split or "held"]
    return ranks[NAMED] < ENOUGH and any(word.lower() in around for word in spellings)


def by_key(claims: Claims, key: str, wanted: Wanted, search: MetricIndex) -> Iterator[Candidate]:
    """Yield the values that `key` leads to. It has settled their name and their split."""
    for document in claims.documents:
        for claim in document.claims_at(key, search.split):
            if claim.doubt != NO_NUMBER or (wanted.by and wanted.hint.search(claim.label.key)):
                split = claim.split if "split" in wanted.by else wanted.split
                found = Candidate(claim, wanted, split=split)
                yield _with_subject(found, search, "", len(claims.documents) > 1, key) if wanted.by else found


def by_pattern(text: PrintedText, pattern: str, wanted: Wanted, search: MetricIndex) -> list[Candidate]:
    """Return the pattern's matches, in order. A dot crosses lines only if nothing matches otherwise."""
    for flags in (re.MULTILINE, re.MULTILINE | re.DOTALL):
        distinct: dict[object, re.Match[str]] = {}
        for match in re.finditer(pattern, text.text, flags):
            if match["value"] is not None:
                key = match.start() if wanted.by else (match["value"], match.groupdict().get("n"))
                distinct.pop(key, None)
                distinct[key] = match
        if distinct:
            matches = deque(distinct.values(), None if wanted.by else ENOUGH)
            return [_matched(text, match, wanted, search) for match in matches]
    return []


def pattern_for(claim: Claim, text: PrintedText) -> str | None:
    """Return the shortest pattern, made of the words before a value, that finds that value and no other."""
    if claim.doubt or "/" in claim.text:
        return None
    lead = text.text[max(0, claim.place.offset - 60) : claim.place.offset].rpartition("\n")[2]
    starts = [word.start() for word in re.finditer(r"(?<![\w.-])[^\W\d]", lead)]
    patterns = [rf"\b{_literal(lead[start:])}" for start in reversed(starts)] + [rf"^ *{_literal(lead.lstrip())}"]
    for pattern in patterns if starts else ():
        found = {match["value"].rstrip(".") for match in re.finditer(pattern + _VALUE, text.text, re.MULTILINE)}
        if found == {claim.text}:
            return pattern + _VALUE
    return None


def _candidate(claim: Claim, wanted: Wanted, search: MetricIndex, several_files: bool = False) -> Candidate | None:
    """Return the claim as this metric's candidate, if one of its labels names the metric or a relative of it."""
    readings = [_reading(claim, label, wanted, search, several_files) for label in claim.labels]
    found = max(filter(None, readings), key=lambda each: each.exact, default=None)
    if found and claim.doubt == NO_NUMBER and not (wanted.by and found.exact):
        return None
    return found


def _reading(claim: Claim, label: Label, wanted: Wanted, search: MetricIndex, several_files: bool) -> Candidate | None:
    if not wanted.hint.search(label.head):
        return None
    split = claim.split or ("eval" if claim.evaluated else None)
    if wanted.own_split == "eval" and label.split(search.split) == "eval":
        split = "eval"
    elif len(wanted.terms) == 1 and split == SPLITS.get(wanted.terms[0]):  # the metric is itself called `valid`
        split = None
    found = Candidate(claim, wanted, split=split, aside=claim.aside or claim.remarked)
    if wanted.by:
        if dimension(label.key) in map(dimension, wanted.by) and label.key != label.head:
            return None
        found = _with_subject(found, search, label.after, several_files)
        label = label.without(found.by, found.names)
        found = replace(found, split=None) if _split_is_a_name(found, label) else found
    fit = wanted.fit(label)
    return _fitted(found, fit) if fit else None


def _fitted(found: Candidate, fit: Fit) -> Candidate:
    claim, wanted = found.claim, found.wanted
    if fit.percent and "/" not in claim.text:
        value = Value(claim.value, claim.digits, claim.text).as_percent()
        claim = replace(claim, value=value.number, digits=value.digits)
    if wanted.by:  # a baseline is a row of a table like any other
        return replace(found, claim=claim, exact=fit.exact)
    nested = not all(map(wanted.hint.search, claim.nested_under))
    return replace(found, claim=claim, exact=fit.exact and not claim.remarked, aside=found.aside or nested)


def _with_subject(found: Candidate, search: MetricIndex, after: str, several_files: bool, key: str = "") -> Candidate:
    """Return the candidate with the dimensions and the names that tell its result from the metric's others."""
    claim, wanted = found.claim, found.wanted
    captions, fields = claim.subject()
    if key and captions and captions[-1].nested and claim.place.key.endswith(captions[-1].text):
        captions = captions[:-1]  # the field that `key` names is the metric
    by = {name: fields[dimension(name)].cut(search) for name in wanted.by if dimension(name) in fields}
    named = {caption: caption.name(search) for caption in captions if not _is_metric_or_dimension(caption, wanted)}
    names = [*filter(None, [*named.values(), name_after_label(after, search)])]
    if several_files and not names:  # `out/svm.json` and `svm/metrics.json` say whose results they hold
        names = [*filter(None, (as_name(part, search) for part in Path(claim.place.file).with_suffix("").parts))]
    depth = sum(caption.nested for caption, name in named.items() if name)
    return replace(found, by={name: value for name, value in by.items() if value}, names=tuple(names), depth=depth)


def _is_metric_or_dimension(caption: Caption, wanted: Wanted) -> bool:
    """Return whether a cell or a key names the metric or a dimension, as `models` and `per_model` do."""
    if not (caption.column or caption.nested):
        return False
    dimensions = set(map(dimension, wanted.by))
    plural = re.sub(r"^(?:by|per)_|s$", "", dimension(caption.text))
    in_column = caption.column and (dimension(caption.column) in dimensions or wanted.hint.search(caption.column))
    is_part = wanted.hint.search(caption.text) and parse(caption.text)  # as `f1-score` is, under `macro avg`
    return bool(in_column or is_part) or plural in dimensions or wanted.is_named_by(caption.text)


def _split_is_a_name(found: Candidate, label: Label) -> bool:
    """Return whether only the name of its result names its split: `self-training:` heads no training score."""
    declared = found.wanted.declared_split
    names = [name for name in [*found.names, *found.by.values()] if name.lower() not in SPLITS]
    if not found.split or label.split(declared) or found.split not in (split_in(name, declared) for name in names):
        return False
    return "split" not in found.claim.subject()[1]


def _matched(text: PrintedText, match: re.Match[str], wanted: Wanted, search: MetricIndex) -> Candidate:
    from harness.data.tables import with_decimal_point

    written = match["value"].strip().rstrip(".,;")
    at, end = match.end("value") - len(match["value"].lstrip()), match.end("value")
    if not re.fullmatch(INTEGER, written):
        written = with_decimal_point(written)  # the pattern has settled what the comma is
    value = value_of(written) or no_number(written)
    if re.match(" ?%", text.text[end : end + 2]):
        value = value.as_percent()
    line, start = text.line_at(at, search.split)
    column = at - start.offset
    n = value.n or line.n_for(column, line.split_at(column))
    if "n" in match.re.groupindex:
        n = count_of((match["n"] or "").rstrip(".,;"))
    claim = Claim.of(value, replace(start, offset=at), subject=lambda: line.subject_at(column))
    found = Candidate(replace(claim, n=n), wanted, split=wanted.split)  # the pattern has settled the split too
    if not wanted.by:
        return found
    found = _with_subject(found, search, "", False)
    groups = {dimension(name): group.strip() for name, group in match.groupdict().items() if group and group.strip()}
    named = {name: groups[dimension(name)] for name in wanted.by if dimension(name) in groups}
    return replace(found, by={**found.by, **named})


def _literal(text: str) -> str:
    """Return a pattern for this text that survives other decimals and other padding, and YAML's single quotes."""
    pieces = re.split(r"(\d+\.\d+|[ \t]+|')", text)
    general = {"'": ".", " ": " "}
    return "".join(
        general.get(piece, r"\s+" if piece.isspace() else r"[\d.]+") if place % 2 else re.escape(piece)
        for place, piece in enumerate(pieces)
    )
