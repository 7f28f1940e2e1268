"""Secrets in ordinary files reach neither a seat, a snapshot nor the history."""

import pytest
from support.processes import shell
from support.reviews import finding, review

from second_opinion.paths import state_folder

SECRET = "Zq7hunter2Zq7"
FILES = {
    "compose.yaml": f"services:\n  db:\n    environment:\n      POSTGRES_PASSWORD: {SECRET}\n",
    "application.properties": f"spring.datasource.password={SECRET}\n",
    "settings.py": f'DB_PASSWORD = "{SECRET}"\n',
    "Db.cs": f'var link = "Server=db;User Id=sa;Password={SECRET};";\n',
    "deploy.sh": f'curl -H "Authorization: Bearer {SECRET}" "$URL"\n',
    "app.ini": f"[db]\npassword = a1;{SECRET}\n",
    "redis.conf": f"requirepass {SECRET}\n",
    "k8s.yaml": f"apiVersion: v1\nkind: Secret\ndata:\n  url: {SECRET}\n",
}


@pytest.mark.parametrize("name", FILES)
def test_a_masked_line_is_sent_quoted_and_stored_without_its_secret(so, repo, endpoint, name):
    repo.commit({"README.md": "Shop\n"})
    repo.write({name: FILES[name]})
    repo.git("add", name)
    so.seat(endpoint, "a", "b")

    def quote_the_mask(request):
        line = next(line for line in request.text.split("\n") if "[masked " in line and "|" in line)
        return review(
            finding(file=name, line=1, quote=line.partition("|")[2].strip()), reviewed=[name]
        )

    endpoint.script["*"] = quote_the_mask
    done = so("review", "--format", "json")
    assert (done.code, done.json["findings"][0]["evidence"]) == (10, "quote")
    stored = [
        path.read_text(errors="replace") for path in state_folder().rglob("*") if path.is_file()
    ]
    assert stored and SECRET not in "".join(
        [done.out, *stored, *(request.text for request in endpoint.requests)]
    )


def test_a_command_seat_sees_neither_the_secrets_nor_the_github_token(so, repo, tmp_path):
    repo.commit(FILES)
    seen = tmp_path / "seen"
    so.configure(
        {"backends": {"reader": shell(f"cat >/dev/null; (cat *; env) >{seen}; echo read")}}
    )
    assert so("ask", "-w", "reader", "--repo", "Is it safe?", env={"GH_TOKEN": SECRET}).code == 0
    assert seen.read_text().count("[masked ") == len(FILES)
    assert SECRET not in seen.read_text()
