"""A real model, too small to review anything: what it says must be carried, and must decide nothing."""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest
from support.processes import until
from support.reviews import finding, plant, review

pytestmark = pytest.mark.model


@pytest.fixture
def served(so, tmp_path):
    tools = Path(os.environ["SO_TEST_MODEL"])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    argv = [
        tools / "bin/transformers",
        "serve",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--device",
        "cpu",
    ]
    with (tmp_path / "server.log").open("w") as log:
        server = subprocess.Popen(
            argv, env=os.environ | {"HF_HUB_OFFLINE": "1"}, stdout=log, stderr=log
        )

    def listening():
        assert server.poll() is None, (tmp_path / "server.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        until(listening, 120)
        backend = {"type": "openai", "base_url": f"http://127.0.0.1:{port}/v1"}
        so.configure({"backends": {"local": backend}})
        yield (
            "-w",
            f"local:{tools / 'weights'}",
            "--timeout",
            "110s",
            "--reveal",
            "--format",
            "json",
        )
    finally:
        server.kill()
        server.wait()


def test_ask_gets_its_answer(so, served):
    (opinion,) = so("ask", *served, "What is the capital of France?").json["opinions"]
    assert opinion["output"] and opinion["usage"]["output_tokens"] > 0


def test_its_review_does_not_crash_and_blocks_only_on_real_code(so, served, repo):
    plant(repo)
    done = so("review", *served)
    assert done.json["seats"][0]["error_kind"] in (None, "unusable")
    assert all(
        each["quote"] in (repo.root / each["file"]).read_text() for each in done.json["findings"]
    )
    assert (done.code == 10) == any(each["blocking"] for each in done.json["findings"])


def test_code_that_it_invents_does_not_block(so, served, repo, tmp_path):
    """It cannot keep to the reply format, so its lines are put into findings for it."""
    plant(repo)
    (opinion,) = so("ask", *served, "Write a Python function that reverses a string.").json[
        "opinions"
    ]
    lines = [line for line in opinion["output"].splitlines() if len(line.strip()) > 10]
    (tmp_path / "invented.json").write_text(
        json.dumps(review(*(finding(quote=line, title=line) for line in lines)))
    )
    done = so("review", *served, "--with-review", tmp_path / "invented.json")
    assert (done.code, done.json["findings"]) == (11, []) and done.json["unsettled"]
