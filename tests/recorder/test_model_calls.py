"""The recorder under each HTTP library and SDK, against a scripted service. One process serves many cases."""

import json
import os
import subprocess
import sys
import threading

import pytest
from model_service import KEY, capital

from harness.recorder.launch import prepare, prepare_calls
from harness.recorder.tape import Playback, Tally, read_calls

HEAD = """\
import asyncio, json, os, sys
URL, KEY = os.environ["URL"], os.environ["KEY"]
CHAT, AUTH = URL + "/v1/chat/completions", {"Authorization": "Bearer " + KEY}
def said(land): return [{"role": "user", "content": f"Größe? land {land + int(os.environ['SHIFT'])}"}]
def body(land, **more): return {"model": "atlas", "messages": said(land), **more}
def text(reply): return reply["choices"][0]["message"]["content"]
def joined(lines):
    events = [json.loads(line[6:]) for line in lines if line.startswith(b"data: {")]
    return "".join(event["choices"][0]["delta"].get("content", "") for event in events)
"""

SDKS = """\
import anthropic, openai
from concurrent.futures import ThreadPoolExecutor
gpt, claude = openai.OpenAI(base_url=URL + "/v1", api_key=KEY), anthropic.Anthropic(base_url=URL, api_key=KEY)
def chat(land): return gpt.chat.completions.create(**body(land)).choices[0].message.content
print(chat(1))
print("".join(part.choices[0].delta.content or "" for part in gpt.chat.completions.create(**body(2, stream=True))))
print(gpt.responses.create(model="atlas", input=said(3)).output_text)
print(next(iter(list(gpt.responses.create(model="atlas", input=said(4), stream=True)))).delta)
print(claude.messages.create(**body(5, max_tokens=99)).content[0].text)
with claude.messages.stream(**body(6, max_tokens=99)) as stream:
    print(stream.get_final_text())
print(*ThreadPoolExecutor(3).map(chat, [7, 8, 9]), sep="\\n")
async def main():
    gpt = openai.AsyncOpenAI(base_url=URL + "/v1", api_key=KEY)
    claude = anthropic.AsyncAnthropic(base_url=URL, api_key=KEY)
    for reply in await asyncio.gather(*(gpt.chat.completions.create(**body(land)) for land in (10, 11))):
        print(reply.choices[0].message.content)
    stream = await gpt.chat.completions.create(**body(12, stream=True))
    print("".join([part.choices[0].delta.content or "" async for part in stream]))
    async with claude.messages.stream(**body(13, max_tokens=99)) as stream:
        print(await stream.get_final_text())
asyncio.run(main())
assert gpt.embeddings.create(model="atlas", input="land 1").data[0].embedding == [5, 0.5]
"""

LIBRARIES = """\
import gzip, multiprocessing, urllib.request
import aiohttp, httpx, requests
print(text(httpx.post(CHAT, json=body(1), headers=AUTH).json()))
with httpx.stream("POST", CHAT, json=body(2, stream=True), headers=AUTH) as reply:
    print(joined(line.encode() for line in reply.iter_lines()))
def post(land): return text(requests.post(CHAT, json=body(land), headers=AUTH).json())
print(post(3))
print(joined(requests.post(CHAT, json=body(4, stream=True), headers=AUTH, stream=True).iter_lines()))
def opened(land, **more):
    request = urllib.request.Request(CHAT, json.dumps(body(land, **more)).encode(), AUTH | {"Accept-Encoding": "gzip"})
    return urllib.request.urlopen(request)
with opened(5) as reply:
    assert (reply.status, reply.geturl()) == (200, CHAT)
    print(text(json.load(gzip.open(reply) if reply.getheader("Content-Encoding") else reply)))
print(joined(opened(6, stream=True)))
async def main():
    async with aiohttp.ClientSession(URL, headers=AUTH, raise_for_status=True) as session:
        async with session.post("/v1/chat/completions", json=body(7)) as reply:
            print(text(await reply.json()))
        async with session.post("/v1/chat/completions", data=json.dumps(body(8, stream=True))) as reply:
            print(joined([line async for line in reply.content]))
asyncio.run(main())
def gemini(land, method):
    asked = {"contents": [{"parts": [{"text": said(land)[0]["content"]}]}]}
    return requests.post(f"{URL}/v1beta/models/atlas:{method}", params={"key": KEY}, json=asked)
def parts(replies): return "".join(reply["candidates"][0]["content"]["parts"][0]["text"] for reply in replies)
print(parts([gemini(9, "generateContent").json()]))
print(parts(json.loads(line[6:]) for line in gemini(10, "streamGenerateContent?alt=sse").iter_lines() if line))
print(requests.post(URL + "/api/chat", json=body(11, stream=False)).json()["message"]["content"])
lines = requests.post(URL + "/api/generate", json={"model": "atlas", "prompt": said(12)[0]["content"]}).iter_lines()
print("".join(json.loads(line)["response"] for line in lines))
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(*pool.map(post, [13, 14]), sep="\\n")
"""


