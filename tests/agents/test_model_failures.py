"""Outages, policy blocks, and windows that are full or small."""

import json
import socket
from email.utils import formatdate

import pytest
from agent_session import EVERY_ROUTE, OWN_LOOP
from model_apis import INPUT_TOKENS, OUTPUT_TOKENS
from model_server import Failure, Reply, call, history, say, submit, think

from harness.agents.backends import failures
from harness.errors import HarnessError, ServiceError

TOO_LONG = Failure(400, message="prompt is too long: 208310 tokens > 200000 maximum")


def waited(failure, monkeypatch, ever_reached=True):
    """The seconds after which an outage is given up, on a clock that only the pauses move."""
    now = [0.0]
    monkeypatch.setattr(failures, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    outage = failures.Outage()
    while pause := outage.next_pause(failure, ever_reached):
        now[0] += pause
    return now[0]


def test_an_outage_is_waited_out_for_minutes_but_not_a_wrong_address(monkeypatch):
    assert 600 <= waited(failures.Failure("Overloaded", 529), monkeypatch) <= 630
    assert waited(failures.Failure("Slow down", 429, {"retry-after": "1"}), monkeypatch) >= 120
    assert 30 <= waited(failures.Failure("refused"), monkeypatch, ever_reached=False) <= 32


@pytest.mark.parametrize(
    "headers, seconds",
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "0", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": formatdate(0, usegmt=True)}, None),
        ({"retry-after": "soon"}, None),
        ({"retry-after": "-1"}, None),
        ({"retry-after": "nan"}, None),
    ],
)
def test_retry_after_is_read_in_each_form(headers, seconds):
    assert failures.Failure("", 429, headers).retry_after == seconds


