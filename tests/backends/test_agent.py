"""What the agent backends share, on stand-in programs that replay recorded output. tests/real has the real CLIs."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from second_opinion.backends import AGENT_CLIS, open_backend
from second_opinion.cancel import Cancel
from second_opinion.model.call import Call, CallError, CannotResume
from second_opinion.model.seat import BackendConfig, Seat

SAMPLES = Path(__file__).with_name("samples")
ANSWERS = {
    "claude": "success-tools",
    "codex": "success-tools",
    "gemini": "tool-call-stream",
    "pi": "tool-call",
}
STAND_IN = """\
#!{python}
import json, os, sys, time
given = sys.stdin.read()
if sys.argv[1] == "--version":
    sys.exit(print("tool {version}"))
if sys.argv[-2:] == ["auth", "status"]:
    sys.exit(print('{{"loggedIn": true}}'))
with open({record!r} + "~", "w") as file:
    json.dump(dict(args=sys.argv[1:], env=dict(os.environ), stdin=given, pid=os.getpid()), file)
os.rename({record!r} + "~", {record!r})
{then}
print(open({sample!r}).read(), end="")
"""

# copilot and opencode need more than a recording.
each_cli = pytest.mark.parametrize("name", ANSWERS)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a stand-in on a PATH with a space in it, and returns a function that tells how it was last started."""
    folder, record = tmp_path / "my tools", tmp_path / "record.json"
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.defpath}")
    monkeypatch.setenv("GEMINI_API_KEY", "exported")

    def install(name, version=None, then=""):
        version = version or open_backend(name, BackendConfig()).tested
        sample = str(SAMPLES / name / f"{ANSWERS[name]}.jsonl")
        script = STAND_IN.format(
            python=sys.executable, version=version, record=str(record), sample=sample, then=then
        )
        write(folder / name, script)
        (folder / name).chmod(0o755)
        return lambda: json.loads(record.read_text()) if record.exists() else None

    return install


def complete(name, config=None, seat=None, **fields):
    call = {
        "seat": Seat(backend=name, **seat or {}),
        "system": "Rules.",
        "prompt": "Question?",
        "cancel": Cancel(),
    }
    return open_backend(name, BackendConfig(**config or {})).complete(Call(**call | fields))


def failure(name, **fields):
    with pytest.raises(CallError) as failed:
        complete(name, **fields)
    return failed.value


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("it never happened")


@each_cli
def test_prompt_travels_on_stdin_and_config_comes_last(install, name):
    started, prompt = install(name), "語 word " * 25_000
    answer = complete(name, {"args": ("--mine",), "env": {"MINE": "1"}}, prompt=prompt)
    assert answer.text.startswith("MOCK")
    assert started()["stdin"] == prompt
    assert [arg for arg in started()["args"] if arg != "-"][-1] == "--mine"
    assert (started()["env"]["MINE"], started()["env"]["SECOND_OPINION_DEPTH"]) == ("1", "1")


def test_an_empty_argument_survives(install):
    started = install("claude")
    complete("claude")
    args = started()["args"]
    assert args[args.index("--tools") + 1] == ""


@pytest.mark.parametrize("name", AGENT_CLIS)
def test_a_missing_cli_says_how_to_install_it(name):
    error = failure(name, config={"command": "no-such-program"})
    assert (error.kind, "npm install -g" in error.fix) == ("setup", True)
    assert (
        not open_backend(name, BackendConfig(command="no-such-program")).probe(Cancel()).installed
    )


@each_cli
def test_an_old_cli_is_never_given_the_prompt(install, name):
    started = install(name, version="0.7.2")
    error = failure(name)
    assert (error.kind, "0.7.2" in str(error), started()) == ("setup", True, None)
    readiness = open_backend(name, BackendConfig()).probe(Cancel())
    assert (readiness.installed, readiness.ready, readiness.version) == (True, False, "0.7.2")


def test_a_newer_cli_is_ready_with_a_note(install):
    install("claude", version="2.10.0")
    readiness = open_backend("claude", BackendConfig()).probe(Cancel())
    assert readiness.ready
    assert "untested" in readiness.problems[0].text


@each_cli
def test_exit_0_without_a_result_is_a_failure(install, name):
    install(name, then='sys.exit(print("Working..."))')
    assert "no answer" in str(failure(name))


def test_a_warning_does_not_name_the_failure(install):
    install("gemini", then="""sys.exit("The 'metricReader' option is deprecated.")""")
    assert failure("gemini").kind == "other"


@each_cli
def test_endless_output_is_stopped(install, name):
    install(name, then='while True: print("x" * 2**20, flush=True); time.sleep(0.002)')
    assert "limit" in str(failure(name))


@each_cli
def test_the_deadline_ends_a_silent_cli(install, name):
    install(name, then="time.sleep(600)")
    with Cancel().within(0.3) as cancel:
        assert failure(name, cancel=cancel).kind == "timeout"


