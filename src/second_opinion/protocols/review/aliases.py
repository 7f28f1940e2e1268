"""Keeps family names out of a memory that leaves this machine, as one that is posted does."""

from collections.abc import Callable

from msgspec.structs import replace

from second_opinion.model.family import possible_families
from second_opinion.model.memory import Memory
from second_opinion.model.reported import Reported
from second_opinion.model.seat import Panel
from second_opinion.target.files import digest

_PREFIX = "#"


def without_families(memory: Memory) -> Memory:
    return _renamed(memory, _alias)


def with_families(memory: Memory, panel: Panel) -> Memory:
    """Put back each family that could answer for the panel. Any other's alias serves as its name."""
    names = {_alias(family): family for family in possible_families(panel)}
    return _renamed(memory, lambda alias: names.get(alias, alias))


def _alias(family: str) -> str:
    if not family or family.startswith(_PREFIX):
        return family
    return f"{_PREFIX}{digest([family])[:12]}"


def _renamed(memory: Memory, rename: Callable[[str], str]) -> Memory:
    def in_finding(finding: Reported) -> Reported:
        positions = (replace(each, family=rename(each.family)) for each in finding.positions)
        return replace(finding, positions=tuple(positions))

    return replace(
        memory,
        readers=tuple(replace(each, family=rename(each.family)) for each in memory.readers),
        findings=tuple(map(in_finding, memory.findings)),
        advisory=tuple(map(in_finding, memory.advisory)),
    )
