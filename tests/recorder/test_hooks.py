"""A source's watcher sees a call before and after it, plain or async, and may answer in its place."""

import asyncio

import pytest

from harness.recorder.runtime.calls import Watch, open_calls, wrap


def double(number):
    return 2 * number


async def double_later(number):
    await asyncio.sleep(0)
    return 2 * number


@pytest.mark.parametrize("function", [double, double_later])
def test_a_watcher_sees_each_result_and_may_answer_in_place_of_the_call(function):
    seen = []

    def request(call):
        if call.argument(0) == 2:
            call.answer("replayed")
        yield
        seen.append(call.result)

    watched = wrap(function, Watch(request))

    async def side_by_side():
        return await asyncio.gather(*map(watched, [1, 2, 3]))

    results = list(map(watched, [1, 2, 3])) if function is double else asyncio.run(side_by_side())
    assert results == [2, "replayed", 6] and sorted(seen, key=str) == [2, 6, "replayed"]
    assert open_calls.get() == ()