def test_killing_so_outright_leaves_no_cli_scratch_folder_or_transcript(install, tmp_path, home):
    projects = home / ".claude/projects"
    write(projects / "users-own/kept.jsonl", "")
    started = install("claude", then="time.sleep(600)")
    code = (
        "import sys; sys.path.append(sys.argv[1]); import test_agent; test_agent.complete('claude')"
    )
    with subprocess.Popen([sys.executable, "-c", code, Path(__file__).parent]) as caller:
        wait_until(started)
        args = started()["args"]
        write(projects / "snapshot" / f"{args[args.index('--session-id') + 1]}.jsonl", "the prompt")
        caller.send_signal(signal.SIGKILL)
    wait_until(
        lambda: not list((tmp_path / "tmp").iterdir()) and not (projects / "snapshot").exists()
    )
    assert (projects / "users-own/kept.jsonl").exists()
    assert not Path(f"/proc/{started()['pid']}/exe").exists()


@each_cli
@pytest.mark.parametrize("handle", ["nonsense", '{"id": "../../x", "digest": ""}'])
def test_a_bad_handle_is_replayed_before_anything_is_spent(install, name, handle, tmp_path):
    started = install(name)
    with pytest.raises(CannotResume):
        complete(name, resume=handle, transcripts=tmp_path)
    assert started() is None


def test_a_codex_login_survives_being_saved_by_rename(install, home):
    write(home / ".codex/auth.json", "spent")
    save = 'h = os.environ["CODEX_HOME"]; open(h + "/n", "w").write("fresh"); os.replace(h + "/n", h + "/auth.json")'
    install("codex", then=save)
    complete("codex")
    assert (home / ".codex/auth.json").read_text() == "fresh"


@pytest.mark.parametrize(
    ("seat", "passed"), [({}, False), ({"model": "m"}, False), ({"model": "google/m"}, True)]
)
def test_pi_gets_an_exported_key_beside_a_login_only_for_a_named_provider(
    install, home, seat, passed
):
    write(home / ".pi/agent/auth.json", {"github-copilot": {"type": "oauth"}})
    started = install("pi")
    complete("pi", seat=seat)
    assert ("GEMINI_API_KEY" in started()["env"]) == passed


@pytest.mark.parametrize(
    ("name", "effort", "passed"),
    [
        ("claude", "off", "low"),
        ("codex", "none", 'model_reasoning_effort="low"'),
        ("pi", "none", "off"),
    ],
)
def test_efforts_that_a_cli_lacks_map_to_its_lowest(install, name, effort, passed):
    started = install(name)
    complete(name, seat={"effort": effort})
    assert passed in started()["args"]


def test_gemini_settings_are_read_as_people_save_them(install, home, monkeypatch):
    auth = '"security": {"auth": {"selectedType": "oauth-personal"}}'
    write(
        home / ".gemini/settings.json",
        f'\ufeff{{ // mine\r\n"url": "http://x", /* a\n b */ {auth}}}',
    )
    write(home / ".gemini/.env", "\ufeffGOOGLE_CLOUD_PROJECT=licensed\r\n")
    started = install("gemini")
    complete("gemini")
    assert "GEMINI_API_KEY" not in started()["env"]
    complete("gemini", {"use_api_key": True})
    assert started()["env"]["GEMINI_API_KEY"] == "exported"


def test_probe_names_routing_that_codex_seats_ignore(install, home):
    install("codex")
    write(home / ".codex/config.toml", 'model_provider = "azure"')
    problems = open_backend("codex", BackendConfig()).probe(Cancel()).problems
    [problem] = [found for found in problems if "model_provider" in found.text]
    assert not problem.fatal
    assert "[backends.codex]" in problem.fix


@pytest.mark.parametrize("uses", ['env_key = "CODEX_API_KEY"', "requires_openai_auth = true"])
def test_the_key_of_codexs_own_provider_is_not_sent_to_openai(install, home, monkeypatch, uses):
    started = install("codex")
    monkeypatch.setenv("CODEX_API_KEY", "company-key")
    write(home / ".codex/config.toml", f'model_provider = "work"\n[model_providers.work]\n{uses}')
    assert not open_backend("codex", BackendConfig()).probe(Cancel()).ready
    before = started()
    error = failure("codex")
    assert (error.kind, started()) == ("setup", before)
    assert "`args`" in error.fix
    config = {"args": ("-c", 'model_provider="work"')}
    assert complete("codex", config).text
    traits = open_backend("codex", BackendConfig(**config)).traits(Seat(backend="codex"))
    assert traits.recipient == "codex's provider work"


def test_the_advice_for_a_billed_key_ends_the_warning(install, monkeypatch):
    install("codex")
    monkeypatch.setenv("CODEX_API_KEY", "exported")

    def warnings(**config):
        problems = open_backend("codex", BackendConfig(**config)).probe(Cancel()).problems
        return [each for each in problems if "billed to CODEX_API_KEY" in each.text]

    assert "`use_api_key = true`" in warnings()[0].fix
    assert not warnings(use_api_key=True)


