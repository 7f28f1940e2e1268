"""Over random lives of a branch, memory never lets truthful seats pass what a fresh review would block."""

import random
import re
from contextlib import suppress

import pytest
from support.endpoint import Status
from support.reviews import asked_ids, finding, ruling, rulings

from second_opinion import SoError, review

NAMES = ("one.py", "two.py", "three.py")
BASE = "".join(f"def step_{n}(x):\n    x += 1\n    return x\n\n" for n in range(40))
STEPS = (
    *("edit", "bug", "bug", "guarded", "unguard", "swap", "fix", "fix"),
    *("rebase", "stash", "squash", "dismiss", "fail", "kill", "damage", "staged"),
)


def bugs_in(lines):
    """Return the faults: each `risk(N)` that does not come straight after its `guard(N)`."""
    return {
        found[1]
        for before, line in zip(["", *lines], lines, strict=False)
        if (found := re.search(r"risk\((\d+)\)", line)) and f"guard({found[1]})" not in before
    }


class Life:
    def __init__(self, repo, so, seed):
        self.repo, self.so, self.random = repo, so, random.Random(seed)
        self.count = 100
        self.down = ""
        self.dismissed = set()
        self.result = None

    def lines(self, name):
        path = self.repo.root / name
        return path.read_text().splitlines(keepends=True) if path.exists() else []

    def bugs(self):
        return {bug for name in NAMES for bug in bugs_in(self.lines(name))}

    def seat(self, request):
        """Report the faults in the files that were sent, and rule on findings by the real code."""
        if request.model == self.down:
            return Status(401)
        files = re.findall(r'(?s)<file-(\w+) path="(.*?)"(.*?)</file-\1>', request.text)
        found = []
        for _, name, text in files:
            assert not re.search(r"(?m)^\+\d+\|.*theirs", text)
            shown = bugs_in([line for line in text.split("\n") if not line.startswith("-")])
            for bug in shown & bugs_in(self.lines(name)):
                words = {"title": f"Fault{bug}", "detail": f"Fault{bug}", "fix": "", "category": ""}
                found.append(finding(file=name, quote=f"risk({bug})", **words))
        ruled = []
        for name in asked_ids(request):
            file, bug = re.search(rf'id="{name}" file="(.*?)".*\nFault(\d+)', request.text).groups()
            stances = ("open", "fixed") if "withdrawn if" in request.text else ("confirm", "unsure")
            stance = stances[bug not in self.bugs()]
            ruled.append(ruling(stance, name, file=file, quote=f"risk({bug})"))
        return rulings(*ruled, findings=found, reviewed=[name for _, name, _ in files])

    def edit(self, step):
        name = self.random.choice(NAMES)
        lines = self.lines(name) or BASE.splitlines(keepends=True)
        self.count += 1
        new = {"edit": ["work"], "bug": ["risk"], "guarded": ["guard", "risk"]}.get(step, [])
        word = "risk(" if step == "fix" else "guard("
        if new:
            at = self.random.randrange(4, len(lines))
            lines[at:at] = [f"    {call}({self.count})\n" for call in new]
        elif places := [at for at, line in enumerate(lines) if word in line]:
            at = self.random.choice(places)
            line = lines.pop(at)
            if step == "swap":
                lines.insert(at + 1, line)
        self.repo.write({name: "".join(lines)})

    def step(self, step):
        repo = self.repo
        self.down = self.random.choice("ab") if step == "fail" else ""
        if step == "rebase":
            repo.commit()
            repo.git("switch", "main")
            repo.commit({"one.py": "# theirs\n" + "".join(self.lines("one.py"))})
            repo.git("switch", "topic")
            repo.git("rebase", "main")
        elif step == "squash":
            repo.git("reset", "--soft", "main")
            repo.commit()
        elif step == "stash":
            repo.git("stash", "--include-untracked")
            self.check()
            repo.git("stash", "pop", check=False)
        elif step == "dismiss":
            for each in [each for each in self.result.findings if each.blocking][:1]:
                self.dismissed |= {claim.title.removeprefix("Fault") for claim in each.positions}
                self.check(dismiss={each.id: "Accepted"})
        elif step == "damage":
            for path in self.so.state.glob("changes/*.branch"):
                data = bytearray(path.read_bytes())
                data[self.random.randrange(len(data))] ^= 1
                path.write_bytes(data)
        elif step in ("fail", "kill", "staged"):
            self.edit(self.random.choice(("bug", "unguard", "fix")))
            if step == "staged":
                repo.git("add", "--all")
                with suppress(SoError):
                    review(staged=True)
            elif step == "kill":
                with suppress(Killed):
                    review(progress=kill)
        else:
            self.edit(step)

    def check(self, **options):
        self.result = review(**options)
        if self.bugs() - self.dismissed:
            assert self.result.verdict != "pass"


class Killed(BaseException):
    """Ends a round between its answers and its result."""


def kill(event):
    if event.state == "answered":
        raise Killed


@pytest.mark.parametrize("seed", range(6))
def test_no_step_passes_where_a_fresh_review_would_block(so, repo, endpoint, seed):
    repo.commit(dict.fromkeys(NAMES[:2], BASE))
    repo.git("switch", "-c", "topic")
    repo.commit({"notes.md": "A change.\n"})
    so.seat(endpoint, "a", "b")
    life = Life(repo, so, seed)
    endpoint.script["*"] = life.seat
    life.check()
    for step in life.random.choices(STEPS, k=12):
        life.step(step)
        life.check()
    life.down = ""
    for name in NAMES:
        kept = [line for line in life.lines(name) if "risk(" not in line]
        repo.write({name: "".join(kept) or BASE})
    assert review().verdict == "pass"
