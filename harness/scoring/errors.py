"""Why a metric cannot be computed."""

NO_SCORES = "the predictions have no `score` column"
NO_PREDICTIONS = "the predictions have no `prediction` column"


class Unscorable(Exception):
    """The metric cannot be computed on these rows. The message says what is lacking.

    A blind run shows the message to the agent, so labels are quoted only in `detail`.
    """

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = f"{message}: {detail}" if detail else message


class BadPredictions(Unscorable):
    """The predictions are at fault, so the command cannot have computed the metric from them either."""
