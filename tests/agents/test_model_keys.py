"""Which credentials go where. Every key is a dummy, and every address that is used is on loopback."""

import json
from functools import partial

import pytest
from model_server import submit

from harness.agents.backends import anthropic, choose, claude_sdk, copilot
from harness.agents.backends.providers import default_model, service_of
from harness.declaration.agent import Agent
from harness.errors import HarnessError, ServiceError

VARIABLES = [
    *("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_FOUNDRY_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"),
    *("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "AZURE_OPENAI_API_KEY", "OPENROUTER_API_KEY"),
    *("GEMINI_API_KEY", "GITHUB_TOKEN", "LAB_API_KEY", "ANTHROPIC_AUTH_TOKEN", "COPILOT_PROVIDER_API_KEY"),
]


@pytest.fixture
def sent(driver, model):
    """Sets every provider's variables. Returns a function that names those whose value the server has seen."""
    driver.set(**{name: f"dummy-{name}-1" for name in VARIABLES}, AWS_REGION="us-east-1")
    driver.set(OPENAI_CUSTOM_HEADERS="X-Team: dummy-OPENAI_API_KEY-1")
    model.play(submit())
    return lambda: [name for name in VARIABLES if f"dummy-{name}-1" in json.dumps([model.headers, model.paths])]


@pytest.fixture
def login(driver):
    """The Anthropic SDK's own login. Returns a function that gives it another token."""

    def write(name, content):
        path = driver.folder / ".config/anthropic" / name / "default.json"
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        path.write_text(json.dumps(content))
        path.chmod(0o600)

    def renew(token):
        write("credentials", {"type": "oauth_token", "access_token": token})

    write("configs", {"authentication": {"type": "user_oauth"}})
    renew("dummy-login")
    return renew


@pytest.mark.parametrize(
    "route, keys, expected",
    [
        ("anthropic", {}, []),
        ("anthropic", {"provider": "anthropic"}, ["ANTHROPIC_API_KEY"]),
        ("anthropic", {"key_env": "LAB_API_KEY"}, ["LAB_API_KEY"]),
        ("anthropic", {"provider": "foundry"}, ["ANTHROPIC_FOUNDRY_API_KEY"]),
        ("anthropic", {"provider": "openai", "backend": None}, ["OPENAI_API_KEY", "OPENAI_ORG_ID"]),
        ("completions", {}, []),
        ("responses", {}, []),
        ("completions", {"key_env": "LAB_API_KEY"}, ["LAB_API_KEY"]),
        ("completions", {"provider": "azure"}, ["AZURE_OPENAI_API_KEY"]),
        ("completions", {"provider": "openrouter"}, ["OPENROUTER_API_KEY"]),
        ("completions", {"provider": "gemini"}, ["GEMINI_API_KEY"]),
        ("claude-sdk", {}, []),
        ("claude-sdk", {"provider": "anthropic"}, ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]),
        ("claude-sdk", {"key_env": "LAB_API_KEY"}, ["LAB_API_KEY"]),
        ("copilot", {}, []),
        ("copilot", {"provider": "anthropic"}, ["ANTHROPIC_API_KEY"]),
        ("copilot", {"provider": "azure"}, ["AZURE_OPENAI_API_KEY"]),
        ("copilot", {"provider": "openai"}, ["OPENAI_API_KEY"]),
    ],
)
def test_a_key_goes_only_to_its_own_provider(driver, model, sent, route, keys, expected):
    assert (driver.drive(route, **keys).ending[0], sent()) == ("passed", expected)
    assert model.paths[0].endswith("/responses") == (keys.get("provider") == "openai" or route == "responses")


