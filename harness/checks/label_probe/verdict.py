"""What the probe concludes about one part, and the words in which it says so."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from harness.errors import CheckFailed, CheckWarning, Inconclusive, Objection
from harness.recorder.graph import Site
from harness.records.key import Key
from harness.results.result import Result
from harness.text import count, first

SEED_IT = "seed every source of randomness"
MOST_LINES = 8


@dataclass
class PartVerdict:
    split: str = "test"
    findings: list[Objection] = field(default_factory=list)
    followed: list[Key] = field(default_factory=list)  # the results that were seen to follow the labels
    doubts: list[Inconclusive] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    predictions_leak: bool = False  # the predictions were refused, and not only a value
    lines: Mapping[Site, str] | None = None  # if the inputs were refused: the lines that made them, and their columns

    @property
    def failed(self) -> bool:
        return any(isinstance(finding, CheckFailed) for finding in self.findings)

    def warn(self, message: str, *, help: str, where: str = "", note: str = "") -> None:
        """A warning leaves the question open, so the check is then inconclusive."""
        self.findings.append(CheckWarning(message, where=where, notes=[note] if note else [], help=help))
        self.doubts.append(Inconclusive(note or message, help=help))

    def refuse_value(self, key: Key, result: Result, seen: str) -> None:
        cause = "it may be typed in, cached, computed on another file, or right only because the labels leak"
        help = f"compute it on every run, from the model's predictions and the labels of the {self.split} split"
        message = f"{key} does not follow the {self.split} labels: {seen}"
        self.findings.append(CheckFailed(message, where=result.where, notes=[cause], help=help))

    def refuse_dependence(self, runs: int, p: float) -> None:
        self._refuse_predictions(
            f"the predictions depend on the {self.split} labels",
            f"in {runs} runs with the labels drawn at random, predictions fitted their own run's labels "
            f"better than other such labels (p = {p:.1g})",
            "the labels may be copied, among the features, trained on, or used to select a model or a threshold",
            help=f"fit and select on other rows, and read the {self.split} labels only to score",
        )

    def refuse_inputs(self, horizon: int, lines: Mapping[Site, str]) -> None:
        """Refuse a feature, and quote the lines that make it. `horizon` is 0 unless the rows may be a time series."""
        self.lines = lines
        # A name that its line does not spell could be a cell of the data.
        quotes = [
            site.quoted(f"`{name}` is made" if name and name in site.source else "it is made")
            for site, name in lines.items()
        ]
        self._refuse_predictions(
            f"a feature is made from {self.split} labels" + " that were not yet known" * bool(horizon),
            *first(quotes, MOST_LINES),
            "with those labels redrawn, the model was given other values; under the true labels it was not",
            help=f"make it only from labels that are at least {count(horizon, 'step')} older, as `shift` does"
            if horizon
            else "make it from the training rows' labels alone, after the split, or leave it out",
        )
        self.findings[-1].where = str(next(iter(lines), ""))

    def refuse_look_ahead(self, cut: int, horizon: int, repeats: int) -> None:
        self._refuse_predictions(
            f"the forecasts depend on {self.split} labels that were not yet known",
            f"with only the labels after the first {count(cut, 'time step')} redrawn, the forecasts for the first "
            f"{count(cut + horizon, 'step')} changed in each of {repeats + 1} runs; under the true labels they "
            f"repeated {repeats} times",
            "a scaler, a filter, an imputer or the model may be fitted on the whole series, or a window may be centred",
            help=f"forecast each row only from labels that are at least {count(horizon, 'step')} older",
        )

    def refuse_cross_validation(self, seen: str) -> None:
        self._refuse_predictions(
            "the predictions depend on the labels of the rows that they predict",
            f"with every label drawn at random, {seen}",
            "features, settings or encodings may be chosen on all the rows, or a model may predict its training rows",
            help="do every step that reads labels inside each fold, on that fold's training rows alone",
        )

    def _refuse_predictions(self, message: str, *notes: str, help: str) -> None:
        lasting = (
            f"an earlier attempt's predictions depended on the {self.split} labels, "
            "and a setting that was chosen on them may have been kept"
        )
        self.predictions_leak = True
        self.findings.append(CheckFailed(message, notes=notes, help=help, lasting=lasting))
