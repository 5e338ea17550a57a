"""How often a chain of fallible steps ends well: the closed form, and a simulation that does not use it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

BATCH = 100_000  # runs simulated at once


class Endings(NamedTuple):
    """Shares or counts of runs."""

    right: float
    loud: float  # a step was still seen to fail at its last retry, so the run stopped and said so
    silent: float  # a failure was not noticed, and the run went on to its end


@dataclass(frozen=True)
class Chain:
    p: float  # that one try at a step succeeds
    steps: int
    catch: float = 0  # that a failure is noticed
    retries: int = 0  # for each step
    dependence: float = 0  # that a failure is a wrong assumption, under which every later try fails too

    @property
    def independent(self) -> float:
        """With no checks at all."""
        return float(self.p**self.steps)

    def predict(self) -> Endings:
        slip, assume = (1 - self.p) * (1 - self.dependence), (1 - self.p) * self.dependence
        right = unnoticed = doomed = 0.0  # the ways to leave a step without stopping, having entered it undoomed
        for retry in range(self.retries + 1):
            reached = (slip * self.catch) ** retry
            right += reached * self.p
            unnoticed += reached * slip * (1 - self.catch)
            doomed += reached * assume * (1 - self.catch ** (self.retries - retry + 1))
        step = np.array([[right + unnoticed, doomed], [0, 1 - self.catch ** (self.retries + 1)]])
        finished = min(1.0, float(np.linalg.matrix_power(step, self.steps)[0].sum()))
        all_right = min(finished, right**self.steps)
        return Endings(all_right, 1 - finished, finished - all_right)

    def simulate(self, trials: int, seed: int) -> Endings:
        """Play every try of every step, and count the endings."""
        random = np.random.default_rng(seed)
        batches = [self._play(min(BATCH, trials - done), random) for done in range(0, trials, BATCH)]
        return Endings(*map(sum, zip(*batches, strict=True)))

    def _play(self, runs: int, random: np.random.Generator) -> Endings:
        stopped, spoiled, doomed = np.zeros((3, runs), dtype=bool)
        for _ in range(self.steps):
            trying = np.flatnonzero(~stopped)
            for _ in range(self.retries + 1):
                if not len(trying):
                    break
                failed = trying[doomed[trying] | (random.random(len(trying)) >= self.p)]
                doomed[failed] |= random.random(len(failed)) < self.dependence
                noticed = random.random(len(failed)) < self.catch
                spoiled[failed[~noticed]] = True
                trying = failed[noticed]
            stopped[trying] = True
        loud, silent = int(stopped.sum()), int((spoiled & ~stopped).sum())
        return Endings(runs - loud - silent, loud, silent)
