"""What the benchmarks share: a scratch home, real source to review, and a mock endpoint."""

import os
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.any_protocol import answer  # noqa: E402
from support.endpoint import Endpoint  # noqa: E402
from support.repo import Repo  # noqa: E402
from support.so import So  # noqa: E402

# A process inherits its parent's peak memory, so a small one in between does the measuring.
_METER = """
import os, resource, sys, time
if cap := int(sys.argv[1]):
    resource.setrlimit(resource.RLIMIT_DATA, (cap << 20, cap << 20))
began = time.perf_counter()
child = os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ, file_actions=[(os.POSIX_SPAWN_OPEN, 1, os.devnull, 1, 0)])
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - began, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status))
"""


class Bench(NamedTuple):
    so: So
    repo: Repo
    endpoint: Endpoint
    folder: Path


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    code: int
    err: str


@contextmanager
def bench(*seats, parent=None, **settings):
    """An empty environment and repository, with `seats` on a mock that answers at once."""
    environment, cwd = dict(os.environ), os.getcwd()
    with tempfile.TemporaryDirectory(dir=parent) as name, Endpoint() as endpoint:
        folder = Path(name)
        for part in ("home", "tmp"):
            (folder / part).mkdir()
        os.environ.clear()
        os.environ.update(
            PATH=os.defpath, LANG="C.UTF-8", HOME=f"{folder}/home", TMPDIR=f"{folder}/tmp"
        )
        try:
            made = Bench(So(folder / "home"), Repo(folder / "repo"), endpoint, folder)
            made.so.seat(endpoint, *seats or "abc", **settings)
            endpoint.script = {"*": lambda request: answer(request.text)}
            os.chdir(made.repo.root)
            yield made
        finally:
            os.chdir(cwd)
            os.environ.clear()
            os.environ.update(environment)


def measure(*argv, cap_megabytes=0):
    meter = [sys.executable, "-S", "-c", _METER, str(cap_megabytes), *map(str, argv)]
    done = subprocess.run(
        meter, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True
    )
    seconds, megabytes, code = done.stdout.split()
    return Measured(float(seconds), float(megabytes), int(code), done.stderr)


@cache
def _corpus():
    """Python's standard library: code that nothing here was tuned to."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return (
        "".join(path.read_text(encoding="utf-8", errors="replace") for path in files)
        .encode("ascii", "ignore")
        .decode()
    )


def source(size, index=0):
    """About `size` bytes of whole lines of real code, different for each index."""
    corpus = _corpus()
    start = corpus.index("\n", index * size % (len(corpus) // 2)) + 1
    text = (
        (corpus[start:] + corpus * (size // len(corpus) + 1))[:size]
        if size > 1e6
        else corpus[start : start + size]
    )
    return f"part = {index}\n" + text[: text.rfind("\n") + 1]


def tree(count, size):
    return {f"pkg{index // 50}/module{index}.py": source(size, index) for index in range(count)}


def table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
