"""Whatever is edited, a reader is shown it; whatever only teammates did, nobody is."""

import random

import pytest

from second_opinion.target.changes import between
from second_opinion.target.unseen import FileLines


def lines_of(base, ours):
    (file,) = between({"a.py": "".join(base)}, {"a.py": "".join(ours)})
    return FileLines(file, "")


def edited(lines, chance):
    lines = list(lines)
    at = chance.randrange(len(lines))
    kind = chance.choice(("add", "remove", "move"))
    if kind == "add":
        lines.insert(at, chance.choice(("}\n", "\n", f"new {chance.random()}\n")))
    elif kind == "remove":
        del lines[at]
    else:
        lines.insert(chance.randrange(len(lines)), lines.pop(at))
    return lines


@pytest.mark.parametrize("seed", range(4))
def test_every_edit_is_pending_and_a_shifted_base_is_not(seed):
    chance = random.Random(seed)
    for _ in range(500):
        base = [chance.choice(("}\n", "\n", f"line {n}\n")) for n in range(30)]
        first = edited(edited(base, chance), chance)
        second = edited(first, chance)
        if base in (first, second) or first == second:
            continue
        before = lines_of(base, first)
        seen = before.remember(before.marks(before.changed))
        after = lines_of(base, second)
        difference = after.compare(seen)
        assert difference.pending, (base, first, second)
        assert after.show(difference, list).hunks
        theirs = ["theirs\n"]
        assert not lines_of(theirs + base, theirs + first).compare(seen).pending
