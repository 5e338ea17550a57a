"""Which labels to try next, and what the runs show. It sees an evaluation only as a function from labels to a run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

import numpy as np

from harness.checks.label_probe import inputs
from harness.checks.label_probe.dependence import lead_over_shuffles, p_value
from harness.checks.label_probe.draws import Design, Draw
from harness.checks.label_probe.part import SEED_IT, PartVerdict, ProbedPart
from harness.checks.label_probe.values import FAR, HALF_RUNS, NOISE_RUNS, STILL_RUNS, Values
from harness.errors import Inconclusive
from harness.records.key import Key
from harness.scoring import Scorer
from harness.text import count, some

OPENING = 3  # runs, which are all that honest deterministic predictions need
LOOKS = (10, 20)  # after so many independent draws, predictions that moved are tested
LEVEL = 0.0005  # at each look, shared among the results: honest noise is accused at most once in a thousand
REPEATS = 3  # runs under the true labels, before a movement is put down to the labels in a warning
REPEATS_TO_FAIL = 5  # and as many of the draw that moved a forecast: noise imitates that at most once in 4^5
BRIEF = 6  # runs, where no result could earn `probed`
UNUSED_DRAWS = 30  # beside those that were run, in a brief probe


def first_runs(design: Design, predictions: bool, recorded: bool) -> int:
    """Count the runs that an honest deterministic evaluation takes. A value without predictions needs a control."""
    if design.every_row and design.folds is None:
        return OPENING
    return 1 if recorded else OPENING + (not predictions)


def most_runs(design: Design, predictions: bool, brief: bool, recorded: bool = False) -> int:
    """Count the runs that a probe may take, if the first leave something open."""
    if recorded:
        return most_runs(design, predictions, brief) + inputs.MOST_RUNS
    if design.every_row and design.folds is None:
        return OPENING
    if brief:
        return BRIEF
    if not predictions:
        return 1 + STILL_RUNS + HALF_RUNS + NOISE_RUNS
    before = 1 if design.folds is None else 2 * OPENING
    return before + LOOKS[-1] + (len(design.cuts()) + 2 * REPEATS_TO_FAIL if design.cuts() else REPEATS)


@dataclass
class Probe:
    part: ProbedPart
    scorers: Mapping[Key, Scorer | None]  # of the results that depend on labels; None where only the name says so
    split: str = "test"
    brief: bool = False  # make do with BRIEF runs
    level: float = LEVEL

    def decide(self) -> PartVerdict:
        self.draws, self.design, self.verdict = self.part.draws, self.part.draws.design, PartVerdict(self.split)
        self.values = Values(self.part, self.scorers, self.verdict)
        self.inputs = inputs.InputTest(self.part, self.values, self.verdict)
        self.random = np.random.default_rng(self.draws.seed)
        try:
            if self.design.folds is not None:
                self._named_folds()
            elif self.design.every_row:
                self._unknown_folds()
            else:
                self._held_out()
        except Inconclusive as doubt:
            self.verdict.doubts.append(doubt)
            self.verdict.followed.clear()
        if self.verdict.failed:
            self.verdict.followed.clear()
        return self.verdict

    def _held_out(self) -> None:
        """Every label is redrawn. No prediction may move, unless it is a forecast from earlier labels."""
        verdict, opening = self.verdict, [self.draws.contrary(), self.draws.uniform(0), self.draws.uniform(1)]
        if self.inputs.settles(opening[0]):
            return
        held = self._run_and_recompute(opening)
        if verdict.failed:
            return
        if not self._reordered():
            self.values.refuse_if_still(opening)
        if not held:  # even if a value has failed: this may be the cause, and it outlasts a repair
            self._test_dependence(self.draws.uniform)
        if not held and not verdict.failed:
            self._test_cuts()
        if not verdict.failed:
            self.values.credit_movement(opening)

    def _named_folds(self) -> None:
        """One fold's labels are shuffled. Other folds train on them, but its own predictions may not move."""
        folds = self.draws.mixed_folds()
        opening = [self.draws.within_fold(folds[at % len(folds)], at // len(folds)) for at in range(OPENING) if folds]
        is_held = any(len(self.part.held(draw)) for draw in opening)
        if is_held and self.part.true.inputs and self._folds_stay(opening[:1]) and self.inputs.settles(opening[0]):
            return
        if not is_held or not self._folds_stay(opening):
            self._unknown_folds()
            return
        held = self._run_and_recompute(opening)
        if not self.verdict.failed and (self.values.others or not held):
            self._test_random_labels()
        if held or self.verdict.failed:
            return
        moved = next(at for at, draw in enumerate(opening) if not self.part.holds(draw))
        if self.brief:
            raise Inconclusive("a fold's predictions moved when its labels were shuffled", help=SEED_IT)
        # The shuffle that moved them was picked for that, so the test starts from fresh ones.
        self._test_dependence(lambda number: self.draws.within_fold(folds[moved % len(folds)], OPENING + number))
        if not self.verdict.failed:
            self._explain_movement()

    def _unknown_folds(self) -> None:
        """Any prediction may rest on any other row's label. All that can be asked is that it fails on random ones."""
        if self.draws.redrawn[self.part.rows].sum() <= FAR**2:
            raise Inconclusive("with so few rows, not even a perfect score on random labels is far from chance")
        self._test_random_labels()
        self.verdict.notes.append(
            "the command did not beat chance on random labels; every row is evaluated, so `probed` needs either the "
            "file declared as `data: {splits: {test: FILE}}`, if nothing is fitted on it, or a `fold` column in the "
            "predictions that stays the same when labels are shuffled"
        )

    def _run_and_recompute(self, draws: Sequence[Draw]) -> bool:
        """Hold each run's values to its predictions, and return whether the predictions held in every run."""
        held = True
        for draw, run in zip(draws, self.part.runs(draws), strict=True):
            holds = self.part.holds(draw)
            held &= holds
            if holds or (run.order is not None and not self._reordered()):  # with no ids, another order is not seen
                self.values.compare_with_recomputed(run)
            if self.verdict.failed:
                break
        return held

    def _folds_stay(self, draws: Sequence[Draw]) -> bool:
        assert self.design.folds is not None
        folds = self.design.folds[self.part.rows]
        return all(np.array_equal(run.columns.units.get("fold", ()), folds) for run in self.part.runs(draws))

    def _reordered(self) -> bool:
        """Did predictions move in a run that wrote its rows in another order? Folds may come in any order."""
        return self.design.folds is None and any(
            not (run.in_order_of(self.part.true) or self.part.holds(draw)) for draw, run in self.part.seen.items()
        )

    def _test_random_labels(self) -> None:
        """Refuse a fit to uniform draws. The contrary draw follows the features, so an honest model could learn it."""
        runs = list(self.part.runs([self.draws.uniform(number) for number in range(OPENING)]))
        self.values.refuse_if_above_chance(runs)
        if self.verdict.failed:
            return
        rows, scorers = np.flatnonzero(self.draws.redrawn[self.part.rows]), list(self.values.recomputed.values())
        lead = partial(lead_over_shuffles, scorers=scorers, numeric=self.draws.numeric, random=self.random)
        if all(lead(run.columns.take(rows)) > FAR for run in runs):
            seen = f"the predictions fitted them over three standard errors better than chance in {OPENING} runs"
            self.verdict.refuse_cross_validation(seen)

    def _test_dependence(self, series: Callable[[int], Draw]) -> None:
        """Refuse predictions that fit their own run's labels. `series` gives independent draws of one kind."""
        # A brief probe must keep two runs for the true labels, and in a forecast one for a cut.
        looks = (OPENING - bool(self.design.cuts()),) if self.brief else LOOKS
        unused = [series(-number).labels[self.part.rows] for number in range(1, UNUSED_DRAWS + 1) if self.brief]
        rows, scorers = self.part.held(series(0)), list(self.values.recomputed.values())
        for look in looks:
            runs = self.part.runs([series(number) for number in range(look)], "since the predictions moved")
            columns = [run.columns.take(rows) for run in runs]
            p = p_value(columns, scorers, self.draws.numeric, self.random, self.level, unused)
            if self._reordered():
                raise self._doubt_about_order(p)
            if p <= self.level:
                self.verdict.refuse_dependence(look, p)
                return

    def _doubt_about_order(self, p: float) -> Inconclusive:
        """Rows that are sorted by label tell a model that reads whole batches something, so a fit is no proof."""
        help = "seed the model, and evaluate the rows in an order that does not depend on their labels, such as by id"
        if p <= self.level:
            message = f"the predictions follow the {self.split} labels, perhaps through the order of the rows"
            self.verdict.warn(f"{message} (p = {p:.1g})", help=help)
        return Inconclusive("the predictions moved, and so did the order of their rows", help=help)

    def _test_cuts(self) -> None:
        """A forecast may read earlier labels. So only later ones are redrawn, and the earlier forecasts must hold."""
        cuts, horizon = self.design.cuts()[: 1 if self.brief else None], self.design.horizon
        draws = [self.draws.from_cut(cut) for cut in cuts]
        if not any(len(self.part.held(draw)) for draw in draws):
            self._explain_movement()
        for cut, draw, holds in zip(cuts, draws, self.part.holding(draws), strict=True):
            if holds:
                self.values.compare_with_recomputed(self.part.seen[draw])
                continue
            if self.brief:
                self._explain_movement()
            if not self._only_labels_move_them(draw):
                raise Inconclusive("the forecasts move from run to run anyway", help=SEED_IT)
            self.verdict.refuse_look_ahead(cut, horizon, REPEATS_TO_FAIL)
            return
        self.verdict.notes.append(
            f"the forecasts read earlier labels, and held for a horizon of {count(horizon, 'step')} "
            f"when the labels were redrawn after step {some(sorted(cuts))}"
        )

    def _only_labels_move_them(self, draw: Draw) -> bool:
        unchanged = self.draws.repeats(self.draws.unchanged, REPEATS_TO_FAIL)
        return all(self.part.holding(unchanged)) and not any(
            self.part.holding(self.draws.repeats(draw, REPEATS_TO_FAIL))
        )

    def _explain_movement(self) -> NoReturn:
        """The predictions moved, and no test refused them. They are noisy, or they owe the labels something small."""
        seen = "the predictions moved, but did not fit their own run's labels clearly better than other labels"
        if not all(self.part.holding(self.draws.repeats(self.draws.unchanged, REPEATS - self.brief))):
            raise Inconclusive(f"{seen}; they move from run to run anyway", help=SEED_IT)
        help = f"take nothing from the {self.split} labels before predicting: no setting, class order or scaling"
        message = f"the predictions repeat under the true {self.split} labels, and change when those are redrawn"
        self.verdict.warn(message, note=seen, help=help)
        raise Inconclusive(seen, help=help)