@pytest.fixture
def service(service):
    service.wrong = lambda land: False
    return service


@pytest.fixture
def run(tmp_path, service):
    """Runs a script under the recorder, and returns its lines and the tally of its tape."""

    def run(script, playback=Playback(), key=KEY, shift=0, code=0):  # noqa: B008
        (site := tmp_path / f"site-{len(os.listdir(tmp_path))}").mkdir()
        (recording := site / "recording").mkdir()
        (site / "sitecustomize.py").write_text(f"exec({prepare(recording, None)!r}, {{}})")
        prepare_calls(recording, playback, None)
        env = {"PYTHONPATH": str(site), "HOME": str(site), "URL": service.url, "KEY": key, "SHIFT": str(shift)}
        done = subprocess.run(
            [sys.executable, "-c", HEAD + script], env=env, capture_output=True, text=True, timeout=120
        )
        assert (done.returncode, done.stderr) == (code, "")
        return done.stdout.splitlines(), Tally(recording / "tape").update()

    return run


@pytest.mark.parametrize("script, lands, compress", [(SDKS, 13, "zstd"), (LIBRARIES, 14, "gzip")], ids=["SDKs", "HTTP"])
def test_every_route_is_recorded_and_replayed(run, service, script, lands, compress):
    requests = 14
    service.compress, service.cut = compress, lambda land: land > 1
    lines, tally = run(script)
    assert lines == [capital(land) for land in range(1, lands + 1)]
    assert (tally.requests, tally.replayed, tally.failures, tally.models) == (requests, 0, [], {"atlas-1"})
    assert (tally.tokens.total(), tally.replies, len(tally.cut_off)) == (12 * requests, lands, lands - 1)
    assert not any(private in tally.tape.read_text() for private in (KEY, "Bearer", "private-cookie"))

    again, replayed = run(script, Playback([tally.tape], "end"), key="none")
    assert (again, replayed.replayed, len(service.requests)) == (lines, requests, requests)

    empty, new = run(script, Playback([tally.tape], "empty"), key="none", shift=100)
    assert (empty, new.new, len(service.requests)) == ([""] * lands, lands, requests)


def test_other_traffic_passes_untouched(run, service):
    script = """
import urllib.request
print(json.load(urllib.request.urlopen(URL + "/notes", b'{"messages": []}')))
"""
    lines, tally = run(script, Playback([], "end"))
    assert lines == ["{'noted': {'messages': []}}"] and not tally.tape.exists()


def test_identical_requests_get_their_replies_in_order_over_several_processes(run, service):
    service.text = lambda text: f"{text}-{len(service.requests)}"
    script = """
import requests
def post(): print(text(requests.post(CHAT, json=body(1), headers=AUTH).json()), flush=True)
post()
if not os.fork():
    post(), os._exit(0)
os.wait()
post()
"""
    lines, tally = run(script)
    assert lines == ["Town7-1", "Town7-2", "Town7-3"]
    more, later = run(script + "post()", Playback([tally.tape]))
    assert (more, later.replayed) == ([*lines, "Town7-4"], 3)
    most, _ = run(script + "post(), post()", Playback([tally.tape, later.tape]))
    assert most == [*more, "Town7-5"]