@pytest.mark.parametrize("route", ["anthropic", "claude-sdk"])
def test_neither_a_subscription_nor_a_login_goes_to_another_address(driver, model, sent, login, route, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert (driver.drive(route).ending[0], sent()) == ("passed", [])
    assert "dummy-login" not in json.dumps(model.headers)


@pytest.mark.parametrize("route", ["anthropic", "claude-sdk", "copilot"])
@pytest.mark.parametrize("key_env", [None, "LAB_API_KEY"])
def test_a_key_in_anthropics_custom_headers_does_not_go_to_another_address(driver, sent, route, key_env):
    headers = [f"{name}: dummy-ANTHROPIC_API_KEY-1" for name in ("X-Api-Key", "authorization", "X-Team")]
    driver.set(ANTHROPIC_CUSTOM_HEADERS="\n".join(headers))
    assert (driver.drive(route, key_env=key_env).ending[0], sent()) == ("passed", [key_env] if key_env else [])


@pytest.mark.parametrize("route", ["anthropic", "completions"])
def test_a_gateway_that_wants_a_key_is_explained(driver, model, sent, route):
    model.play(401)
    with pytest.raises(ServiceError, match=r"no key was sent.*`agent\.key_env`"):
        driver.drive(route)


def test_a_declared_key_does_not_follow_the_backend_option_to_another_provider(driver):
    driver.set(LAB_API_KEY="dummy-key-0123")
    with pytest.raises(HarnessError, match="cannot reach the provider `openai`"):
        choose(Agent(backend="openai", key_env="LAB_API_KEY").overridden({"backend": "anthropic"}))
    same_provider = Agent(backend="claude-sdk", key_env="LAB_API_KEY", model="m").overridden({"backend": "anthropic"})
    assert choose(same_provider).model == "claude-sonnet-5-6"


def test_the_backend_option_of_a_run_sends_no_key_to_another_provider(project, model):
    model.play(submit())
    project.env |= {"LAB_API_KEY": "dummy-key-0123", "ANTHROPIC_BASE_URL": model.url}
    project.declare(task="Report it.", agent={"backend": "openai", "key_env": "LAB_API_KEY"})
    done = project.run("--backend", "anthropic")
    assert "cannot reach the provider `openai`" in done.receipt["reason"] and not model.headers


@pytest.mark.parametrize(
    "keys, model",
    [
        ({"provider": "vertex"}, "claude-sonnet-5-6"),
        ({"backend": "openai"}, "gpt-6.1-terra"),
        ({"backend": "copilot"}, "claude-sonnet-5"),
        ({"backend": "copilot", "provider": "openai"}, "gpt-6.1-terra"),
    ],
)
def test_the_default_model_is_one_that_the_provider_has(driver, keys, model):
    assert default_model(Agent(**keys)) == model


@pytest.mark.parametrize(
    "keys",
    [
        {"provider": "gemini"},
        {"provider": "bedrock"},
        {"backend": "copilot", "provider": "openrouter"},
        {"backend": "openai", "base_url": "https://lab.openai.azure.com"},
        {"backend": "claude-sdk"},
    ],
)
def test_a_provider_with_its_own_names_for_models_needs_one_declared(driver, keys):
    driver.set(CLAUDE_CODE_USE_BEDROCK="1")
    with pytest.raises(HarnessError, match="has no default model"):
        default_model(Agent(**keys))


@pytest.mark.parametrize("cloud", ["BEDROCK", "MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD"])
def test_a_cloud_switch_counts_as_credentials_and_gives_way_to_a_declared_address(driver, cloud):
    switch = f"CLAUDE_CODE_USE_{cloud}"
    driver.set(**{switch: "1"})
    assert claude_sdk.credentials(Agent(backend="claude-sdk")) is None
    assert claude_sdk.variables(Agent(backend="claude-sdk", base_url=driver.model.url))[switch] == ""


def test_the_sdks_own_login_is_used_and_renewed_once(driver, model, login):
    driver.set(ANTHROPIC_BASE_URL=model.url)
    model.play(lambda: login("dummy-renewed") or 401, submit())
    assert driver.drive(base_url=None, script="agent.yaml").ending[0] == "passed"
    assert [headers["authorization"] for headers in model.headers] == ["Bearer dummy-login", "Bearer dummy-renewed"]
    model.play(401)
    with pytest.raises(ServiceError, match="401"):
        driver.drive(base_url=None)
    assert len(model.requests) == 2


def test_bedrock_is_reached_through_its_own_client(driver, model, sent):
    pytest.importorskip("botocore")
    model.play(403)  # the scripted server does not speak Amazon's binary stream
    with pytest.raises(ServiceError, match="403"):
        driver.drive(provider="bedrock")
    assert (sent(), model.paths) == (["AWS_BEARER_TOKEN_BEDROCK"], ["/model/scripted/invoke-with-response-stream"])
    assert model.requests[0]["messages"][0]["content"][0]["cache_control"] == {"type": "ephemeral"}


def test_vertex_is_reached_through_its_own_client(driver, model, sent, monkeypatch):
    import anthropic as sdk

    # With a token in hand the client does not look for Google's credentials.
    monkeypatch.setattr(sdk, "AsyncAnthropicVertex", partial(sdk.AsyncAnthropicVertex, access_token="dummy-google"))
    monkeypatch.setattr(anthropic, "find_spec", lambda module: True)
    with pytest.raises(HarnessError, match="CLOUD_ML_REGION"):
        driver.drive(provider="vertex")
    driver.set(CLOUD_ML_REGION="global", ANTHROPIC_VERTEX_PROJECT_ID="lab")
    assert (driver.drive(provider="vertex").ending[0], sent()) == ("passed", [])
    monkeypatch.setattr(anthropic, "find_spec", lambda module: None)
    with pytest.raises(HarnessError, match=r"pip install 'anthropic\[vertex\]'"):
        driver.drive(provider="vertex")


def test_the_claude_cli_is_told_of_the_declared_cloud_alone(driver):
    env = claude_sdk.variables(Agent(backend="claude-sdk", provider="vertex"))
    assert {name: value for name, value in env.items() if value} == {"CLAUDE_CODE_USE_VERTEX": "1"}
    assert env["CLAUDE_CODE_USE_BEDROCK"] == env["ANTHROPIC_API_KEY"] == ""


@pytest.mark.parametrize(
    "address, variable",
    [
        (None, "OPENAI_API_KEY"),
        ("https://eu.api.openai.com/v1", "OPENAI_API_KEY"),
        ("https://lab.openai.azure.com", "AZURE_OPENAI_API_KEY"),
        ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
        ("https://generativelanguage.googleapis.com/v1beta/openai/", "GEMINI_API_KEY"),
        ("https://notopenrouter.ai/v1", None),
        ("https://api.openai.com.example.org/v1", None),
        ("http://api.openai.com/v1", None),
    ],
)
def test_an_address_tells_whose_key_is_needed(driver, address, variable):
    service = service_of(Agent(backend="openai", base_url=address))
    assert service.key_variable == service.lacking == variable


@pytest.mark.parametrize(
    "keys, problem",
    [
        ({}, "without ANTHROPIC_API_KEY"),
        ({"backend": "claude-sdk"}, "without ANTHROPIC_API_KEY|extra"),
        ({"backend": "copilot"}, "without COPILOT_GITHUB_TOKEN|extra"),
        ({"provider": "gemini"}, "without GEMINI_API_KEY|extra"),
        ({"provider": "azure"}, "needs `agent.base_url`"),
        ({"backend": "anthropic", "provider": "openai"}, "cannot reach the provider `openai`"),
        ({"base_url": "localhost:8000"}, "not a web address"),
        ({"base_url": "http://127.0.0.1:9", "key_env": "LAB_API_KEY"}, "without LAB_API_KEY"),
        ({"key_env": "GATEWAY"}, "commands could read it"),
    ],
)
def test_what_is_lacking_is_named(driver, keys, problem):
    driver.set(GATEWAY="dummy")
    with pytest.raises(HarnessError, match=problem):
        choose(Agent(**keys))


def test_a_copilot_login_counts_as_credentials(driver):
    (driver.folder / ".copilot").mkdir()
    (driver.folder / ".copilot/config.json").write_text("{}")
    assert copilot.credentials(Agent(backend="copilot")) is None
