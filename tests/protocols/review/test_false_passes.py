"""However the working tree and the branches are arranged, a bug that is still there never passes."""

import random

import pytest
from support.reviews import APP, BUG, SAFE, asked_ids, finding, ruling, rulings, shown_files

from second_opinion import recheck, review
from second_opinion.errors import SoError

pytestmark = pytest.mark.seats("a", "b", "c", chair="chair")

STRAYS = [
    {"todo.txt": "Call the bank.\n"},
    {"uv.lock": "x\n"},
    {".env": "A=1\n"},
    {"util.py": "LIMIT = 3\n"},
]


def credulous(request):
    """Reports the bug wherever it is added, and calls every finding fixed, quoting the fix if there is one."""
    sees_bug = any(
        line.endswith(BUG) and not line.startswith("-") for line in request.text.split("\n")
    )
    names = asked_ids(request)
    said = [ruling("fixed", name, quote=SAFE if SAFE in request.text else BUG) for name in names]
    return rulings(
        *said, findings=[finding()] if sees_bug and not names else [], reviewed=shown_files(request)
    )


def passes(command):
    try:
        return command().exit_code == 0
    except SoError:
        return False


@pytest.mark.parametrize("seed", range(16))
def test_no_mix_of_strays_commits_and_switches_passes_a_bug(panel, repo, seed):
    rng = random.Random(seed)
    panel.script["*"] = credulous
    repo.git("switch", "-c", "topic")
    rng.choice([repo.commit, lambda: repo.git("add", "app.py"), lambda: None])()
    if rng.random() < 0.5:
        repo.write({"later.py": "size = 1\n"})
        repo.git("add", "later.py")
        repo.git("commit", "-m", "later", "later.py")
    for stray in rng.sample(STRAYS, rng.randint(0, 2)):
        repo.write(stray)
    assert review().verdict == "block"

    repo.git("add", "app.py", "util.py")
    repo.git("commit", "--allow-empty", "-m", "work")
    moves = {
        "notes": lambda: repo.write({"notes.md": f"Fixed, take {rng.random()}.\n"}),
        "main": lambda: repo.git("switch", "main"),
        "detached": lambda: repo.git("switch", "--detach", "main"),
        "other": lambda: repo.git("switch", "-C", "other", "main"),
        "back": lambda: repo.git("switch", "topic"),
    }
    for move in rng.choices(list(moves), k=3):
        moves[move]()
        assert not passes(lambda: recheck("last")), move

    repo.git("switch", "topic")
    repo.write({"app.py": APP.replace(BUG, SAFE)})
    assert passes(lambda: recheck("last"))
