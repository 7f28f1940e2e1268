"""An auditor's reply. It is read strictly: whatever could be taken two ways makes it invalid."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec import Struct

from second_opinion.findings.extract import Conflict, Object, find_objects
from second_opinion.findings.fields import MAX_SCRIPT, MAX_TEXT, Item, plain, says_nothing, text
from second_opinion.findings.inability import FIELD, UNABLE, stated_inability
from second_opinion.findings.schema import PLACE, schema_of
from second_opinion.model.finding import Finding
from second_opinion.model.reply import Contract, Reading, Unusable
from second_opinion.protocols.audit.result import AuditKind

MAX_BLOCKERS = 50

_Fields = dict[str, list[Any]]

_CHOICES = {
    "verdict": ("APPROVE", "APPROVE_WITH_CHANGES", "REJECT"),
    "verified": ("pass", "fail"),
    "anchor": ("anchored", "partial", "none"),
}
_SHAPE: Object = {
    "audit_id": "",
    "verdict": "|".join(_CHOICES["verdict"]),
    "p0": [{"id": "", "title": "", **PLACE}],
    "evidence": "",
    **PLACE,
    "verified": "|".join(_CHOICES["verified"]),
    "script": "",
    "anchor": "|".join(_CHOICES["anchor"]),
    "unanchored_claims": [""],
    "lit_conflicts": "",
    "p1": [""],
    "recommend": "",
    "delta": "",
    FIELD: "",
}
_NOT_FOR = {
    "claim": ("verified", "script"),
    "code": ("anchor", "unanchored_claims", "lit_conflicts"),
    "mixed": (),
}
_REQUIRED = ("verdict", "p0", "evidence", "verified", "anchor", "unanchored_claims")
_DECISIVE = ("verdict", "p0", "verified", "anchor", "audit_id", "delta", "script")
_VERBATIM = ("quote", "script")
_NO_ENTRY = ("", "none", "n/a")
_PLACEHOLDER = re.compile(
    r"(?i)[.…]+|<[^<>]*>|\W*(?:todo|tbd|pending|placeholder|in progress)\W*"
    r"|\W*(?:I(?: am|.m) )?still (?:working|reviewing|reading|checking|running|analy[sz]ing)\b.{0,80}"
)
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f]")
_VERDICT = re.compile(
    r'(?im)(?:^[ \t>*#_-]{0,20}verdict|"verdict")[ *_]{0,9}:[ \t"*_]{0,9}(approve\w*|reject|block)'
)
_COLONS = str.maketrans("\u2236\ua789", "::")  # the lookalikes that NFKC leaves alone


class Objection(Struct, frozen=True):
    id: str  # of a blocker that is already numbered, if the seat restates one
    finding: Finding


class AuditReply(Struct, frozen=True, kw_only=True):
    audit_id: str
    verdict: str
    p0: tuple[Objection, ...]
    evidence: str
    file: str
    line: int
    quote: str
    verified: str
    script: str
    anchor: str
    unanchored_claims: tuple[str, ...]
    lit_conflicts: str
    p1: tuple[str, ...]
    recommend: str
    delta: str  # empty unless it says something


def shape(kind: AuditKind, *, prove: bool) -> Object:
    """Return the blank reply, from which both the prompt's example and the schema are made."""
    return {
        name: v
        for name, v in _SHAPE.items()
        if name not in _NOT_FOR[kind] and (prove or name != "script")
    }


def contract(kind: AuditKind, *, prove: bool) -> Contract[AuditReply]:
    """Return the contract for an auditor's reply.

    An invalid reply is read with a loss, so that the blockers in it are not lost.
    """
    return Contract(partial(_read, kind), schema_of(shape(kind, prove=prove)))


def _read(kind: AuditKind, answer: str) -> Reading[AuditReply]:
    found = find_objects(answer, ("verdict", "p0"))
    blocks = list(filter(None, map(_block, found.value)))
    if not blocks:
        raise Unusable('the answer holds no JSON object with a "verdict"')
    fields = blocks[0]

    def one(name: str) -> Any:
        return fields.get(name, [None])[0]

    def text_of(name: str) -> str:
        if name in _NOT_FOR[kind]:
            return ""
        return "\n".join(text(value, MAX_TEXT).strip() for value in fields.get(name, ()))

    def if_meaningful(name: str) -> str:
        return "" if says_nothing(text_of(name)) else text_of(name)

    def choice(name: str) -> str:
        return next((each for each in _CHOICES[name] if each.lower() == text_of(name).lower()), "")

    def entries(name: str) -> tuple[str, ...]:
        if name in _NOT_FOR[kind]:
            return ()
        listed = [entry for value in fields.get(name, ()) for entry in _entries(value)]
        return tuple(filter(None, map(_title, listed[:MAX_BLOCKERS])))

    p0 = [entry for block in blocks for value in block.get("p0", ()) for entry in _entries(value)]
    reply = AuditReply(
        audit_id=text_of("audit_id"),
        verdict=choice("verdict"),
        p0=tuple(dict.fromkeys(filter(None, map(_objection, p0[:MAX_BLOCKERS])))),
        evidence=text_of("evidence"),
        file=text(one("file"), MAX_TEXT),
        line=Item({"line": one("line")}).line,
        quote=text(one("quote"), MAX_TEXT),
        verified=choice("verified"),
        script=text(one("script"), MAX_SCRIPT),
        anchor=choice("anchor"),
        unanchored_claims=entries("unanchored_claims"),
        lit_conflicts=if_meaningful("lit_conflicts"),
        p1=entries("p1"),
        recommend=if_meaningful("recommend"),
        delta=if_meaningful("delta"),
    )
    if stated_inability(found.value, ("verdict", "p0")):
        return Reading(reply, UNABLE)
    return Reading(reply, found.loss or next(_flaws(kind, answer, blocks, reply), ""))