@each_cli
def test_copilots_token_reaches_no_other_seat(install, name, monkeypatch):
    monkeypatch.setenv("COPILOT_GITHUB_TOKEN", "exported")
    started = install(name)
    complete(name)
    assert "COPILOT_GITHUB_TOKEN" not in started()["env"]


def test_a_gateways_key_never_goes_to_a_backend_with_a_route_of_its_own(install, home):
    saved = {
        "ANTHROPIC_BASE_URL": "https://a.example",
        "ANTHROPIC_AUTH_TOKEN": "a",
        "HTTPS_PROXY": "p",
        "BASH_ENV": "x",
    }
    write(home / ".claude/settings.json", {"env": saved})
    started = install("claude")
    complete("claude")
    assert saved.keys() - started()["env"].keys() == {"BASH_ENV"}
    complete("claude", {"env": {"ANTHROPIC_BASE_URL": "https://b.example"}})
    assert saved.keys() - started()["env"].keys() == {"BASH_ENV", "ANTHROPIC_AUTH_TOKEN"}


@pytest.mark.parametrize(
    ("settings", "recipient", "metered"),
    [
        ({}, "Anthropic", False),
        ({"env": ["broken"], "apiKeyHelper": "x"}, "Anthropic", True),
        ({"env": {"CLAUDE_CODE_USE_BEDROCK": "0"}}, "Anthropic", False),
        ({"env": {"CLAUDE_CODE_USE_BEDROCK": True}}, "Amazon Bedrock", True),
        ({"env": {"CLAUDE_CODE_USE_VERTEX": 1}}, "Google Vertex AI", True),
        (
            {"env": {"ANTHROPIC_BASE_URL": "https://me:secret@llm.example/v1"}},
            "the gateway at llm.example",
            False,
        ),
        ({"env": {"ANTHROPIC_BASE_URL": "http://["}}, "the gateway at ANTHROPIC_BASE_URL", False),
    ],
)
def test_claude_names_the_recipient_and_payer_that_its_settings_choose(
    home, settings, recipient, metered
):
    write(home / ".claude/settings.json", settings)
    traits = open_backend("claude", BackendConfig()).traits(Seat(backend="claude"))
    assert (traits.recipient, traits.metered) == (recipient, metered)


@pytest.mark.parametrize(
    ("name", "logins"), [("pi", ".pi/agent"), ("opencode", ".local/share/opencode")]
)
@pytest.mark.parametrize(
    ("provider", "stored", "metered"),
    [
        ("openai", "oauth", False),
        ("openai", "api", True),
        ("anthropic", "oauth", True),
        ("github-copilot", "oauth", True),
        ("opencode-go", "api", False),
        ("ollama", "api", False),
    ],
)
def test_a_cli_of_many_providers_says_who_pays(home, name, logins, provider, stored, metered):
    write(home / logins / "auth.json", {provider: {"type": stored}})
    backend = open_backend(name, BackendConfig())
    assert backend.traits(Seat(backend=name, model=f"{provider}/m")).metered == metered
    if name == "pi" and stored == "oauth":  # without a login, it may pick any exported key
        assert backend.traits(Seat(backend=name)).metered == metered


def test_opencode_refuses_a_config_whose_providers_it_would_lose(install, home):
    write(home / ".config/opencode/opencode.json", '{"provider": {"openai": ')
    config = {"command": "pi"}  # any stand-in will do
    started = install("pi", version=open_backend("opencode", BackendConfig()).tested)
    error = failure("opencode", config=config, seat={"model": "openai/m"})
    assert (error.kind, "opencode.json" in str(error), started()) == ("setup", True, None)


def test_opencode_discloses_its_free_models():
    traits = open_backend("opencode", BackendConfig()).traits(
        Seat(backend="opencode", model="opencode/any")
    )
    assert (traits.metered, bool(traits.retention)) == (False, True)


def test_a_personal_gemini_login_gives_way_to_a_key(install, home, monkeypatch):
    write(home / ".gemini/oauth_creds.json", {})
    write(home / ".gemini/.env", "# GOOGLE_CLOUD_PROJECT=old\r\nGOOGLE_CLOUD_PROJECT_ID=\r\n")
    started, backend = install("gemini"), open_backend("gemini", BackendConfig())
    complete("gemini")
    assert started()["env"]["GEMINI_API_KEY"] == "exported"
    assert backend.traits(Seat(backend="gemini")).metered
    assert "billed to GEMINI_API_KEY" in backend.probe(Cancel()).problems[0].text
    monkeypatch.delenv("GEMINI_API_KEY")
    assert not backend.probe(Cancel()).ready


@pytest.mark.parametrize(
    ("seat", "retains"),
    [
        ({"model": "google-ai-ultra/m"}, True),
        ({"provider": "openrouter", "model": "acme/m:free"}, True),
        ({"model": "openrouter/acme/m"}, False),
        ({}, False),
    ],
)
def test_pi_discloses_providers_that_keep_prompts(seat, retains):
    assert (
        bool(open_backend("pi", BackendConfig()).traits(Seat(backend="pi", **seat)).retention)
        == retains
    )
