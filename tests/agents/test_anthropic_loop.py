"""The loop, with the real `anthropic` client, against a server that refuses what the real API refuses."""

import asyncio
import os
import threading
import time

import pytest
from model_server import HANG, Failure, ModelServer, Reply, call, say, submit, think
from pydantic import create_model

from harness.agents.backends import anthropic
from harness.agents.backends.bridge import RETRIES
from harness.agents.session import Session, Tool
from harness.declaration.agent import Agent
from harness.declaration.experiment import Limits
from harness.errors import ServiceError


@pytest.fixture
def session(model, tmp_path, monkeypatch):
    """A session with one tool, a `submit` that passes. `session.submitted` has its commands."""
    for name in [name for name in os.environ if name.startswith("ANTHROPIC_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))

    def passes(command, summary):
        session.submitted.append(command)
        session.end("passed")
        return "Passed."

    tool = Tool("submit", "Submit.", create_model("submit", command=str, summary=str), passes)
    agent, deadline = Agent(model="scripted", base_url=model.url), time.monotonic() + 120
    session = Session(agent, Limits(steps=6), "System.", "Task.", {"submit": tool}, tmp_path, tmp_path, deadline)
    session.submitted = []
    return session


@pytest.mark.parametrize(
    "turn",
    [
        Reply([submit("partial")], "max_tokens"),
        Reply([submit("partial")], "schema_enforcement_failed"),
        Reply([think("Let me", signature="")], "max_tokens"),
        Reply([say("One moment.")], "pause_turn"),
        Reply([say("Done.")], "stop_sequence"),
        Reply([]),
        [say("\n"), call("fly"), say("And"), call("swim")],
    ],
)
def test_an_odd_reply_runs_no_partial_call_and_leaves_a_history_that_the_api_takes(session, model, turn):
    model.play(turn, submit("whole"))
    anthropic.drive(session)
    assert (session.submitted, model.refused, len(model.requests)) == (["whole"], [], 2)


def test_a_paused_turn_is_sent_again_as_it_is_but_not_for_ever(session, model):
    model.play(Reply([say("One moment.")], "pause_turn"))
    anthropic.drive(session)
    assert model.requests[1]["messages"][-1] == {"role": "assistant", "content": [say("One moment.")]}
    assert (session.ending[0], len(model.requests)) == ("limit", 6)


@pytest.mark.parametrize("stop, status", [("refusal", "failed"), ("model_context_window_exceeded", "limit")])
def test_some_stop_reasons_end_the_run(session, model, stop, status):
    model.play(Reply([submit()], stop))
    anthropic.drive(session)
    assert (session.ending[0], session.submitted, len(model.requests)) == (status, [], 1)


def test_the_history_is_only_appended_to_and_is_cached(session, model):
    model.play([think("Hm."), call("fly")], say("Done."), submit())
    anthropic.drive(session)
    _, second, third = model.requests
    assert third["messages"][:3] == second["messages"]
    assert second["messages"][1]["content"][0] == think("Hm.")
    assert third["cache_control"] == {"type": "ephemeral"}


@pytest.mark.parametrize("broken", ["ends", "error", "drops"])
def test_a_broken_stream_is_retried_and_its_call_is_not_run(session, model, broken):
    model.play(Reply([submit("partial")], broken=broken), submit("whole"))
    anthropic.drive(session)
    assert (session.submitted, session.steps) == (["whole"], 1)


@pytest.mark.parametrize("status, requests", [(429, RETRIES + 1), (529, RETRIES + 1), (400, 1), (401, 1), (404, 1)])
def test_only_a_failure_that_may_pass_is_retried(session, model, status, requests):
    model.play(status)
    with pytest.raises(ServiceError, match=str(status)):
        anthropic.drive(session)
    assert len(model.requests) == requests


def test_an_outage_that_outlasts_the_run_is_not_the_agents_failure(session, model):
    model.play(Failure(429, retry_after=3600))
    with pytest.raises(ServiceError, match="429"):
        anthropic.drive(session)


def test_an_interrupt_from_another_thread_ends_the_wait_for_the_model(session, model):
    model.play(lambda: session.interrupted.set() or HANG)
    with pytest.raises(KeyboardInterrupt):
        anthropic.drive(session)


def test_it_works_inside_a_running_event_loop_and_tools_run_on_the_callers_thread(session, model):
    async def notebook_cell():
        anthropic.drive(session)

    threads = []
    session.on_step = lambda step: threads.append(threading.current_thread())
    model.play(submit())
    asyncio.run(notebook_cell())
    assert threads == [threading.current_thread()]


def test_a_local_model_needs_no_key_and_gets_only_one_that_was_set(session, model, monkeypatch):
    assert anthropic.credentials(Agent()) == "ANTHROPIC_API_KEY"
    assert anthropic.credentials(session.agent) is None
    model.play(submit())
    anthropic.drive(session)
    assert not model.headers[0].keys() & {"authorization", "x-api-key"}
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key")
    session.ending = None
    anthropic.drive(session)
    assert "dummy-key" in str(model.headers[1])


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
