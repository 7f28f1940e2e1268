"""An audit's blockers, under IDs that never change."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from second_opinion.findings.finding_list import Locate
from second_opinion.findings.merge import merge
from second_opinion.model.finding import Finding, Place
from second_opinion.protocols.audit.reply import Objection
from second_opinion.protocols.audit.result import Blocker

_ON_FILE = "\0"  # the key under which numbered blockers take part in a merge


def placed(objection: Objection, locate: Locate) -> Objection:
    """With the place where its quote was found, or else with no quote."""
    said = objection.finding
    found = locate(said.file, said.line, said.quote)
    if isinstance(found, Place):
        return replace(
            objection, finding=replace(said, file=found.file, line=found.line, quote=found.quote)
        )
    return replace(objection, finding=replace(said, quote=""))


def restate(
    known: Sequence[Blocker], raised: Mapping[str, Sequence[Objection]], *, whole: bool
) -> list[Blocker]:
    """The blockers after a round in which seats `raised` these. Only a `whole` round can let one lapse."""
    blockers = {each.id: replace(each, held_by=()) if whole else each for each in known}
    on_file = {
        each.id: Finding(title=each.title, file=each.file, line=each.line, quote=each.quote)
        for each in known
    }
    numbered = {id(finding): name for name, finding in on_file.items()}
    held = [
        (each.id, label, each.finding)
        for label, own in raised.items()
        for each in own
        if each.id in on_file
    ]
    loose = {
        label: [each.finding for each in own if each.id not in on_file]
        for label, own in raised.items()
    }
    for group in merge({_ON_FILE: list(on_file.values()), **loose}):
        name = next(
            (numbered[id(finding)] for key, finding in group.members if key == _ON_FILE), ""
        )
        if not name:
            name, lead = f"F{len(blockers) + 1}", group.lead
            blockers[name] = Blocker(
                id=name, title=lead.title, file=lead.file, line=lead.line, quote=lead.quote
            )
        held += [(name, label, finding) for label, finding in group.members if label != _ON_FILE]
    for name, label, finding in held:
        each = blockers[name]
        if finding.quote and not each.quote:
            each = replace(each, file=finding.file, line=finding.line, quote=finding.quote)
        blockers[name] = replace(
            each, raised_by=_with(each.raised_by, label), held_by=_with(each.held_by, label)
        )
    return [
        replace(each, status="open" if each.held_by else "not_restated")
        for each in blockers.values()
    ]


def _with(labels: tuple[str, ...], label: str) -> tuple[str, ...]:
    return tuple(sorted({*labels, label}))
