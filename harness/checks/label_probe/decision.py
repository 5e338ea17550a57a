"""Which labels to try next, and what the runs show. It sees an evaluation only as a function from labels to a run."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn

from harness.checks.label_probe.dependence import p_value
from harness.checks.label_probe.draws import Draws
from harness.checks.label_probe.stillness import beats_chance, may_stand_still
from harness.errors import CheckFailed, CheckWarning, HarnessError, Inconclusive, Objection, Skipped
from harness.records.observation import Observation
from harness.scoring import Scorer, Unscorable
from harness.scoring.columns import Columns, Texts
from harness.text import some

LOOKS = (10, 20)  # after so many uniform draws, moved predictions are tested
LEVEL = 0.0005  # at each look
CONFIRMATIONS = 3  # further runs, before anything is concluded from what has merely not moved
SEED = 20_260_417  # any number but the usual ones, with which a script might draw the same labels


@dataclass(frozen=True)
class Run:
    observations: Mapping[str, Observation]
    columns: Columns  # the labels that it was given and what it predicted, if anything, in the split's order
    order: Sequence[str] | None = None  # the ids as it wrote them


@dataclass
class Verdict:
    findings: list[Objection] = field(default_factory=list)
    probed: list[str] = field(default_factory=list)
    doubt: Inconclusive | None = None
    stuck: bool = False  # a score was refused for not following the labels
    dependent: bool = False  # the predictions were refused for following them
    note: str = ""

    @property
    def failed(self) -> bool:
        return any(isinstance(finding, CheckFailed) for finding in self.findings)


@dataclass
class Probe:
    true: Run
    scorers: Mapping[str, Scorer]  # of the metrics that are known to depend on these labels
    evaluate: Callable[[Texts], Run]  # raises Inconclusive if there is no run to judge
    split: str = "test"
    seed: int = SEED

    def decide(self) -> Verdict:
        self.draws = Draws(self.true.columns, self.scorers.values(), self.seed)
        if len(self.draws.classes) < 2:
            raise Skipped(f"the {self.split} split has only one label, so there is no other to draw")
        self.verdict, self.moved, self.reordered = Verdict(), False, False
        self.runs: list[Run] = []
        self.recomputed = {name: variant for name in self.scorers if (variant := self._variant(name))}
        try:
            self._examine()
        except Inconclusive as doubt:
            self.verdict.doubt, self.verdict.probed = doubt, []
        return self.verdict

    def _examine(self) -> None:
        verdict = self.verdict
        for draw in (self.draws.contrary, self.draws.uniform, self.draws.uniform):
            self._compare_with_recomputed(self._run(draw()))
            if verdict.failed:
                return
        if self.reordered:
            self._give_up_on_order()
        unconfirmed = [name for name in self.scorers if name not in self.recomputed]
        doubts = [doubt for name in unconfirmed if (doubt := self._follow(name))]
        if self.moved:  # even if a score has failed: this may be the cause, and it outlasts a repair
            self._test_dependence()
        if verdict.failed:
            return
        verdict.probed = [name for name in self.scorers if name not in dict(doubts)]
        if doubts:
            help = "write predictions that the metric can be recomputed from"
            verdict.doubt = Inconclusive("; ".join(reason for _, reason in doubts), help=help)
        elif not self.true.columns.written:
            verdict.note = (
                "this shows only that the score reads the labels; declare `predictions` to see if the model does"
            )
        elif unconfirmed:
            verdict.note = f"of {some(unconfirmed)}, this shows only that the score reads the labels"
        elif not self.scorers:
            verdict.note = "the predictions do not follow the labels; no metric is known to depend on them"

    def _run(self, labels: Texts) -> Run:
        run = self.evaluate(labels)
        self.runs.append(run)
        if not run.columns.predicts_as(self.true.columns):
            self.moved = True
            self.reordered |= list(run.order or ()) != list(self.true.order or ())
        return run

    def _compare_with_recomputed(self, run: Run) -> None:
        if self.reordered or (run.order is None and self.moved):  # with no ids, another order cannot be seen
            return
        for name, variant in self.recomputed.items():
            scorer, observation = self.scorers[name], run.observations[name]
            try:
                if scorer.fitting(run.columns, observation.value, observation.digits):
                    continue
                exact = variant.score(run.columns)
            except (Unscorable, HarnessError) as error:
                raise Inconclusive(f"{name} could not be computed on redrawn labels: {error}") from None
            kept = observation.value == self.true.observations[name].value
            self._refuse(
                name,
                f"with the labels redrawn it {'stayed at' if kept else 'was'} {observation.value:.6g}, "
                f"where that run's predictions give {exact:.6g}",
            )

    def _follow(self, name: str) -> tuple[str, str] | None:
        """For a metric that cannot be recomputed. Returns its name and a doubt, if there is one."""
        scorer, true, drawn = self.scorers[name], self.true.observations[name], self.draws.typical()

        def still() -> bool:
            return all(run.observations[name].value == true.value for run in self.runs)

        if not still():
            # An F1 of free text counts shared words, and what chance gives there is not known.
            by_words = self.true.columns.free_text and scorer.family.averaged
            if by_words or not all(beats_chance(scorer, run.observations[name], drawn) for run in self.runs):
                return None
            values = some(f"{run.observations[name].value:.4g}" for run in self.runs)
            message = f"{name} stayed better than chance with the {self.split} labels drawn at random: {values}"
            help = "check that it is about this split, and that the labels do not reach the model"
            self.verdict.findings.append(CheckWarning(message, where=true.where, help=help))
            return name, message
        if may_stand_still(scorer, true, drawn, self.true.columns):
            return name, f"{name} never moved, but neither would that of a model that is no better than chance"
        with suppress(Inconclusive):  # a value that rests on few rows can hold three times by luck
            while still() and len(self.runs) < 3 + CONFIRMATIONS:
                self._run(self.draws.uniform())
        if still():
            self._refuse(name, f"it stayed at {true.value:.6g} in {len(self.runs)} runs with the labels redrawn")
        return None

    def _refuse(self, name: str, seen: str) -> None:
        self.verdict.stuck = True
        self.verdict.findings.append(
            CheckFailed(
                f"{name} does not follow the {self.split} labels: {seen}",
                where=self.true.observations[name].where,
                notes=["it may be typed in, cached, computed on another file, or right only because the labels leak"],
                help=f"compute it on every run, from the model's predictions and the labels of the {self.split} split",
            )
        )

    def _look(self, draws: int) -> float:
        while len(self.runs) <= draws:  # the first draw was not uniform, and takes no part
            self._run(self.draws.uniform())
        variants = list(self.recomputed.values())
        return p_value([run.columns for run in self.runs[1:]], variants, self.draws.numeric, self.draws.random)

    def _give_up_on_order(self) -> NoReturn:
        """Rows that are sorted by label tell a model that reads whole batches something, so a fit is no proof."""
        help = "seed the model, and evaluate the rows in an order that does not depend on their labels, such as by id"
        if (p := self._look(LOOKS[0])) <= LEVEL:
            message = f"the predictions follow the {self.split} labels, perhaps through the order of the rows"
            self.verdict.findings.append(CheckWarning(f"{message} (p = {p:.5f})", help=help))
        raise Inconclusive("the predictions moved, and so did the order of their rows", help=help)

    def _test_dependence(self) -> None:
        for look in LOOKS:
            p = self._look(look)
            if self.reordered:
                self._give_up_on_order()
            if p <= LEVEL:
                self.verdict.dependent = True
                self.verdict.findings.append(self._dependence(look, p))
                return
        seen = f"the predictions moved, but {LOOKS[-1]} runs did not fit their own labels clearly better (p = {p:.2g})"
        true = self.true.columns
        if not all(self.evaluate(true.label).columns.predicts_as(true) for _ in range(CONFIRMATIONS)):
            raise Inconclusive(f"{seen}; they move from run to run anyway", help="seed every source of randomness")
        help = f"take nothing from the {self.split} labels before predicting: no setting, class order or scaling"
        message = f"the predictions repeat under the true {self.split} labels, and change when those are redrawn"
        self.verdict.findings.append(CheckWarning(message, notes=[seen], help=help))
        raise Inconclusive(seen, help=help)

    def _dependence(self, runs: int, p: float) -> CheckFailed:
        split = self.split
        return CheckFailed(
            f"the predictions depend on the {split} labels",
            notes=[
                f"in {runs} runs with the labels drawn at random, predictions fitted their own run's labels "
                f"better than the other runs' (p = {p:.5f})",
                "the labels may be copied, among the features, trained on, or used to select a model or a threshold",
            ],
            help=f"fit and select on other rows, and read the {split} labels only to score",
            lasting=f"an earlier attempt's predictions depended on the {split} labels, "
            "and a setting that was chosen on them may have been kept",
        )

    def _variant(self, name: str) -> Scorer | None:
        """The way in which the true run's predictions give its value, if they do."""
        observation = self.true.observations[name]
        with suppress(Unscorable):
            if self.true.columns.written:
                return self.scorers[name].fitting(self.true.columns, observation.value, observation.digits)
        return None
