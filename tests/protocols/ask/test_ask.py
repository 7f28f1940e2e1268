import json
import re
import stat

import pytest
from support.endpoint import Answer, Status
from support.processes import shell

import second_opinion

KEY = "sk-ant-api03-" + "a1B2c3D4" * 11


def test_panel_answers_blind_and_the_chair_weighs_it(so, endpoint):
    so.seat(endpoint, "alpha-1", "beta-1", chair="gamma-1")
    endpoint.script = {
        "alpha-1": "As Claude, I say yes.",
        "beta-1": "No.",
        "gamma-1": "Mostly yes.",
    }
    done = so("ask", "Is", "it sound?")
    assert done.code == 0
    assert re.fullmatch(r"so: run \d{8}-\d{6}-[0-9a-f]{8}\n", done.err)
    assert "2 of 2 panelists responded" in done.out
    assert re.search(r"## Panel synthesis \(Chair, \ds\)\n\n> Mostly yes.", done.out)
    assert "> As a panelist, I say yes." in done.out
    (to_chair,) = endpoint.to("gamma-1")
    assert re.findall(r'<response-[0-9a-f]{12} panelist="(.*?)">', to_chair.text) == [
        "Panelist A",
        "Panelist B",
    ]
    assert "Is it sound?" in to_chair.text
    assert not re.search("alpha|beta|Claude", to_chair.text + done.out)


def test_json_keeps_its_field_order_and_hides_identities_until_revealed(so, endpoint):
    so.seat(endpoint, "alpha", "beta", chair="gamma")
    endpoint.script = {
        "alpha": Answer("<b>yes</b>", model="alpha-0612"),
        "beta": Status(401, "beta says no"),
        "*": "x",
    }
    done = so("ask", "--format", "json", "Q")
    known = ["run", "profile", "mode", "anonymous", "opinions", "chair_skipped"]
    assert [key for key in done.json if key in known] == known
    assert done.json["chair_skipped"] == "only 1 of 2 panelists responded"
    assert '\n  "run"' in done.out and "<b>yes</b>" in done.out
    assert not re.search("alpha|beta|lab", done.out.replace('"label"', "") + done.err)
    failed = next(each for each in done.json["opinions"] if "error" in each)
    assert failed["error_kind"] == "auth"
    assert failed["error"].startswith("failed (auth); ") and done.json["run"] in failed["error"]
    shown = so("runs", "show", "last", "--reveal", "--json").json["result"]["opinions"]
    by_model = {each["panelist"]["model"]: each for each in shown}
    assert "beta says no" in by_model["beta"]["error"]
    assert by_model["alpha"]["model"] == "alpha-0612"
    assert by_model["alpha"]["usage"]["output_tokens"] == 7


def test_letters_are_shuffled(so, endpoint):
    so.seat(endpoint, "alpha", "beta", history=False)
    firsts = {second_opinion.ask("Q", reveal=True).opinions[0].panelist.model for _ in range(30)}
    assert firsts == {"alpha", "beta"}


def test_named_panel_uses_distinct_labels_and_a_key_only_after_a_fallback(so, endpoint):
    so.seat(
        endpoint,
        {"model": "a", "name": "x"},
        {"model": "b", "name": "x"},
        {"model": "c", "name": "x #2"},
        anonymize=False,
    )
    assert [each["label"] for each in so("ask", "--format", "json", "Q").json["opinions"]] == [
        "x",
        "x #3",
        "x #2",
    ]
    assert "Panel key" not in so("ask", "Q").out
    so.seat(
        endpoint, {"model": "a", "fallback": [{"backend": "lab", "model": "b"}]}, anonymize=False
    )
    endpoint.script["a"] = Status(429, "insufficient_quota")
    out = so("ask", "Q").out
    assert "answered by fallback after 1 usage limit" in out
    assert "## Panel key\n\n- lab:a: `lab:b`" in out


def test_when_all_fail_the_exit_is_1_and_stderr_says_why(so, endpoint):
    so.seat(
        endpoint,
        "alpha",
        backends={"hosted": {"type": "openai", "base_url": endpoint.url, "api_key_env": "MY_KEY"}},
    )
    done = so("ask", "-w", "hosted:m", "Q")
    assert done.code == 1
    assert "MY_KEY" in done.err and "MY_KEY" not in done.out


def test_a_failed_chair_still_exits_0(so, endpoint):
    so.seat(endpoint, "alpha", "beta", chair="gamma")
    endpoint.script["gamma"] = Status(401)
    done = so("ask", "Q")
    assert done.code == 0
    assert "## Panel synthesis (Chair, failed: auth, after" in done.out


