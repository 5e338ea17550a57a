"""A back end at work in the test's own process, with a scratch home and none of the machine's variables."""

import os

from pydantic import create_model
from runtimes import runtime

from harness.agents.backends import backend, choose
from harness.agents.session import Session, Tool
from harness.declaration.agent import Agent
from harness.declaration.experiment import Experiment, Limits
from harness.engine.run import Request, Run
from harness.plugins.registry import Registry
from harness.project import Project
from harness.records import events

OWN_LOOP = ["anthropic", "completions", "responses"]
EVERY_ROUTE = [*OWN_LOOP, "claude-sdk", "copilot"]


def route_keys(route, url):
    """The keys of `agent` for a route: a back end, or one of OpenAI's APIs."""
    if route in ("completions", "responses"):
        return {"backend": "openai", "api": route, "model": "scripted", "base_url": f"{url}/v1"}
    return {"backend": route, "model": "scripted", "base_url": url}


class Driver:
    """Its sessions have one tool, a `submit` that passes."""

    def __init__(self, model, folder, monkeypatch):
        self.model, self.folder, self.monkeypatch = model, folder, monkeypatch
        self.submitted = []
        for name in os.environ.keys() - {"PATH", "LANG", "PYTEST_CURRENT_TEST"}:
            monkeypatch.delenv(name)
        self.set(HOME=folder, AWS_EC2_METADATA_DISABLED="true")
        # A client that went to its default address would fail here, on loopback.
        self.set(HTTPS_PROXY="http://127.0.0.1:9", NO_PROXY="127.0.0.1")

    def set(self, **variables):
        for name, value in variables.items():
            self.monkeypatch.setenv(name, str(value))

    def open(self, route="anthropic", seconds=120, tool="submit", **keys):
        """A key that is None is left out."""
        keys = {key: value for key, value in (route_keys(route, self.model.url) | keys).items() if value is not None}
        self.set(**runtime(Agent(**keys).backend))
        agent = choose(Agent(**keys))
        tools = {tool: Tool(tool, "Submit.", create_model("submit", command=str, summary=str), self._submit)}
        experiment = Experiment(task="Task.", metrics=["speed"], limits=Limits(steps=6, seconds=seconds))
        self.run = Run(Project(self.folder / "experiments.yaml", "", {"t": experiment}, Registry()), Request("t"))
        self.session = Session(
            self.run,
            agent,
            system="System.",
            prompt="Task.",
            tools=tools,
            scratch=self.folder,
            after_step=lambda tool: "",
            on_step=lambda step: self.run.journal.add(events.Stepped(step=step)),
            reopening=lambda: "Start afresh.",
        )
        return self.session

    @property
    def announced(self):
        return [event.text for event in self.run.history.all(events.Noted)]

    def drive(self, *args, **keys):
        session = self.open(*args, **keys)
        backend(session.agent).drive(session)
        return session

    def _submit(self, command, summary):
        self.submitted.append(command)
        self.session.end("passed")
        return "Passed."
