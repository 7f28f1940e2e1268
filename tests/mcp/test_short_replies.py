"""What an agent reads of a review."""

import json

from support import shop
from support.endpoint import Status
from support.mcp_client import calls


def parts(reply):
    data = json.dumps(reply.structured_content, separators=(",", ":"), ensure_ascii=False)
    return reply.content[0].text, data


def test_either_part_has_open_findings_in_full_and_closed_ones_as_a_line(so, repo, endpoint):
    so.seat(endpoint, "a", "b", "c")
    shop.plant(repo, endpoint)
    (first,) = calls(("review", {}))
    findings = first.structured_content["findings"]
    assert shop.BLOCKING[0]["replacement"] in [each.get("replacement") for each in findings]
    for part in parts(first):
        assert all(part.count(each["detail"]) == 1 for each in shop.BLOCKING + shop.MINOR)
        assert "call resume" in part

    shop.mend(repo, endpoint, findings, but={"F4", "F5"})
    (second,) = calls(("resume", {"run": "last", "action": "recheck"}))
    assert second.structured_content["verdict"] == "pass"
    assert len(second.structured_content["closed"]) == 9
    for part in parts(second):
        for each in findings:
            assert part.count(each["title"]) == 1
            assert (each["detail"] in part) == (each["id"] in ("F4", "F5"))
        assert not [
            word for word in ("held_on", "digest", "tokens", str(repo.root)) if word in part
        ]
    assert len("".join(parts(second)).encode()) < 4000


def test_either_part_says_why_nobody_answered(panel):
    panel.script = {"*": Status(401)}
    (reply,) = calls(("review", {}))
    for part in parts(reply):
        assert "No panelist answered" in part and "lab:a" in part and "not a pass" in part
