"""The harness's own loop, with the real clients, against a server that refuses what the real APIs refuse."""

import asyncio
import json
import threading

import pytest
from agent_session import OWN_LOOP
from model_server import HANG, Failure, ModelServer, Reply, call, garbled, history, say, submit, think

from harness.agents.backends import anthropic
from harness.errors import HarnessError, ServiceError

on_each_api = pytest.mark.parametrize("route", OWN_LOOP)


@on_each_api
@pytest.mark.parametrize(
    "turn",
    [
        Reply([submit("partial")], "max_tokens"),
        Reply([garbled("submit", '{"summary": "", "command": "part')], "max_tokens"),
        Reply([think("Let me", signature="")], "max_tokens"),
        Reply([say("So."), think("Let me")], "max_tokens"),
        Reply([think("That is all.")]),
        Reply([say("Done.")], "stop_sequence"),
        Reply([]),
        garbled("submit", "[1]"),
        garbled("submit", ""),
        [say("\n"), call("fly"), say("And"), call("swim")],
    ],
)
def test_an_odd_reply_runs_no_partial_call_and_leaves_a_history_that_the_api_takes(driver, model, route, turn):
    model.play(turn, submit("whole"))
    driver.drive(route)
    assert (driver.submitted, model.refused, len(model.requests)) == (["whole"], [], 2)


@on_each_api
@pytest.mark.parametrize("text", ['{"command": "grep \\d data"}', '{"summary": "", "command": "rm -r out"'])
def test_a_call_that_is_not_json_is_a_step_and_the_model_is_told(driver, model, route, text):
    model.play(garbled("submit", text), submit("whole"))
    assert (driver.drive(route).steps, driver.submitted) == (2, ["whole"])
    assert model.result(0)[1].startswith("submit failed: its arguments are not valid JSON")


def test_a_call_that_broke_its_schema_is_not_run(driver, model):
    model.play(Reply([submit("partial")], "schema_enforcement_failed"), submit("whole"))
    driver.drive()
    assert driver.submitted == ["whole"]


def test_a_paused_turn_is_sent_again_as_it_is_but_not_for_ever(driver, model):
    model.play(Reply([say("One moment.")], "pause_turn"))
    assert (driver.drive().ending[0], len(model.requests)) == ("limit", 6)
    assert model.requests[1]["messages"][-1] == {"role": "assistant", "content": [say("One moment.")]}


@pytest.mark.parametrize("route", [*OWN_LOOP, "claude-sdk"])
def test_a_refusal_ends_the_run_and_keeps_its_category(driver, model, route):
    model.play(Reply([say("No.")], "refusal", details={"type": "refusal", "category": "frontier_llm"}))
    category = "content_filter" if route in ("completions", "responses") else "frontier_llm"
    assert driver.drive(route).ending == ("failed", f"the model refused to go on ({category})")


@on_each_api
def test_a_call_in_a_refusal_is_not_run(driver, model, route):
    model.play(Reply([submit()], "refusal"))
    assert (driver.drive(route).ending[0], driver.submitted, len(model.requests)) == ("failed", [], 1)


@pytest.mark.parametrize("route, kept", [("anthropic", "signed"), ("completions", "c2ln"), ("responses", "sealed")])
def test_the_history_is_only_appended_to_and_keeps_signed_thinking(driver, model, route, kept):
    from_gemini = {"extra": {"extra_content": {"google": {"thought_signature": "c2ln"}}}}
    model.play([think("Hm."), call("fly") | (from_gemini if route == "completions" else {})], say("Done."), submit())
    driver.drive(route)
    _, second, third = map(history, model.requests)
    assert third[: len(second)] == second and kept in json.dumps(second)


def test_the_messages_api_is_asked_to_cache(driver, model):
    model.play(submit())
    driver.drive()
    assert model.requests[0]["cache_control"] == {"type": "ephemeral"}


@pytest.mark.parametrize(
    "keys, path",
    [({}, "/v1/chat/completions"), ({"provider": "openai"}, "/v1/responses"), ({"api": "responses"}, "/v1/responses")],
)
def test_openai_gets_the_responses_api_and_others_chat_completions(driver, model, keys, path):
    model.play(submit())
    driver.drive("completions", **{"api": None} | keys)
    assert model.paths == [path]


@pytest.mark.parametrize(
    "provider, refusal",
    [("openai", Failure(404)), (None, Failure(400, message="Function tools with reasoning need /v1/responses"))],
)
def test_the_other_api_is_tried_unless_one_is_declared(driver, model, provider, refusal):
    model.play(refusal, submit())
    assert driver.drive("completions", api=None, provider=provider).ending[0] == "passed"
    assert sorted(model.paths) == ["/v1/chat/completions", "/v1/responses"]
    model.play(refusal, submit())
    with pytest.raises(ServiceError):
        driver.drive("responses" if provider else "completions", provider=provider)


@pytest.mark.parametrize("name", ["db.query", "größe", "x" * 65])
def test_a_tool_name_that_the_api_would_refuse_is_refused_first(driver, model, name):
    with pytest.raises(HarnessError, match=f"refuse a tool that is named `{name}`"):
        driver.drive(tool=name)
    assert model.requests == []


def test_an_interrupt_from_another_thread_ends_the_wait_for_the_model(driver, model):
    model.play(lambda: driver.session.interrupted.set() or HANG)
    with pytest.raises(KeyboardInterrupt):
        driver.drive()


def test_it_works_inside_a_running_event_loop_and_tools_run_on_the_callers_thread(driver, model):
    async def notebook_cell():
        anthropic.drive(session)

    session, threads = driver.open(), []
    session.on_step = lambda step: threads.append(threading.current_thread())
    model.play(submit())
    asyncio.run(notebook_cell())
    assert threads == [threading.current_thread()]


@pytest.mark.parametrize(
    "last, problem",
    [
        ([say("No result.")], "tool_result"),
        ([say("Text."), {"type": "tool_result", "tool_use_id": "a", "content": "Result."}], "first"),
        ([], "empty"),
    ],
)
def test_the_scripted_server_refuses_a_bad_history(last, problem):
    asked = [{"role": "user", "content": "Task."}, {"role": "assistant", "content": [{**submit(), "id": "a"}]}]
    with ModelServer() as model:
        refusal = model.answer("/v1/messages", {}, {"messages": [*asked, {"role": "user", "content": last}]})
    assert refusal.status == 400 and problem in refusal.message