def test_retry_after_may_be_a_date():
    assert failures.Failure("", 503, {"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}).retry_after > 3600


@pytest.mark.parametrize("route", OWN_LOOP)
def test_a_long_outage_is_announced_once_and_costs_no_step(driver, model, route):
    model.play(*[529, 500, 429, 408] * 3, submit())
    assert (driver.drive(route).steps, len(model.requests), len(driver.announced)) == (1, 13, 1)
    assert "529" in driver.announced[0]


@pytest.mark.parametrize("route", ["claude-sdk", "copilot"])
def test_an_outage_may_outlast_the_retries_of_an_sdk(driver, model, route):
    model.play(*[503] * 7, submit())
    assert (driver.drive(route).ending[0], driver.session.steps, len(model.requests)) == ("passed", 1, 8)
    assert "Task." in json.dumps(history(model.requests[-1]))


@pytest.mark.parametrize("route", OWN_LOOP)
@pytest.mark.parametrize(
    "failure",
    [Failure(400), Failure(401), Failure(404), Failure(429, message="insufficient_quota"), Failure(429, 3600)],
    ids=["400", "401", "404", "no credit", "past the run's time"],
)
def test_a_failure_that_waiting_cannot_mend_is_not_retried(driver, model, route, failure):
    model.play(failure)
    with pytest.raises(ServiceError, match=str(failure.status)):
        driver.drive(route)
    assert len(model.requests) == 1


@pytest.mark.parametrize("route", ["claude-sdk", "copilot"])
def test_an_sdk_is_not_kept_waiting_on_a_bad_request(driver, model, route):
    model.play(400)
    with pytest.raises(ServiceError, match="400"):
        driver.drive(route, seconds=3600)


@pytest.mark.parametrize("route", OWN_LOOP)
def test_an_address_where_nothing_listens_is_named(driver, route, monkeypatch):
    monkeypatch.setattr(failures, "PATIENCE_IF_NEVER_REACHED", 0)
    with socket.socket() as closed, pytest.raises(ServiceError, match=r"the connection to 127\.0\.0\.1 failed"):
        closed.bind(("127.0.0.1", 0))
        driver.drive(route, seconds=3600, base_url=f"http://127.0.0.1:{closed.getsockname()[1]}")


@pytest.mark.parametrize(
    "route, broken",
    [
        *[("anthropic", "ends"), ("anthropic", "error"), ("anthropic", "drops")],
        *[("completions", "error"), ("responses", "error"), ("claude-sdk", "error")],
    ],
)
def test_a_broken_reply_is_paid_for_and_retried_and_its_call_is_not_run(driver, model, route, broken):
    model.play(Reply([submit("partial")], broken=broken), submit("whole"))
    session = driver.drive(route)
    assert (driver.submitted, session.steps, session.run.history.tokens.input) == (["whole"], 1, 2 * INPUT_TOKENS)


@pytest.mark.parametrize("route", EVERY_ROUTE)
def test_a_full_window_starts_a_fresh_conversation(driver, model, route):
    def fills():
        return submit() if "Start afresh." in json.dumps(model.requests[-1]) else TOO_LONG

    model.play([say("An early thought."), call("fly")], fills)
    assert (driver.drive(route).ending[0], len(driver.announced)) == ("passed", 1)
    assert "An early thought." not in json.dumps(model.requests[-1])


@pytest.mark.parametrize("route", ["anthropic", "claude-sdk"])
def test_a_window_that_a_fresh_start_fills_too_is_a_limit(driver, model, route):
    model.play(call("fly"), Reply([say("So")], "model_context_window_exceeded"), TOO_LONG)
    assert driver.drive(route).ending[0] == "limit" and "Start afresh." in json.dumps(model.requests[-1])


@pytest.mark.parametrize(
    "status, message, full",
    [
        (400, "Your input exceeds the context window of this model.", True),
        (400, "{'code': 'context_length_exceeded'}", True),
        (400, "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).", True),
        (400, "Input is too long for requested model.", True),
        (500, "the request exceeds the available context size, try increasing it", True),
        (413, "", True),
        (429, "Request too large for m on tokens per min (TPM): Limit 8000, Requested 9100.", True),
        (429, "Rate limit reached for m on tokens per min (TPM): Limit 8000, Used 7000, Requested 2100.", False),
        (429, "Too many tokens at this context length. Try again in a minute.", False),
        (400, "tools.0.name: String should match pattern", False),
    ],
)
def test_a_full_window_is_known_in_each_services_words(status, message, full):
    assert failures.Failure(message, status).window_is_full == full


def limit_of(request):
    names = ("max_tokens", "max_completion_tokens", "max_output_tokens")
    return next((request[name] for name in names if name in request), None)


def window(model, room):
    """Like vLLM, it refuses a request whose `max_tokens` is more than the room that the input leaves."""
    text = "'max_tokens' or 'max_completion_tokens' is too large. This model's maximum context length is 16384 tokens"
    return lambda: Failure(400, message=text) if (limit_of(model.requests[-1]) or 0) > room else submit()


@pytest.mark.parametrize("route", [*OWN_LOOP, "claude-sdk"])
def test_max_tokens_is_an_option_and_a_small_window_works_without_it(driver, model, route):
    model.play(submit())
    driver.drive(route, max_tokens=3000)
    assert limit_of(model.requests[0]) == 3000
    model.play(window(model, 9000))
    assert (driver.drive(route).ending[0], driver.announced) == ("passed", [])


def test_copilot_refuses_a_max_tokens_that_it_would_ignore(driver):
    with pytest.raises(HarnessError, match="max_tokens"):
        driver.drive("copilot", max_tokens=3000)


def test_replies_shrink_as_the_window_fills_and_a_fresh_start_has_its_room_again(driver, model):
    model.play(call("fly"), *[window(model, 500)] * 5, submit())
    driver.drive()
    assert list(map(limit_of, model.requests)) == [16000, 16000, 8000, 4000, 2000, 1000, 16000]


def coded(status, code, message="It cannot be done.", **more):
    """An error in OpenAI's form, whose message does not repeat its code."""
    return Failure(status, body={"error": {"message": message, "code": code, **more}})


def drive(driver, route):
    """`copilot/v1` is Copilot on OpenAI's protocol."""
    return driver.drive("copilot", base_url=f"{driver.model.url}/v1") if route == "copilot/v1" else driver.drive(route)


OPENAI_ROUTES = ["completions", "responses", "copilot/v1"]


@pytest.mark.parametrize("route", OPENAI_ROUTES)
@pytest.mark.parametrize(
    "failure",
    [
        coded(400, "context_length_exceeded"),
        coded(400, 400, metadata={"raw": json.dumps({"error": {"message": TOO_LONG.message}})}),
        Failure(400, body=[{"error": {"code": 400, "message": "The input token count (9) exceeds the maximum (8)."}}]),
        coded(429, "rate_limit_exceeded", "Request too large for m on tokens per min: Limit 8000, Requested 9100."),
    ],
    ids=["in the code", "passed on by a router", "in a list", "over a minute's allowance"],
)
def test_a_history_that_is_too_long_is_known_wherever_the_error_says_so(driver, model, route, failure):
    if route == "copilot/v1" and isinstance(failure.body, list):
        pytest.skip("Copilot's runtime passes on nothing of an error that comes in a list")
    model.play(call("fly"), failure, submit())
    assert drive(driver, route).ending[0] == "passed"
    assert len(model.requests) == 3 and "Start afresh." in json.dumps(model.requests[-1])


@pytest.mark.parametrize("route", OPENAI_ROUTES)
def test_an_account_without_credit_is_not_waited_for(driver, model, route):
    model.play(coded(429, "insufficient_quota"), submit())
    with pytest.raises(ServiceError, match="insufficient_quota"):
        drive(driver, route)
    assert not driver.submitted


@pytest.mark.parametrize("route", OPENAI_ROUTES)
@pytest.mark.parametrize("code", ["content_filter", "invalid_prompt", "bio_policy", "misalignment_policy_violation"])
def test_a_blocked_request_is_a_refusal(driver, model, route, code):
    model.play(coded(400, code), submit())
    assert drive(driver, route).ending == ("failed", f"the model refused to go on ({code})")


@pytest.mark.parametrize("route", EVERY_ROUTE)
def test_a_reply_that_is_blocked_on_its_way_is_a_refusal(driver, model, route):
    error = {"type": "invalid_request_error", "message": "Output blocked by content filtering policy"}
    error = {"code": "bio_policy", "message": "Blocked."} if route in OPENAI_ROUTES else error
    model.play(Reply([say("So")], broken="error", error=error))
    status, reason = driver.drive(route, seconds=60).ending
    assert status == "failed" and reason.startswith("the model refused to go on")


def test_an_error_that_only_quotes_a_policys_name_is_no_refusal():
    assert failures.Failure("messages.3: unknown field in `def content_filter(text)`", 400).policy is None


def test_thinking_that_is_only_in_the_total_is_counted(driver, model):
    model.play([think("hm " * 700), submit()])
    assert driver.drive("completions").run.history.tokens.output == OUTPUT_TOKENS + 700


@pytest.mark.parametrize("thought", ["", "A plan."])
def test_reasoning_goes_back_even_if_it_is_empty(driver, model, thought):
    model.play([think(thought), call("fly")], submit())
    driver.drive("completions")
    assert model.requests[1]["messages"][2]["reasoning_content"] == thought


@pytest.mark.parametrize("route", OPENAI_ROUTES)
def test_a_local_server_that_drops_old_messages_cannot_drop_the_task(driver, model, route):
    def answers_from_the_system_and_the_last_message():
        request = model.requests[-1]
        kept = [request.get("instructions") or history(request)[0], history(request)[-1]]
        return submit() if "Task." in json.dumps(kept) else say("What was I to do?")

    model.play(call("fly"), answers_from_the_system_and_the_last_message)
    assert drive(driver, route).ending[0] == "passed"
    assert json.dumps(model.requests[0]).count("Task.") == 1
