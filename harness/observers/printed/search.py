"""The metrics that are looked for together, so that a text is walked once for all of them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from harness.observers.printed.labels import Wanted, is_known, label_words, run_together

FEW = 30  # up to this many metrics, trying each one's hint is quicker than cutting a text into words


class Search:
    """An index from a piece of text to the few metrics that it may name."""

    def __init__(self, metrics: Iterable[Wanted], split: str | None) -> None:
        self.metrics, self.split = list(metrics), split
        self.terms = Counter(term for metric in self.metrics for term in metric.terms)
        self.required = {value for metric in self.metrics for values in metric.by.values() for value in values or ()}
        self._by_hint: dict[re.Pattern[str], list[Wanted]] = defaultdict(list)
        self._by_word: dict[str, list[Wanted]] = defaultdict(list)
        for metric in self.metrics:
            self._file(metric)
        hints = [hint.pattern for hint in self._by_hint] + [r"\w"] * bool(self._by_word)
        self.hint = re.compile("|".join(hints) or "(?!)", re.IGNORECASE)  # is found in every label of any of them

    def named_in(self, text: str) -> list[Wanted]:
        """Every metric whose label this text could hold, and perhaps a few more."""
        found = [metric for hint, metrics in self._by_hint.items() if hint.search(text) for metric in metrics]
        if self._by_word:
            spellings = dict.fromkeys(joined for *_, joined in run_together(label_words(text)))
            found += dict.fromkeys(metric for word in spellings for metric in self._by_word.get(word, ()))
        return found

    def _file(self, metric: Wanted) -> None:
        """File a metric under the word of its name that the fewest others share, in each spelling of that word."""
        terms = metric.terms
        own = [place for place, term in enumerate(terms) if term.isalnum() and not is_known(term)]
        if len(self.metrics) <= FEW or not own:
            self._by_hint[metric.hint].append(metric)
            return
        rarest = min(own, key=lambda place: self.terms[terms[place]])
        for start, end, joined in run_together(terms):
            if start <= rarest < end:
                self._by_word[joined].append(metric)
