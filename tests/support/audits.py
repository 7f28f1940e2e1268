"""Scripted auditors, on the change in `reviews.py`."""

import re

from support.reviews import BUG, OTHER

BLOCKER = {
    "id": "",
    "title": "SQL injection in find_user",
    "file": "app.py",
    "line": 4,
    "quote": BUG,
}
REJECT = {"verdict": "REJECT", "p0": [BLOCKER]}
APPROVAL = {
    "audit_id": "",
    "verdict": "APPROVE",
    "p0": [],
    "evidence": "Line 8 divides the sum by the count.",
    "file": "app.py",
    "line": 8,
    "quote": OTHER,
    "verified": "pass",
    "anchor": "anchored",
    "unanchored_claims": [],
    "delta": "",
}


def audit_id(request):
    return re.findall(r'"audit_id":"(\w+)"', request.text)[-1]


def says(**changes):
    """A step that answers with an approval, bound to the request's audit and round, and then changed."""
    return lambda request: APPROVAL | {"audit_id": audit_id(request)} | changes
