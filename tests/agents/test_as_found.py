"""A repaired result keeps the value that the project gave as it was found."""

import pytest
from model_server import call, submit

REPAIR = call("write_file", path="evaluate.sh", content="echo loss=0.75 n=9 | tee out.txt\n")
LOOK = call("bash", command="sh evaluate.sh")


@pytest.mark.parametrize(
    ("calls", "keys", "found"),
    [
        ([submit("sh evaluate.sh"), REPAIR], {}, {"loss": 0.25}),
        ([LOOK, REPAIR, LOOK], {"results": "out.txt"}, {"loss": 0.25}),
        ([LOOK, REPAIR, LOOK], {"record": True}, {"loss": 0.25}),
        ([REPAIR, LOOK], {}, {"loss": 0.25}),
        ([REPAIR], {"env": ["SERVICE_KEY"]}, {}),
    ],
)
def test_it_is_that_of_the_unchanged_project(empty, calls, keys, found):
    empty.write("evaluate.sh", "echo loss=0.25 | tee out.txt\n")
    empty.script(*calls, submit("sh evaluate.sh"), command="sh evaluate.sh", metrics=["loss"], **keys)
    done = empty.run()
    assert done.value("loss") == 0.75
    assert {key: metric["value"] for key, metric in done.receipt["as_found"].items()} == found