def test_a_retried_request_keeps_its_place_among_identical_ones(run, service):
    service.status = lambda land: 429 if len(service.requests) == 1 else 200
    service.text = lambda text: f"{text}-{len(service.requests)}"
    script = """
import httpx
async def ask(client, first, refused, answered):
    first or await refused.wait()
    while (reply := await client.post(CHAT, json=body(1), headers=AUTH)).status_code != 200:
        refused.set()
        await answered.wait()
    refused.set(), answered.set()
    return text(reply.json())
async def main():
    client, *events = httpx.AsyncClient(), asyncio.Event(), asyncio.Event()
    print(*await asyncio.gather(ask(client, True, *events), ask(client, False, *events)))
asyncio.run(main())
"""
    lines, tally = run(script)
    assert lines == run(script, Playback([tally.tape], "end"))[0] == ["Town7-3 Town7-2"]


def test_many_threads_may_make_the_first_call_at_once(run):
    script = """
import threading, requests
from concurrent.futures import ThreadPoolExecutor
sys.setswitchinterval(1e-5)
together = threading.Barrier(16)
def post(land):
    together.wait()
    return text(requests.post(CHAT, json=body(land), headers=AUTH).json())
print(*ThreadPoolExecutor(16).map(post, range(64)), sep="\\n")
"""
    lines, tally = run(script)
    assert lines == run(script, Playback([tally.tape], "end"))[0] == list(map(capital, range(64)))


def test_a_stream_reaches_the_script_as_it_arrives_and_may_be_left_early(run, service):
    """The service sends the rest only after the script has ended."""
    ended = threading.Event()
    service.between_events = lambda sent: sent < 1 or ended.wait(120)
    script = """
import aiohttp, httpx, requests, urllib.request
with httpx.stream("POST", CHAT, json=body(1, stream=True), headers=AUTH) as reply:
    print(joined([next(reply.iter_lines()).encode()]))
with requests.post(CHAT, json=body(2, stream=True), headers=AUTH, stream=True) as reply:
    print(joined([next(reply.iter_lines())]))
left_open = urllib.request.urlopen(urllib.request.Request(CHAT, json.dumps(body(3, stream=True)).encode(), AUTH))
print(joined([left_open.readline()]))
async def main():
    async with aiohttp.request("POST", CHAT, json=body(4, stream=True), headers=AUTH) as reply:
        print(joined([await reply.content.readline()]))
asyncio.run(main())
"""
    lines, tally = run(script)
    ended.set()
    assert (lines, tally.answered, tally.failures) == (["To"] * 4, 4, [])
    assert run(script, Playback([tally.tape], "end"))[0] == lines
    assert not list(Playback([tally.tape]).calls(None)), "half a reply would not serve a script that reads on"


FAILING = """
import aiohttp, httpx, requests, urllib.request
async def by_aiohttp(url, asked):
    async with aiohttp.request("POST", url, json=asked, headers=AUTH, raise_for_status=True) as reply:
        await reply.read()
for url in CHAT, os.environ["URL"].replace("http:", "https:") + "/v1/completions":
    for land, send in enumerate([
        lambda asked: httpx.post(url, json=asked, headers=AUTH).raise_for_status(),
        lambda asked: requests.post(url, json=asked, headers=AUTH, stream=True).raise_for_status(),
        lambda asked: urllib.request.urlopen(urllib.request.Request(url, json.dumps(asked).encode(), AUTH)),
        lambda asked: asyncio.run(by_aiohttp(url, asked)),
    ]):
        try:
            send(body(land))
        except (httpx.TransportError, requests.ConnectionError, aiohttp.ClientConnectionError):
            print("unreachable")
        except Exception as error:
            print("unreachable" if type(error) is urllib.error.URLError else "503" in str(error))
"""


def test_a_failure_is_raised_as_usual_kept_without_the_key_and_replayed(run, service):
    """The service does not speak TLS, so the second address cannot be reached."""
    service.status = lambda land: 503
    lines, tally = run(FAILING)
    assert lines == ["True"] * 4 + ["unreachable"] * 4 and len(tally.failures) == 8
    assert tally.failures[0].reason == "HTTP 503: the key [key] must wait" and KEY not in tally.tape.read_text()
    again, replayed = run(FAILING, Playback([tally.tape], "end"))
    assert (again, len(replayed.failures), len(service.requests)) == (lines, 8, 4)


