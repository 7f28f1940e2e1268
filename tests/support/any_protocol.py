"""A mock seat that answers any protocol. Run as a program, it reads the prompt on stdin."""

import json
import re
import sys


def answer(prompt, *, objects=False):
    """A well-formed reply to whichever protocol is asking. With `objects`, one that finds fault."""
    shown = re.search(
        r'<(?:file|excerpt)-\w+ path="([^"]+)".*\n(?:[^<].*\n)*?\+?(\d+)\| *(\S.{11,200})', prompt
    )
    place = {"file": shown[1], "line": int(shown[2]), "quote": shown[3]} if shown else {}
    shape = max(('"reviewed"', '"rulings"', '"proofs"', '"audit_id"', "Markdown"), key=prompt.rfind)
    if shape not in prompt or shape == "Markdown":
        return 'An opinion. {"points": ["One point."], "accept": [], "withdraw": []}'
    if shape == '"reviewed"':
        finding = place | {
            "severity": "blocker",
            "title": "This line loses data",
            "detail": "It always does.",
        }
        files = re.findall(r'<file-\w+ path="([^"]+)"', prompt)
        return json.dumps(
            {"reviewed": files, "strengths": [], "findings": [finding] * (objects and bool(place))}
        )
    if shape == '"proofs"':
        return json.dumps({"proofs": [{"id": "F1", "script": "exit 1", "patch": ""}]})
    if shape == '"audit_id"':
        return json.dumps(_audit(prompt, place, objects))
    agrees, holds = re.findall(r'"stance":"(\w+)\|(\w+)', prompt)[-1]
    stance = {"confirm": "confirm"}.get(agrees, holds if objects else agrees)
    names = dict.fromkeys(re.findall(r'<(?:finding|check)-\w+ id="(\w+)"', prompt))
    return json.dumps(
        {
            "rulings": [place | {"id": n, "stance": stance, "reason": "See it."} for n in names],
            "findings": [],
        }
    )


def _audit(prompt, place, objects):
    return place | {
        "audit_id": re.findall(r'"audit_id":"(.*?)"', prompt)[-1],
        "verdict": "REJECT" if objects else "APPROVE",
        "p0": [place | {"id": "", "title": "This line loses data"}] * objects,
        "evidence": "I traced line 1 and its 2 callers.",
        "anchor": "anchored",
        "unanchored_claims": [],
    }


if __name__ == "__main__":
    print(answer(sys.stdin.read(), objects=sys.argv[1:] == ["objects"]))
