"""What the user is told of a seat before agreeing to it."""

import pytest

from second_opinion.backends import open_backend
from second_opinion.model.seat import BackendConfig, Seat


def test_a_proposed_google_seat_comes_with_its_terms(so, tmp_path):
    program = tmp_path / "bin/gemini"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\necho 0.72.0\n")
    program.chmod(0o755)
    env = {"GEMINI_API_KEY": "dummy", "PATH": f"{program.parent}:/usr/bin:/bin"}
    so.configure({"backends": {"google": {"base_url": "none://nowhere"}}})
    done = so("ask", "Well?", env=env)
    assert "Nothing was sent" in done.err and "may train on" in done.err


@pytest.mark.parametrize(("name", "warns"), [("google", True), ("vertex", False), ("xai", False)])
def test_only_googles_own_api_has_an_unpaid_tier(name, warns):
    traits = open_backend(name, BackendConfig()).traits(Seat(backend=name, model="m"))
    assert (bool(traits.caution), traits.retention) == (warns, "")