def test_a_stream_that_breaks_off_or_times_out_is_unanswered(run, service):
    ended = threading.Event()
    service.between_events = lambda sent: sent < 1 or (len(service.requests) > 1 and ended.wait(120))
    script = """
import aiohttp, requests
print(joined(requests.post(CHAT, json=body(1, stream=True), headers=AUTH).iter_lines()))
async def main():
    async with aiohttp.request("POST", CHAT, json=body(2, stream=True), headers=AUTH) as reply:
        await reply.content.readline()
        await asyncio.wait_for(reply.read(), 0.05)
try:
    asyncio.run(main())
except asyncio.TimeoutError:
    print("late")
"""
    lines, tally = run(script)
    ended.set()
    assert lines == ["To", "late"]
    assert [failure.reason for failure in tally.failures] == ["the reply broke off", "CancelledError"]


def test_a_request_that_is_not_on_the_tape_ends_the_process_whatever_it_catches(run, service):
    script = """
import requests
try:
    requests.post(CHAT, json=body(1), headers=AUTH)
except BaseException:
    pass
print("went on")
"""
    lines, tally = run(script, Playback([], "end"), code=1)
    assert (lines, service.requests) == ([], []) and "land 1" in tally.missing


def tape_of(tmp_path, *tries):
    """Each try is when it began and ended, its status, and its request."""
    lines = [
        {"key": json.dumps(request), "id": began, "began": began, "ended": ended, "host": "h", "path": "/completions"}
        | {"status": status, "reply": "{}", "request": request}
        for began, ended, status, request in tries
    ]
    (tmp_path / "tape").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return tmp_path / "tape"


A, B = {"model": "a", "prompt": "p"}, {"model": "b", "prompt": "p"}


@pytest.mark.parametrize(
    "tries, requests, failed",
    [
        ([(1, 2, 429, A), (3, 4, 500, A), (5, 6, 200, A)], 1, 0),
        ([(1, 2, 400, A | {"temperature": 0}), (3, 4, 200, A)], 1, 0),
        ([(1, 2, 429, A), (3, 4, 429, A)], 1, 1),
        ([(1, 3, 500, A), (2, 4, 200, A)], 2, 1),
        ([(1, 2, 404, A), (3, 4, 200, B)], 2, 1),
    ],
    ids=["retried", "retried with other settings", "given up", "a sample beside it", "another model"],
)
def test_only_the_last_try_of_a_request_counts(tmp_path, tries, requests, failed):
    tally = Tally(tape_of(tmp_path, *tries)).update()
    assert (tally.requests, len(tally.failures)) == (requests, failed)


def test_the_time_spent_waiting_counts_calls_at_once_only_once(tmp_path):
    tape = tape_of(tmp_path, (10, 20, 200, A), (15, 30, 200, A), (50, 60, 200, B))
    assert Tally(tape).update().waited == pytest.approx(30e-9)


def test_no_key_reaches_the_tape_from_a_url_a_body_or_a_reply(run, service):
    service.text = lambda text: f"{text} {KEY}"
    script = """
import requests
url = URL.replace("//", f"//user:{KEY}@") + f"/{KEY}/v1/completions?api-version=1&odd=private-value&api_key={KEY}"
print(text(requests.post(url, json=body(1, user=KEY)).json()))
"""
    lines, tally = run(script)
    assert lines == [f"Town7 {KEY}"] and not any(each in tally.tape.read_text() for each in (KEY, "private-value"))
    assert run(script, Playback([tally.tape], "end"), key="another-key-of-mine")[0] == ["Town7 [key]"]


def test_lines_that_a_kill_or_the_script_has_spoilt_are_passed_over(tmp_path):
    tape = tape_of(tmp_path, (1, 2, 200, A))
    line = tape.read_text()
    tape.write_text(f"[]\n{line.replace('200', 'null')}{line}{line[:40]}")
    tally = Tally(tape).update()
    assert tally.requests == len(list(read_calls(tape))) == 1
    tape.write_text(tape.read_text() + line[40:])
    assert tally.update().requests == 2
