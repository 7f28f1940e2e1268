"""`so fix` ends with the step that the report names."""

import re

import pytest
from support import reviews


@pytest.mark.parametrize(("flags", "start"), [([], "so review"), (["-f", "app.py"], "so recheck ")])
def test_a_fix_ends_with_the_reports_next_step(so, panel, flags, start):
    panel.script = {"*": reviews.review(reviews.finding(replacement=f"    {reviews.SAFE}"))}
    step = re.search(r"then run `?(so [\w ]+)", so("review", *flags).out)[1]
    assert step.startswith(start)
    assert so("fix", "--yes").out.endswith(f"Only a review closes a finding: {step}\n")
