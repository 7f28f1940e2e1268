"""Merge findings that describe one defect, and rank them by agreement."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import NamedTuple

from second_opinion.findings.likeness import Comparable, likeness
from second_opinion.model.finding import SEVERITIES, Finding, Merged

_ALL_PAIRS = 150  # up to this many distinct findings, each is compared with every other
# Past that, with this many that follow it by place and under each of its rarest terms.
_NEIGHBOURS = 6
_RARE_TERMS = 3
# How many members speak for a group; only a panel of more families has larger groups.
_WITNESSES = 4
_KNOWN = "\0"  # the key under which findings that are already numbered take part in a merge


class _Raised(NamedTuple):
    key: str
    position: int  # in its own review
    finding: Finding
    claim: Comparable


def merge(findings: Mapping[str, Sequence[Finding]]) -> list[Merged]:
    """Return one entry for each defect, those that most keys raised first.

    Each key counts as a family. Titles are enough; place and detail are used where they are given.
    In doubt, findings stay apart.
    """
    copies: dict[tuple[str, int, str, str, str], list[_Raised]] = {}
    for key, review in findings.items():
        for position, f in enumerate(review):
            same = copies.setdefault((f.file, f.line, f.title, f.quote, f.detail), [])
            same.append(_Raised(key, position, f, same[0].claim if same else Comparable(f)))
    # Sorted by content, so that neither the names nor the order of the keys can break a tie.
    raised = [copies[content] for content in sorted(copies)]
    groups = [
        sorted((one for index in group for one in raised[index]), key=_lead_order)
        for group in _groups(raised)
    ]
    return [
        Merged(lead=group[0].finding, members=tuple((one.key, one.finding) for one in group))
        for group in sorted(groups, key=_rank)
    ]


def merge_with_known(
    findings: Mapping[str, Sequence[Finding]], known: Sequence[Finding]
) -> Iterator[tuple[int | None, Merged]]:
    """Merge new findings, and yield each group with the index of the `known` one it restates.

    A group holds only new findings, its lead first. The index is None for a new defect.
    """
    indexes = {id(finding): index for index, finding in enumerate(known)}
    for group in merge({_KNOWN: known, **findings}):
        restated = [indexes[id(finding)] for key, finding in group.members if key == _KNOWN]
        new = tuple((key, finding) for key, finding in group.members if key != _KNOWN)
        if new:
            yield restated[0] if restated else None, Merged(lead=new[0][1], members=new)


def _groups(raised: Sequence[Sequence[_Raised]]) -> Iterable[list[int]]:
    """Group the indexes of findings that are alike.

    The surest pairs join first, and two groups only if their members are all alike, so no chain
    forms.
    """
    claims = [copies[0].claim for copies in raised]
    keys = [{one.key for one in copies} for copies in raised]

    def score(a: int, b: int) -> float:
        return likeness(claims[a], claims[b], one_reviewer=not keys[a].isdisjoint(keys[b]))

    group_of = [[index] for index in range(len(claims))]
    for _, a, b in sorted((-value, a, b) for a, b in _pairs(claims) if (value := score(a, b))):
        large, small = sorted((group_of[a], group_of[b]), key=len, reverse=True)
        if large is not small and all(
            score(x, y) for x, y in product(large[:_WITNESSES], small[:_WITNESSES])
        ):
            large += small
            for index in small:
                group_of[index] = large
    return [group for index, group in enumerate(group_of) if group[0] == index]


def _pairs(claims: Sequence[Comparable]) -> Iterable[tuple[int, int]]:
    """Return the pairs worth comparing. `claims` are in order of place."""
    if len(claims) <= _ALL_PAIRS:
        return combinations(range(len(claims)), 2)
    holders: dict[str, list[int]] = {}
    for index, claim in enumerate(claims):
        for term in claim.title:
            holders.setdefault(term, []).append(index)
    lists: dict[str, list[int]] = {"": list(range(len(claims)))}
    for index, claim in enumerate(claims):
        shared = sorted(
            (len(holders[term]), term) for term in claim.title if len(holders[term]) > 1
        )
        for _, term in shared[:_RARE_TERMS]:
            lists.setdefault(term, []).append(index)
    return {
        (a, b)
        for row in lists.values()
        for at, a in enumerate(row, 1)
        for b in row[at : at + _NEIGHBOURS]
    }


def _lead_order(one: _Raised) -> tuple[object, ...]:
    """Order a group: the gravest, then the earliest in its own review, then the fullest."""
    return (
        SEVERITIES.index(one.finding.severity),
        one.position,
        -one.claim.fullness,
        repr(one.finding),
    )


def _rank(group: Sequence[_Raised]) -> tuple[object, ...]:
    """Order groups by agreement, then severity, then promise.

    Findings that come early, say much and speak of harm hold up best.
    """
    promise = math.fsum(
        one.claim.fullness + one.claim.urgency - math.log1p(one.position) for one in group
    ) / len(group)
    families = len({one.key for one in group})
    return -families, SEVERITIES.index(group[0].finding.severity), -promise, _lead_order(group[0])
