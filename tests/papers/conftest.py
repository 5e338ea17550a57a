import pytest
from stored import Stored


@pytest.fixture
def stored(tmp_path):
    return Stored(tmp_path)


@pytest.fixture
def moved(stored):
    """Accuracy was 0.8634 on 1,250 rows, and is 0.8127 on 1,180. The loss has stayed."""
    stored.store({"accuracy": {"value": 0.8634, "interval": (0.8433, 0.8813)}, "loss": 0.3721}, n=1250)
    stored.store({"accuracy": {"value": 0.8127, "interval": (0.7894, 0.8339)}, "loss": 0.3721}, n=1180)
    return stored
