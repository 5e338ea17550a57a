"""Decide which numbers are an n. A number is one by its name alone, never by where it stands."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from harness.claims.labels import split_in, split_name, vocabulary
from harness.claims.values import INTEGER, WRAPPER, integer, value_at
from harness.declaration.metric_names import SPLITS, words

_ROWS = "samples examples rows instances items observations cases images questions sentences documents records points"
_NOUNS = vocabulary(f"{_ROWS} obs docs problems predictions datapoints")
_COUNTING = vocabulary("n nb num number count total size len")
_FILLER = vocabulary("of set split data scored evaluated")
_RUN_TOGETHER = vocabulary("nobs nsamples nrows ntest")
# Before a name for n, or after its number, these say that something else was counted.
OTHER_THINGS = vocabulary(
    "batch batches minibatch epoch epochs step steps iter iters iteration iterations fold folds seed seeds run runs"
    " trial trials repeats repetitions bootstrap bootstraps resamples permutations draws top gram grams shot shots"
    " neighbors neighbours estimators trees jobs workers layers features classes clusters components params parameters"
    " tokens skipped dropped removed failed missing invalid errors error wrong correct misclassified excluded filtered"
    " positive negative per each remaining left max min ms s sec seconds"
)
_HARMLESS = vocabulary("with on over of for from and using info the across in final overall")

_WHOLE_NUMBER_ENDS = r"(?:\.0{1,6})?(?![\w%/]|[.,:]\d| ?%| \d{3}(?![\w./%]))"
_NAMED = re.compile(
    rf"(?<![\w./#-])(?P<name>[^\W\d][\w./-]{{0,40}}+|#\w{{0,12}}|len\(\w{{1,20}}\))[\"'*]{{0,2}}"
    rf"(?P<sign>\s{{0,30}}[:=]\s{{0,30}}|\s{{1,30}}){WRAPPER}(?P<n>{INTEGER}){_WHOLE_NUMBER_ENDS}"
)
_COUNTED = re.compile(
    rf"(?<![\w.,/=+-])(?P<n>{INTEGER}) (?P<kind>(?:[\w-]{{1,12}} ){{0,2}}?)"
    rf"(?:{'|'.join(_ROWS.split())})\b(?![/=]|:? \d+(?![\d.]| ?%))"
)
# An accuracy is a share of all the rows, so its denominator serves the line's other metrics.
_SHARE_OF_ALL = re.compile(r"(?i)(?<![\w-])acc(?:uracy)?[ :=]{1,4}(?=\d)")
_WORDS_BEFORE = re.compile(r"(?:(?<![\w=.-])[^\W\d][\w-]* ){1,3}$")
_WORD_AFTER = re.compile(r" ([a-z]{1,20})\b(?! ?[:=]| \d)")
_TRAINED = re.compile(r"(?i)(?:train|fit|tun)\w* (?:\w+ ){0,2}$")


@dataclass(frozen=True)
class Count:
    n: int
    sure: bool  # `n=` says more than `total=` does
    split: str | None = None
    start: int = 0
    end: int = 0


@lru_cache(maxsize=4096)
def names_n(name: str, declared_split: str | None = None) -> bool | None:
    """Return True for a name that can only be n, False for one that is n unless something surer is there."""
    named = words(name.replace("#", "n "))
    splits = {*SPLITS, *words(declared_split or "")}
    parts = [word for word in named if word not in splits and word not in _FILLER]
    nouns = [word for word in parts if word in _NOUNS or f"{word}s" in _NOUNS]
    counting = [word for word in parts if word in _COUNTING]
    if len(parts) == 1 and (parts[0] in _RUN_TOGETHER or parts[0] in ("n", "support")):
        return True
    if not parts or len(nouns) + len(counting) != len(parts) or len(nouns) > 1:
        return None
    if nouns:
        return bool(counting) if counting or nouns[0] in _NOUNS else None
    if "n" in parts or parts == ["num"] or splits.intersection(named):
        return "n" in parts
    return False if set(parts) <= {"count", "total"} else None


def counts_in(line: str, declared_split: str | None) -> Iterator[Count]:
    """Yield each number that is named as a count, as in `n_test=120` and `120 test rows`."""
    for found in _NAMED.finditer(line):
        before = _WORDS_BEFORE.search(line[max(0, found.start() - 60) : found.start()])
        name = found["name"].replace("len(y_", "len(").split()
        count = _named((before[0].split() if before else []) + name, found, declared_split)
        if count and _counts_rows(line, found):
            yield count
    for found in _COUNTED.finditer(line):
        before_it = line[max(0, found.start() - 40) : found.start()]
        previous = re.search(r"(\w+)( of|:)? $", before_it)
        split = "train" if _TRAINED.search(before_it) else split_in(found["kind"], declared_split)
        plain_kind = split or set(words(found["kind"])) <= {"data", "total", "unseen", "scored", "labelled", "labeled"}
        if (
            plain_kind
            and _counts_rows(line, found)
            and not (previous and previous[1].lower() in OTHER_THINGS | {"first"})
        ):
            yield Count(integer(found["n"]), False, split, found.start(), found.end("n"))
    for found in _SHARE_OF_ALL.finditer(line) if "/" in line else ():
        read = value_at(line, found.end())
        if read and read[0].n:
            yield Count(read[0].n, False, None, found.end(), read[1])


def _named(phrase: Sequence[str], found: re.Match[str], declared_split: str | None) -> Count | None:
    """Return the longest ending of the phrase that names n, unless the word before it says otherwise."""
    for start in range(len(phrase)):
        name = " ".join(phrase[start:])
        sure = names_n(name, declared_split)
        if sure is None:
            continue
        previous = phrase[start - 1].lower() if start else ""
        if previous in OTHER_THINGS or (not sure and previous and previous not in _HARMLESS):
            return None
        may_end_a_phrase = not sure and found["sign"].isspace()  # as `samples` does in `on 120 samples 45 were wrong`
        if may_end_a_phrase and _COUNTED.search(found.string, max(0, found.start() - 12), found.end()):
            return None
        return Count(integer(found["n"]), sure, split_in(name, declared_split), found.start(), found.end())
    return None


def _counts_rows(line: str, found: re.Match[str]) -> bool:
    after = _WORD_AFTER.match(line, found.end())
    return not (after and after[1] in OTHER_THINGS)


def usable(counts: Sequence[Count], split: str | None, declared_split: str | None) -> list[Count]:
    """Return the surest of the counts that can be about a value of this split."""
    about = {None, split} if split not in (None, "eval") else {None, "eval", split_name(declared_split or "test")}
    fitting = [count for count in counts if count.split in about]
    return [count for count in fitting if count.sure] or fitting


def with_n_row(rows: list[dict[str, str]]) -> list[dict[str, str]]:
    """In a table with a row for each metric, a row for n serves the others in its column."""
    counts = [list(row.items()) for row in rows if row and names_n(next(iter(row.values()))[:80]) is not None]
    if len(counts) != 1 or any(names_n(column) is not None for column in rows[0]):
        return rows
    cells = counts[0][1:]
    return [row | {"n" if len(cells) == 1 else f"n {column}": cell for column, cell in cells} for row in rows]
