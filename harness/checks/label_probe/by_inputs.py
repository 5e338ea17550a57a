"""The probe of a recorded script: one run shows whether redrawn labels change what its model is given."""

from dataclasses import dataclass

import numpy as np

from harness.checks.label_probe.draws import Codes, Draw, Draws
from harness.checks.label_probe.runs import ProbedPart
from harness.checks.label_probe.values import Values
from harness.checks.label_probe.verdict import PartVerdict
from harness.errors import Inconclusive
from harness.text import count

MOST_RUNS = 6  # beyond the first: three cuts, a control, and two that follow each line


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
        return self._forecast(first, timed) if timed else self._refuse(first, self.part.held(first))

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
        cuts = [timed.from_cut(cut) for cut in design.cuts()]
        list(self.part.runs(cuts, "since earlier labels may be inputs"))
        for cut in cuts:
            if self.part.change(cut) != "none":
                return self._refuse(cut, self.part.held(cut), design.horizon)
        if timed is not self.part.draws:
            raise Inconclusive(
                "the model's inputs are made from the labels of earlier rows, as a forecast's may be",
                help="if it is no forecast, make no feature from the labels",
                declare="if it is one, declare the column that orders the rows as `data.time`",
            )
        if not (cuts and self.part.holds(first, earliest) and self._values_follow(cuts)):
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
        try:
            runs = list(self.part.runs(pair, "to find the line"))
        except Inconclusive:  # following each line is slow, and the verdict does not need it
            runs = []
        if runs and [self.part.change(each, rows) for each in pair] != ["none", "values"]:
            return False
        self.verdict.refuse_inputs(horizon, runs)
        return True