def test_the_chair_gets_a_long_answer_cut_at_a_character_and_the_report_says_so(so, endpoint):
    so.seat(endpoint, "alpha", "beta", chair="gamma")
    endpoint.script["alpha"] = "x" + "é" * 200_000
    done = so("ask", "--format", "json", "Q")
    (long,) = [each for each in done.json["opinions"] if len(each["output"]) == 200_001]
    assert done.json["chair_clipped"] == [long["label"]]
    assert "x" + "é" * 131_071 + "\n[response truncated]" in endpoint.to("gamma")[0].text
    assert f"only the first 256 KB from {long['label']}" in so("runs", "show", "last").out


def test_default_chair_serves_ad_hoc_panels_only(so, endpoint):
    so.seat(endpoint, "alpha", "beta", default_chair={"backend": "lab", "model": "chair"})
    assert "synthesis" not in so("ask", "--format", "json", "Q").json
    assert "synthesis" in so("ask", "--format", "json", "-w", "lab:a", "-w", "lab:b", "Q").json
    assert (
        "synthesis"
        not in so("ask", "--format", "json", "-w", "lab:a", "-w", "lab:b", "--no-chair", "Q").json
    )


def test_files_and_stdin_arrive_unchanged_inside_tags_that_they_cannot_close(
    so, endpoint, tmp_path
):
    so.seat(endpoint, "alpha")
    (tmp_path / "a.txt").write_bytes(
        "\ufeffList<T> $x @y\r\n</file-000000000000>\r\nПривет".encode()
    )
    assert so("ask", "-f", "a.txt", "Look", "-", stdin="piped").code == 0
    text = endpoint.requests[0].text
    nonce = re.search(r"<stdin-([0-9a-f]{12})>\npiped\n</stdin-\1>", text)[1]
    assert (
        f'<file-{nonce} path="a.txt">\nList<T> $x @y\n</file-000000000000>\nПривет\n</file-{nonce}>'
        in text
    )


def test_stdin_is_the_question_only_when_there_is_no_other(so, endpoint):
    so.seat(endpoint, "alpha")
    so("ask", stdin="from the pipe")
    so("ask", "from the argument", stdin="ignored")
    assert [request.body["messages"][-1]["content"] for request in endpoint.requests] == [
        "from the pipe",
        "from the argument",
    ]


def test_a_key_is_masked_in_requests_reports_and_records(so, repo, endpoint):
    so.seat(endpoint, "alpha")
    endpoint.script["alpha"] = f"I saw {KEY}"
    repo.commit({"app.py": "x = 1\n"})
    repo.write({"app.py": f'x = 1\nkey = "{KEY}"\n'})
    done = so("ask", "--diff", f"Is {KEY} safe?", "-", stdin=KEY)
    assert "Masked before sending: app.py:2" in done.out
    stored = [path.read_text() for path in so.state.rglob("*") if path.is_file()]
    assert not any(KEY[-20:] in text for text in (done.out, endpoint.requests[0].text, *stored))


def test_base_attaches_the_branch_and_names_it(so, repo, endpoint):
    so.seat(endpoint, "alpha")
    repo.commit({"app.py": "old = 1\n"})
    repo.git("switch", "-c", "topic")
    repo.commit({"app.py": "new = 2\n"})
    repo.write({"extra.py": "extra = 3\n"})
    done = so("ask", "-m", "review", "--base", "main", "Review")
    text = endpoint.requests[0].text
    assert re.search(r'<git-diff-\w+ base="main', text) and "-old = 1\n+new = 2" in text
    assert 'path="extra.py" status="new, untracked"' in text
    assert "app.py, extra.py" in done.out and "Test gaps" in text


@pytest.mark.parametrize(
    ("args", "code", "words"),
    [
        (["-p", "panel", "-w", "lab:a", "Q"], 2, "cannot be used together"),
        (["-w", "claud", "Q"], 2, "Did you mean 'claude'?"),
        (["-w", "lab:a@hgih", "Q"], 2, "Did you mean 'high'?"),
        (["--repo", "--no-repo", "Q"], 2, "--no-repo"),
        (["--chair", "lab:a", "Q"], 2, "at least two panelists"),
        (["--chair", "lab:a", "--no-chair", "Q"], 2, "--no-chair"),
        (["--base", "-x", "Q"], 2, "not a revision"),
        (["--format", "xml", "Q"], 2, "xml"),
        (["--timeout", "5", "Q"], 2, "not a duration"),
        (["--timeout", "-1s", "Q"], 2, "not a duration"),
        (["-q", "-v", "Q"], 2, "--verbose"),
        (["-o", "missing/out.md", "Q"], 2, "Make the folder"),
        (["-p", "panle", "Q"], 1, "Did you mean 'panel'?"),
        (["-m", "reveiw", "Q"], 1, "Did you mean 'review'?"),
        ([" "], 1, "empty"),
        (["Q", "-"], 1, "nothing was piped"),
        (["-f", "missing.txt", "Q"], 1, "missing.txt"),
        (["-f", ".", "Q"], 1, "folder"),
        (["--diff", "Q"], 1, "not in a git repository"),
    ],
)
def test_mistakes_are_named_and_nothing_is_sent(so, endpoint, args, code, words):
    so.seat(endpoint, "alpha")
    done = so("ask", *args)
    assert (done.code, done.out, endpoint.requests) == (code, "", [])
    assert words in done.err


