"""The probe of a recorded script: one run shows whether redrawn labels change what its model is given."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from harness.checks.label_probe.draws import Codes, Draw, Draws
from harness.checks.label_probe.runs import PartRun, ProbedPart
from harness.checks.label_probe.values import Values
from harness.checks.label_probe.verdict import PartVerdict
from harness.errors import Inconclusive
from harness.text import count

REPEATS = 2  # more of each kind of run: a script that falls into one of a few states by chance can imitate a leak
MOST_RUNS = 9 + 2 * REPEATS  # beyond the first: five for a forecast, one with one label, a control, and the line's two


@dataclass
class InputTest:
    part: ProbedPart
    values: Values
    verdict: PartVerdict

    def settles(self, first: Draw) -> bool:
        """Return whether the inputs decide. If not, the predictions must. `first` is the probe's first draw."""
        true = self.part.true.inputs
        if true is None:
            return False
        change = self.part.change(first)
        if change == "none":
            return self._values_follow([first])
        if change != "values" or (self.part.holds(first) and not true.all_read):
            return False
        timed = self.part.in_time()
        if timed:
            return self._forecast(first, timed)
        # Lags never reach a training row or their own, whatever orders the rows.
        return self._reaches_its_own_row_or_a_fit(first) and self._refuse(first, self.part.held(first))

    def _reaches_its_own_row_or_a_fit(self, first: Draw) -> bool:
        """Is a redrawn label in a training row's inputs, or in those of its own row? The second takes one more run."""
        true, run, held = self.part.true, self.part.seen[first], self.part.held(first)
        assert true.inputs and run.inputs
        if (true.inputs.fitted != run.inputs.fitted)[held].any():
            return True
        moved = held[((true.inputs.scored != run.inputs.scored) & (true.columns.labels != run.columns.labels))[held]]
        if not len(moved):
            return False
        alone = self.part.draws.one_of(first, int(self.part.rows[moved[0]]))
        return self.part.change(alone, None, "with one label redrawn") == "values"

    def _values_follow(self, draws: list[Draw]) -> bool:
        if not all(self.part.holding(draws)):
            return False
        for run in self.part.runs(draws):
            if not self.verdict.failed:
                self.values.compare_with_recomputed(run)
        return self.verdict.failed or set(self.verdict.followed) == set(self.values.scorers)

    def _forecast(self, first: Draw, timed: Draws) -> bool:
        """Earlier labels may be inputs. So only the rows up to a redrawn label, and within the horizon, must hold."""
        design, held = timed.design, self.part.held(first)
        assert design.steps is not None
        steps = design.steps[self.part.rows][held]
        earliest = held[(steps >= 0) & (steps < steps[steps >= 0].min(initial=len(design.steps)) + design.horizon)]
        if self.part.change(first, earliest) != "none":
            return self._refuse(first, earliest, design.horizon)
        # The first draw mirrors the forecasts, so what was chosen by the labels may be chosen again. Noise is not.
        noise = [timed.uniform(0), timed.uniform(1)] if design.folds is None else []
        cuts = [timed.from_cut(cut) for cut in design.cuts()]
        list(self.part.runs([*noise, *cuts], "since earlier labels may be inputs"))
        for draw, rows in [*((each, earliest) for each in noise), *((cut, self.part.held(cut)) for cut in cuts)]:
            if self.part.change(draw, rows) != "none":
                return self._refuse(draw, rows, design.horizon)
        if timed is not self.part.draws:
            if design.folds is None and self._reaches_its_own_row_or_a_fit(first):
                return self._refuse(first, held)
            raise Inconclusive(
                "the model's inputs are made from the labels of earlier rows, as a forecast's may be",
                help="if it is no forecast, make no feature from the labels",
                declare="if it is one, declare the column that orders the rows as `data.time`",
            )
        if not (
            cuts and all(self.part.holds(each, earliest) for each in [first, *noise]) and self._values_follow(cuts)
        ):
            return False
        self.verdict.notes.append(f"the model reads labels that are at least {count(design.horizon, 'step')} older")
        return True

    def _refuse(self, draw: Draw, rows: Codes, horizon: int = 0) -> bool:
        """These rows' inputs moved. The labels did that if it happens again, and never under the true ones."""
        draws = self.part.draws
        (control,) = draws.repeats(draws.unchanged, 1)
        if self.part.change(draw, rows) != "values" or self.part.change(control, None, "as a control") != "none":
            return False
        watched = self.part.rows[rows] if horizon else np.zeros(0, np.intp)
        pair = [draws.followed(each, watched) for each in (draws.unchanged, draw)]
        again = [*draws.repeats(draws.unchanged, REPEATS + 1)[1:], *draws.repeats(draw, REPEATS)]
        with suppress(Inconclusive):  # if time runs out, the runs so far decide
            list(self.part.runs(pair, "to find the line"))
            list(self.part.runs(again, "to rule out chance"))
        seen = self.part.seen
        expected = {
            each: self.part.true if each.labels is draws.unchanged.labels else seen[draw] for each in [*pair, *again]
        }
        if any(_state(seen[each]) != _state(run) for each, run in expected.items() if each in seen):
            return False
        self.verdict.refuse_inputs(horizon, [seen[each] for each in pair] if pair[1] in seen else [])
        return True


def _state(run: PartRun) -> bytes:
    return run.inputs.scored.tobytes() + run.inputs.fitted.tobytes() if run.inputs else b""
