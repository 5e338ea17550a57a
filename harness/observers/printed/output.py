"""Read all the declared metrics from what a command printed, in one walk."""

import re
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache

from harness.declaration.metric import MetricOptions
from harness.observers.printed.blocks import Block, blocks
from harness.observers.printed.choice import NAMED, QUOTED, UNNAMED, rank
from harness.observers.printed.labels import SPLITS, Wanted
from harness.observers.printed.lines import OVERWRITTEN
from harness.observers.printed.mention import Mention
from harness.observers.printed.patterns import matches, suggest
from harness.observers.printed.search import Search
from harness.observers.printed.tabulate import Results, tabulate
from harness.observers.printed.values import half_width
from harness.records.observation import Observation, Unread
from harness.text import one_line, plain

_ENOUGH = 2000  # mentions of one metric and rank; a log of every step has no more to say after these
_MOST_SUGGESTIONS = 10  # each costs another walk
# A tqdm bar, with the running values in its brackets: they are never the result.
_BAR = re.compile(r"\d{1,3}%\|[^|\n]{0,400}\| ?[\w./]{1,40}(?: \[[^\]\n]{0,400}\])?|\d+it \[\d\d:[^\]\n]{0,400}\]")


def read_output(text: str, metrics: Mapping[str, MetricOptions], split: str | None) -> Results:
    output = Output(text)
    wanted = {name: Wanted.of(name, split, options.by) for name, options in metrics.items()}
    counts = counts_wanted(metrics, split)
    found = output.mentions(Search([*wanted.values(), *dict.fromkeys(counts.values())], split))
    results: Results = {}
    for name, options in metrics.items():
        mentions = matches(options.pattern, output.text, wanted[name]) if options.pattern else found[wanted[name]]
        count = counts.get(name)
        results |= tabulate(wanted[name], options, mentions, output, (count, found[count]) if count else None)
    return results


def read_printed(text: str, name: str, options: MetricOptions, split: str | None) -> Observation | Unread:
    """The result of one metric that has no `by`."""
    (result,) = read_output(text, {name: options}, split).values()
    return result


def counts_wanted(metrics: Mapping[str, MetricOptions], split: str | None) -> dict[str, Wanted]:
    """For each metric with an `n_key`, that name. It is looked for as a metric is, once for all that share it."""
    named = {name: (options.n_key, tuple(options.by)) for name, options in metrics.items() if options.n_key}
    shared = {(n_key, by): Wanted.of(n_key, split, dict.fromkeys(by)) for n_key, by in set(named.values())}
    return {name: shared[key] for name, key in named.items()}


class Output:
    """Printed text as a terminal shows it, without colours and progress bars."""

    def __init__(self, text: str) -> None:
        self.text = _shown(text)
        self._naming: dict[Wanted, deque[Block]] = defaultdict(lambda: deque(maxlen=QUOTED))
        self._suggestions = 0

    def mentions(self, search: Search) -> dict[Wanted, list[Mention]]:
        """Each metric's mentions. The walk goes backwards, so that of a flood the last are kept."""
        kept = {wanted: _Kept(wanted) for wanted in search.metrics}
        for block in reversed(list(blocks(self.text, search))):
            if any(kept[wanted].wants(block) for wanted in block.metrics):
                for wanted, mention in reversed(block.read()):
                    kept[wanted].add(mention)
                for wanted in block.metrics:
                    self._naming[wanted].appendleft(block)
        return {wanted: its.mentions[::-1] for wanted, its in kept.items()}

    def where(self, mention: Mention) -> str:
        return self._quote(mention.at, mention.quote)

    def remedy(self, mention: Mention) -> str:
        self._suggestions += 1
        pattern = suggest(mention, self.text) if self._suggestions <= _MOST_SUGGESTIONS else None
        return f"declare `pattern: '{pattern}'`" if pattern else "declare a `pattern` with the groups `value` and `n`"

    def missing(self, wanted: Wanted, options: MetricOptions, relatives: Sequence[Mention]) -> Unread:
        name = wanted.name
        if options.pattern:
            notes = self._lines_naming(wanted) or self._ending()
            message = f"the `pattern` of {name} matches nothing in the output"
            return Unread(message, f"print a line that matches {options.pattern}", notes=notes)
        fields = "".join(f"{dimension}={dimension.upper()} " for dimension in wanted.by)
        help = f"print a line such as `{fields}{name}=VALUE n=COUNT`"
        if relatives:
            return Unread(
                f"no value for {name} itself was found in the output, only for something related",
                help,
                notes=list(dict.fromkeys(self.where(mention) for mention in relatives[-QUOTED:])),
                declare=f"if one of these is meant, declare it under the name it has, or {self.remedy(relatives[-1])}",
            )
        if notes := self._lines_naming(wanted):
            declare = "if one of these lines has it, declare a `pattern` with the groups `value` and `n`"
            return Unread(f"no value for {name} could be read from the output", help, notes=notes, declare=declare)
        return Unread(f"no value for {name} was found in the output", help, notes=self._ending())

    def _lines_naming(self, wanted: Wanted) -> list[str]:
        hints = ((block, wanted.hint.search(block.text)) for block in self._naming[wanted])
        places = [block.start + (hint.start() if hint else 0) for block, hint in hints]
        starts = [max(place - 60, self._line_starts[self._line_number(place) - 1]) for place in places]
        return list(dict.fromkeys(self._quote(at, self.text[at : at + 300].partition("\n")[0]) for at in starts))

    def _ending(self) -> list[str]:
        lines = self.text[-2000:].strip().splitlines()
        return [f"the output ends: {one_line(lines[-1])}" if lines else "the command printed nothing"]

    def _quote(self, at: int, text: str) -> str:
        return f"output line {self._line_number(at)}: {one_line(text, 200)}"

    def _line_number(self, at: int) -> int:
        return bisect_right(self._line_starts, at)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(newline.end() for newline in re.finditer("\n", self.text))]


class _Kept:
    """One metric's mentions, the last printed first. Every row of a table counts, so with `by` all are kept."""

    def __init__(self, wanted: Wanted) -> None:
        self.mentions: list[Mention] = []
        self._wanted, self._of_rank = wanted, [0] * (NAMED + 1)

    def add(self, mention: Mention) -> None:
        its = rank(mention, self._wanted)
        self._of_rank[its] += 1
        if self._wanted.by or self._of_rank[its] <= _ENOUGH:
            self.mentions.append(mention)

    def wants(self, block: Block) -> bool:
        """With enough mentions in hand, a block is read only if it could hold a better one: it names the split."""
        wanted, of_rank = self._wanted, self._of_rank
        if wanted.by or sum(of_rank) < _ENOUGH or not any(of_rank[UNNAMED:]):
            return True
        if not wanted.split:
            return of_rank[UNNAMED] < _ENOUGH
        return of_rank[NAMED] < _ENOUGH and any(map(self._split_words.search, (block.text, block.heading)))

    @cached_property
    def _split_words(self) -> re.Pattern[str]:
        spellings = [word for word, split in SPLITS.items() if split == self._wanted.split]
        spellings += filter(None, [self._wanted.declared_split])
        return re.compile("|".join(map(re.escape, spellings)), re.IGNORECASE)


@lru_cache(maxsize=1)
def _shown(text: str) -> str:
    text = half_width(plain(re.sub(r"(?<=[^\r\n])\r(?=[^\r\n])", f"{OVERWRITTEN}\n", text)))
    return _BAR.sub(" ; ", text) if "%|" in text or "it [" in text else text
