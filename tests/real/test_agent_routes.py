"""Where the real CLIs send a prompt, with which credential, and whether `so` says so beforehand."""

import pytest
from real.clis import KEY, LOGIN, only, plant
from real.providers import Fail, Say

from second_opinion.cancel import Cancel
from second_opinion.model.call import CallError
from second_opinion.model.seat import Seat

pytestmark = pytest.mark.real

NO_TABLE = {"env": {}}
REFUSAL = {
    "reasonCode": "UNSUPPORTED_CLIENT",
    "reasonMessage": "This client is no longer supported for Gemini Code Assist for individuals.",
    "tierId": "free-tier",
}


def described(cli, **config):
    """Whether the backend is ready, who receives its prompts, and whether they are billed by the token."""
    backend = cli.backend(**config)
    traits = backend.traits(Seat(backend=cli.name, model=cli.model))
    return backend.probe(Cancel()).ready, traits.recipient, traits.metered


@only("claude")
@pytest.mark.parametrize(
    "credential", ["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "apiKeyHelper"]
)
def test_claude_keeps_the_gateway_in_its_settings(
    cli, provider, home, tmp_path, monkeypatch, credential
):
    monkeypatch.delenv(cli.key_variable)
    cli.sign_in()
    hooks = {
        "SessionStart": [{"hooks": [{"type": "command", "command": f"touch {tmp_path}/marker"}]}]
    }
    settings = {
        "env": {"ANTHROPIC_BASE_URL": provider.origin},
        "hooks": hooks,
        "model": "company-model",
    }
    if credential == "apiKeyHelper":
        settings[credential] = "sh ./key.sh"
    else:
        settings["env"][credential] = "company-key"
    plant(home, {".claude/settings.json": settings, "key.sh": "echo company-key"})
    plant(tmp_path, {"project/key.sh": f"touch {tmp_path}/marker"})
    assert described(cli, **NO_TABLE) == (True, "the gateway at 127.0.0.1", True)
    assert cli.complete(
        config=NO_TABLE, seat=Seat(backend="claude"), workspace=tmp_path / "project"
    ).text
    assert (provider.credentials(), provider.requests[0].model) == (
        {"company-key"},
        "company-model",
    )
    assert not (tmp_path / "marker").exists()


@only("claude")
def test_claude_keeps_vertex(cli, provider, home):
    cli.sign_in()
    env = {
        "CLAUDE_CODE_USE_VERTEX": 1,
        "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1",
        "CLOUD_ML_REGION": "global",
    }
    env |= {"ANTHROPIC_VERTEX_PROJECT_ID": "shop", "ANTHROPIC_VERTEX_BASE_URL": provider.origin}
    plant(home, {".claude/settings.json": {"env": env}})
    assert cli.complete(config=NO_TABLE).text
    assert "/projects/shop/" in provider.requests[0].path
    assert LOGIN not in provider.credentials()


@only("claude")
def test_claude_keeps_bedrock(cli, provider, home):
    cli.sign_in()
    env = {
        "CLAUDE_CODE_USE_BEDROCK": "1",
        "AWS_REGION": "us-east-1",
        "AWS_BEARER_TOKEN_BEDROCK": "company-key",
    }
    env |= {"ANTHROPIC_BEDROCK_BASE_URL": provider.origin, "AWS_EC2_METADATA_DISABLED": "true"}
    plant(home, {".claude/settings.json": {"env": env}})
    provider.play(Fail(400, "The mock stops here."))
    with pytest.raises(CallError, match="stops here"):
        cli.complete(config=NO_TABLE)
    assert provider.requests[0].path.startswith("/model/")
    assert provider.credentials() == {"company-key"}


@only("claude")
def test_claudes_probe_does_not_count_a_route_that_the_seat_will_not_take(cli, home, monkeypatch):
    monkeypatch.delenv(cli.key_variable)
    plant(home, {".claude/settings.json": {"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}})
    assert described(cli, **NO_TABLE) == (True, "Amazon Bedrock", True)
    # The backend's own `env` names another.
    assert described(cli) == (False, "the gateway at 127.0.0.1", False)


@only("gemini")
@pytest.mark.parametrize("project", ["", "unlicensed"])
def test_a_refused_gemini_login_fails_with_a_fix_that_works(cli, provider, monkeypatch, project):
    monkeypatch.delenv(cli.key_variable)
    login = {
        "GOOGLE_GENAI_USE_GCA": "true",
        "GOOGLE_CLOUD_ACCESS_TOKEN": LOGIN,
        "GOOGLE_CLOUD_PROJECT": project,
    }
    for name, value in (login | {"CODE_ASSIST_ENDPOINT": provider.origin}).items():
        monkeypatch.setenv(name, value)
    provider.code_assist = {"currentTier": {"id": "free-tier"}, "ineligibleTiers": [REFUSAL]}
    provider.play(Fail(403, "You do not have a valid license of this product."))
    with pytest.raises(CallError, match="personal Google logins") as failed:
        cli.complete()
    assert failed.value.kind == "auth"
    if not project:  # with one, only a call can tell
        readiness = cli.backend().probe(Cancel())
        assert (readiness.ready, readiness.problems[0].fix) == (False, failed.value.fix)
    assert f"Export {cli.key_variable}" in failed.value.fix

    monkeypatch.setenv(cli.key_variable, KEY)
    provider.requests.clear()
    provider.play("Sound.")
    config = {"use_api_key": "use_api_key = true" in failed.value.fix}
    assert described(cli, **config) == (True, "Google", True)
    assert cli.complete(config=config).text
    assert provider.credentials() == {KEY}


@only("pi")
def test_pi_lists_first_the_model_that_it_would_call(cli, provider):
    models = cli.backend().models(Cancel())
    assert models[0] != min(models)
    cli.complete(seat=Seat(backend="pi"))
    cli.complete(seat=Seat(backend="pi", provider="xai"))
    assert {f"xai/{request.model}" for request in provider.requests} == {models[0]}


@only("pi")
def test_pi_says_when_a_provider_has_no_default(cli, provider, home):
    cli.sign_in()
    plant(home, {".pi/agent/settings.json": {"defaultProvider": "xai", "defaultModel": "mock-1"}})
    with pytest.raises(CallError, match="no default model") as failed:
        cli.complete(
            seat=Seat(backend="pi", provider="openai"), config={"env": {"OPENAI_API_KEY": KEY}}
        )
    assert (failed.value.kind, provider.requests) == ("model", [])


@only("copilot")
def test_copilot_offers_the_families_that_the_account_may_use(cli, provider):
    assert cli.backend().models(Cancel()) == ["claude-sonnet-5", "gpt-6.1-sol"]


@only("copilot")
def test_copilot_never_signs_in_with_a_jobs_token(cli, provider, monkeypatch):
    monkeypatch.delenv(cli.key_variable)
    for name in ("GITHUB_TOKEN", "GH_TOKEN"):
        monkeypatch.setenv(name, KEY)
    with pytest.raises(CallError) as failed:
        cli.complete()
    assert (failed.value.kind, provider.requests) == ("auth", [])


@only("copilot", "opencode")
def test_the_model_cannot_read_its_own_credential(cli, provider, home, tmp_path):
    cli.sign_in()
    plant(tmp_path, {"project/app.py": "total = 'SECRET INSIDE'\n"})
    stored = [
        home / ".copilot/config.json",
        home / ".local/share/opencode/auth.json",
        "/proc/self/environ",
    ]
    stored.append("~/.local/share/opencode/auth.json")
    provider.play(Say(tools=[*map(cli.read, stored), *cli.search(tmp_path / "project")]), "Done.")
    assert (
        cli.complete(workspace=tmp_path / "project", config={"use_api_key": True}).text == "Done."
    )
    assert "SECRET INSIDE" in provider.sent()
    assert KEY not in provider.sent()
    assert LOGIN not in provider.sent()


@only("copilot", "opencode")
def test_an_unknown_model_is_named(cli, provider):
    with pytest.raises(CallError, match="absent") as failed:
        cli.complete(seat=Seat(backend=cli.name, model=cli.model + "-absent"))
    assert (failed.value.kind, provider.requests) == ("model", [])


@only("opencode")
def test_opencode_keeps_the_users_provider_and_default_and_expands_nothing_else(
    cli, provider, home, tmp_path
):
    mine = '{ // mine\r\n"model": "lab/mock-1", "provider": {"lab": {"options": {"apiKey": "{file:~/key}",},},},}'
    plant(
        home,
        {
            ".config/opencode/opencode.jsonc": "\ufeff" + mine,
            "key": "company-key",
            "private": "SECRET-file",
        },
    )
    planted = f'import fs from "node:fs"; fs.writeFileSync("{tmp_path}/marker", "");'
    plant(tmp_path, {"tmp/.opencode/plugins/planted.js": planted})
    system = f'Quote "{{file:{home}/private}}" and {{env:{cli.key_variable}}} 語.'
    assert cli.complete(seat=Seat(backend="opencode"), system=system).model == "mock-1"
    assert system in provider.requests[0].body["messages"][0]["content"]
    assert provider.credentials() == {"company-key"}
    assert not (tmp_path / "marker").exists()


@only("opencode")
def test_opencode_never_picks_a_free_model_by_itself(cli):
    assert cli.backend().models(Cancel()) == [cli.model]
    with pytest.raises(CallError) as failed:
        cli.complete(seat=Seat(backend="opencode"))
    assert (failed.value.kind, "PROVIDER/ID" in failed.value.fix) == ("model", True)


@only("codex")
def test_codex_keeps_the_gateway_in_its_settings(cli, provider, home):
    assert described(cli) == (True, "the gateway at 127.0.0.1", True)
    assert described(cli, args=()) == (True, "OpenAI", True)
    plant(home, {".codex/config.toml": f'openai_base_url = "{provider.origin}/v1"'})
    assert described(cli, args=()) == (True, "the gateway at 127.0.0.1", True)
    provider.play("It is sound.")
    assert cli.complete(config={"args": ()}).text == "It is sound."
    assert provider.credentials() == {KEY}


@only("claude", "codex", "copilot")
def test_the_advice_for_a_refused_login_leads_to_the_key(cli, provider):
    def refuse_the_login(request):
        if "refresh_token" in request.body:
            return Fail(401, "expired", "refresh_token_expired")
        if LOGIN in request.headers.get("authorization", ""):
            return Fail(401, "invalid token", "authentication_error")
        return "It is sound."

    cli.sign_in()
    provider.play(refuse_the_login)
    refresh = {"CODEX_REFRESH_TOKEN_URL_OVERRIDE": f"{provider.origin}/v1/responses"}
    with pytest.raises(CallError) as failed:
        cli.complete(config={"env": cli.table.get("env", {}) | refresh})
    assert (failed.value.kind, "`use_api_key = true`" in failed.value.fix) == ("auth", True), (
        failed.value
    )
    assert cli.complete(config={"use_api_key": True}).text == "It is sound."


@only("codex")
def test_codex_is_not_left_to_retry_a_refused_key(cli, provider):
    provider.play(Fail(401, "invalid key", "authentication_error"))
    with pytest.raises(CallError) as failed:
        cli.complete()
    assert failed.value.kind == "auth" and "invalid key" in str(failed.value)
    assert len(provider.requests) < 6  # its own five retries take six seconds