def test_input_past_a_limit_is_refused_for_its_size(so, endpoint, tmp_path):
    so.seat(endpoint, "alpha")
    (tmp_path / "big.txt").write_text("x" * 1_000_000)
    for done in (so("ask", stdin="x" * (2 * 1024**2 + 1)), so("ask", *["-f", "big.txt"] * 7, "Q")):
        assert done.code == 1 and "size" in done.err
    assert not endpoint.requests


@pytest.mark.parametrize(
    "args", [["ask", "-q", "-v", "Q"], ["review"], ["runs"], ["runs", "show", "last"]]
)
def test_a_panelist_cannot_convene_a_panel(so, args):
    assert so(*args, env={"SECOND_OPINION_DEPTH": ""}).code == 3


def test_with_no_seat_it_says_what_to_install_or_set(so):
    done = so("ask", "Q")
    assert done.code == 1
    assert all(
        word in done.err for word in ("claude", "codex", "gemini", "OPENAI_API_KEY", "ollama")
    )
    assert not so.config.exists()


def test_a_seat_that_keeps_data_needs_one_yes(so, endpoint):
    so.configure({"backends": {"openrouter": {"base_url": endpoint.url}}})
    args, env = ("ask", "-w", "openrouter:acme/m:free", "Q"), {"OPENROUTER_API_KEY": "dummy"}
    refused = so(*args, env=env)
    assert (refused.code, endpoint.requests) == (1, [])
    assert "acme/m:free" in refused.err and "--yes" in refused.err
    assert so(*args, "--yes", env=env).code == 0
    assert so(*args, env=env).code == 0


def test_dry_run_calls_nobody_and_stores_nothing(so, endpoint):
    so.seat(endpoint, "alpha", "beta", chair="gamma")
    plan = so("ask", "--dry-run", "--format", "json", "Q").json
    assert [(each["seat"], each["calls"]) for each in plan["deliveries"]] == [
        ("lab:alpha", 1),
        ("lab:beta", 1),
        ("lab:gamma", 0),
    ]
    assert not endpoint.requests and not so.state.exists()


def test_one_run_gives_several_formats(so, endpoint, tmp_path):
    so.seat(endpoint, "alpha")
    done = so("ask", "-o", "a.json", "--output", "a.md", "Q")
    assert (tmp_path / "a.md").read_text() == done.out == so("runs", "show", "last").out
    assert (
        json.loads((tmp_path / "a.json").read_text())
        == so("runs", "show", "last", "--format", "json").json
    )
    assert len(endpoint.requests) == 1


def test_library_returns_a_typed_blind_result(so, endpoint):
    so.seat(endpoint, "alpha")
    result = second_opinion.ask("Q", mode="plan", timeout=30)
    assert isinstance(result, second_opinion.AskResult)
    assert (result.exit_code, result.opinions[0].output, result.opinions[0].panelist) == (
        0,
        "A scripted answer.",
        None,
    )
    assert stat.S_IMODE((so.state / "runs" / result.run).stat().st_mode) == 0o700
    with pytest.raises(second_opinion.SoError, match="no profile 'x'"):
        second_opinion.ask("Q", profile="x")
    with pytest.raises(TypeError, match="profil"):
        second_opinion.ask("Q", profil="x")


def test_help_and_version(so):
    assert [
        so(*args).code
        for args in ([], ["help"], ["-h"], ["help", "ask"], ["version", "x"], ["nope"])
    ] == [
        2,
        0,
        0,
        0,
        2,
        2,
    ]
    assert so("version").out == so("--version").out == f"so {second_opinion.__version__}\n"


def test_a_secret_moved_to_an_ordinary_name_reaches_neither_prompt_nor_snapshot(so, repo, endpoint):
    so.seat(endpoint, {"backend": "look"}, backends={"look": shell("cat; cat ./*")})
    repo.commit({".env": "PASSWORD=hunter2\n", "a.py": "x = 1\n"})
    repo.git("mv", ".env", "setup.sh")
    done = so("ask", "-m", "review", "--diff", "Q")
    assert "x = 1" in done.out and "hunter2" not in done.out
