import pytest
from support import reviews

MARKUP = '<img src=x onerror="document.title=1"></script>[red]r[/] [a](javascript:x) &#x202e; \x1b]0;owned\x07'


@pytest.fixture
def faulted(panel):
    """Both seats find one bug, and one of them a lesser one."""
    lesser = reviews.other_finding(severity="minor")
    panel.script["zeta-one"] = reviews.review(reviews.finding(), lesser)
    panel.script["zeta-two"] = reviews.review(reviews.finding())
    return panel


@pytest.fixture
def markup():
    return MARKUP


@pytest.fixture
def hostile(so, repo, endpoint):
    """Markup in a file's name, in its code, and in all that the seats say. Returns the name."""
    name, code = '<b id="x">[bold]&amp; #1.py', f"evil = run('{MARKUP[:-11]}')"
    repo.commit()
    repo.write({name: f"{code}\nhidden = '\u202e\x1b[31m'\n"})
    said = reviews.finding(
        file=name, line=1, quote=code, title=f"T {MARKUP}", detail=MARKUP, fix=f"![x](y) {MARKUP}"
    )
    invented = reviews.finding(file=MARKUP, title=MARKUP)
    endpoint.script["*"] = reviews.review(said, invented, reviewed=[name], strengths=[MARKUP])
    so.seat(endpoint, "zeta-one", "zeta-two")
    return name