def _block(value: Object) -> _Fields | None:
    """Return all the values that an object gives each field, if it gives a verdict.

    A bare wrapper is shed.
    """
    if (
        len(value) == 1
        and not isinstance(value, Conflict)
        and isinstance(inner := next(iter(value.values())), dict)
    ):
        value = inner
    fields: _Fields = {}
    for key, field in (
        *value.items(),
        *(value.other.items() if isinstance(value, Conflict) else ()),
    ):
        if field not in (values := fields.setdefault(_name(key), []))[:2]:
            values.append(field)
    is_echo = fields.get("verdict") == [_SHAPE["verdict"]] and fields.get("evidence") == [""]
    return fields if fields.keys() & {"verdict", "p0"} and not is_echo else None


def _flaws(kind: AuditKind, answer: str, blocks: list[_Fields], read: AuditReply) -> Iterator[str]:
    """Yield each reason why the reply is invalid.

    None of these holds a word of the model's, so they are safe to show and to send back.
    """
    fields = blocks[0]
    if any(block != fields for block in blocks):
        yield "it gives two different verdicts"
    if fields.keys() - _SHAPE.keys():
        yield "it has a field that was not asked for"
    for name in (name for name in _REQUIRED if name not in _NOT_FOR[kind]):
        if name not in fields or any(
            value is None or not str(value).strip() for value in fields[name]
        ):
            yield f'"{name}" is missing or empty'
    for name, values in fields.items():
        if len(values) > 1 and (
            name in _DECISIVE or len({says_nothing(text(v, MAX_TEXT)) for v in values}) > 1
        ):
            yield f'"{name}" is given twice, with different values'
        if (
            name in _CHOICES
            and name not in _NOT_FOR[kind]
            and not (getattr(read, name) and isinstance(values[0], str))
        ):
            yield f'"{name}" is not exactly one of {", ".join(_CHOICES[name])}'
        for prose in () if name in _VERBATIM else _strings(values):
            if _CONTROL.search(prose):
                yield f'"{name}" holds a control character'
            if _PLACEHOLDER.fullmatch(prose.strip()):
                yield f'"{name}" holds a placeholder'
    if says_nothing(read.evidence):
        yield '"evidence" says nothing'
    for name in (name for name in ("p0", "unanchored_claims") if name not in _NOT_FOR[kind]):
        listed = [entry for value in fields.get(name, ()) for entry in _entries(value)]
        if len(listed) > MAX_BLOCKERS:
            yield f'"{name}" has over {MAX_BLOCKERS} entries'
        if not all(_title(entry) and not isinstance(entry, Conflict) for entry in listed):
            yield f'an entry of "{name}" is unreadable'
    if any(len(script) > MAX_SCRIPT for script in _strings(fields.get("script"))):
        yield '"script" is too long'
    shown = "\n".join(plain(answer.rpartition("</think>")[2]).translate(_COLONS).splitlines())
    stated = {match[1].upper() for match in _VERDICT.finditer(shown.replace(_SHAPE["verdict"], ""))}
    if stated - {read.verdict}:
        yield "it states another verdict outside its JSON object"


def _entries(value: Any) -> list[Any]:
    """Return the items of a list, or of a text split at semicolons. "none" is no item."""
    if isinstance(value, list):
        items = value
    elif isinstance(value, str):
        items = value.split(";")
    else:
        items = [value]
    return [
        each
        for each in items
        if not isinstance(each, str) or each.strip(" \t\r\n.").lower() not in _NO_ENTRY
    ]


def _objection(entry: Any) -> Objection | None:
    item = Item(entry if isinstance(entry, dict) else {"title": entry})
    finding = item.finding() or (Finding(title=item.id) if item.id else None)
    return Objection(item.id, finding) if finding else None


def _title(entry: Any) -> str:
    if not isinstance(entry, dict):
        return text(entry, MAX_TEXT).strip()
    objection = _objection(entry | {"problem": entry.get("claim")})
    return objection.finding.title if objection else ""


def _strings(value: Any, depth: int = 4) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif depth and isinstance(value, list | dict):
        children = (
            [v for key, v in value.items() if key not in _VERBATIM]
            if isinstance(value, dict)
            else value
        )
        for child in children:
            yield from _strings(child, depth - 1)


def _name(key: str) -> str:
    return re.sub(r"[\s-]+", "_", plain(key[:100]).strip().lower())
