"""Record every protocol's prompts and reports, to show that a refactoring changed none of them.

    python scripts/golden.py BEFORE    # then change the code
    python scripts/golden.py AFTER && diff -r BEFORE AFTER

The seats are scripted. Nonces, run IDs, times and the temporary folder are replaced by fixed words.
"""

import os
import pty
import re
import shlex
import subprocess
import sys
import tempfile
import termios
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import reviews
from support.any_protocol import answer
from support.endpoint import Endpoint, Status
from support.repo import Repo
from support.so import So

# Seats and findings are shuffled by keys of eight random bytes. Equal keys keep their order.
UNSHUFFLED = """
import os
random = os.urandom
os.urandom = lambda size: bytes(size) if size == 8 else random(size)
from second_opinion.__main__ import main
main()
"""
VARYING = {
    r"8;id=\d+": "8;id=LINK",
    r"\d{8}-\d{6}-[0-9a-f]{8}": "RUN",
    r"(?<![0-9a-f])(?:[0-9a-f]{32}|[0-9a-f]{12}|[0-9a-f]{8})(?![0-9a-f])": "HEX",
    r'"(seconds|started)": [\d.]+': r'"\1": 0',
    r"\b\d+s\b": "0s",
    r"(?:left|width): ?[\d.]+%|(?:x|width)=\"[\d.]+%?\"|sha256-[\w+/=]+": "SIZE",
}
FORMATS = ("md", "json", "html", "sarif", "github")


def steps(repo, endpoint):
    """Yield each command line, once the files and the seats are ready for it."""

    def seats(*objecting):
        endpoint.script = {"*": lambda asked: answer(asked.text, objects=asked.model in objecting)}

    seats()
    yield "route"
    yield "review --dry-run"
    yield "ask -m plan -f plan.md --diff 'Is it sound?'"
    yield "followup last 'And then?'"
    yield "debate -f plan.md 'Queue or cron?'"
    seats("a")
    yield "review 'Look users up' --evidence primary:plan.md --run 'echo tested'"
    yield "cross last"
    yield "recheck last 'F1 is intended'"
    repo.write({"app.py": reviews.APP.replace(reviews.BASE, "import sqlite3 as database\n")})
    seats()
    yield "recheck last"
    seats("a", "b")
    yield "review --no-chair --cross -- app.py"
    yield "recheck last --dismiss F1=accepted"
    yield "check -c 'Queries are bound' -c 'Nothing is logged' -f app.py"
    seats()
    yield "check --continue last --rebut 'C1=see line 4'"
    yield "audit 'The plan loses no row' -f plan.md"
    seats("a")
    yield "audit 'The plan loses no row' -f plan.md --depth standard"
    endpoint.script = {
        "a": reviews.review(reviews.finding(), reviews.other_finding(severity="minor")),
        "b": Status(401),
        "chair": reviews.rule_all("confirm"),
    }
    yield "review -f app.py"


def so(line, stdout=subprocess.PIPE):
    command = [sys.executable, "-c", UNSHUFFLED, *shlex.split(line)]
    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.DEVNULL
    )


def piped(line):
    process = so(line)
    return f"{process.communicate()[0].decode()}\nexit {process.returncode}\n"


def on_terminal(line):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    process, shown = so(line, theirs), b""
    os.close(theirs)
    with suppress(OSError):
        while chunk := os.read(ours, 65536):
            shown += chunk
    process.wait()
    return shown.decode()


def record(folder, home):
    def save(name, text):
        text = text.replace(str(home), "HOME")
        for pattern, fixed in VARYING.items():
            text = re.sub(pattern, fixed, text)
        (folder / name).write_text(text, encoding="utf-8")

    repo = Repo(home / "shop")
    reviews.plant(repo)
    repo.write({"plan.md": "Copy the rows before dropping the table.\n"})
    os.chdir(repo.root)
    with Endpoint() as endpoint:
        So(home).seat(endpoint, "a", "b", chair="chair")
        for number, line in enumerate(steps(repo, endpoint), 1):
            name = f"{number:02}-{line.split()[0]}"
            endpoint.requests.clear()
            save(f"{name}.out", piped(line).replace(str(endpoint.server_port), "PORT"))
            asked = sorted(endpoint.requests, key=lambda request: request.model)
            save(f"{name}.prompts", "".join(f"=== {each.model}\n{each.text}\n" for each in asked))
            if asked:
                save(f"{name}.terminal", on_terminal("runs show last"))
                for format in FORMATS:
                    save(f"{name}.{format}", piped(f"runs show last --format {format}"))


if __name__ == "__main__":
    destination = Path(sys.argv[1]).absolute()
    destination.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.clear()
        os.environ.update(HOME=scratch, PATH=os.defpath, LANG="C.UTF-8", TERM="xterm-256color")
        os.environ.update(
            dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2020-01-01T00:00Z")
        )
        record(destination, Path(scratch))
