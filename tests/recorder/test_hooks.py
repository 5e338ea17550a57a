"""A source's watcher sees a call before and after it, and the script sees nothing of the watcher."""

import traceback

import pytest

from harness.recorder.runtime.calls import Watch, open_calls, wrap


def invert(number):
    return 1 / number


def test_a_watcher_sees_a_call_of_the_script_and_another_sees_those_within_it():
    seen = []

    def own(call):
        seen.append(("before", call.argument(0)))
        yield
        seen.append(("after", call.result))

    def nested(call):
        yield
        seen.append(("within", len(call.within), call.result))

    inner = wrap(invert, Watch(own, nested))
    assert wrap(lambda number: 3 * inner(number), Watch(own))(2) == 1.5
    assert seen == [("before", 2), ("within", 1, 0.5), ("after", 1.5)] and open_calls.get() == ()


def test_an_error_of_the_call_shows_no_frame_of_the_recorder():
    with pytest.raises(ZeroDivisionError) as raised:
        wrap(invert, Watch(lambda call: iter([None])))(0)
    assert [frame.name for frame in traceback.extract_tb(raised.tb)][1:] == ["invert"] and open_calls.get() == ()
