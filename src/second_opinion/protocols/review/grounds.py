"""Whether a quote can support the ruling that closes a finding."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from second_opinion.findings.quotes import QuoteIndex
from second_opinion.findings.words import terms
from second_opinion.model.finding import NotFound, Place
from second_opinion.model.reported import Reported
from second_opinion.model.target import TargetFile
from second_opinion.prompts.listing import Listing, Spot

_PROSE = re.compile(
    r"(?i)(?!requirements|constraints|cmakelists|robots).*\.(?:md|markdown|txt|rst|adoc|org|tex)"
    r"|readme|license|notice|changelog|changes|todo|notes|authors"
)
_COMMENT = re.compile(r"(?:#+|//+|/?\*+|--)(?:\s|$)|<!--|\*/$")
_KEYWORDS = terms(
    "class const def else export false from func function import let new null return self true var"
)
_NEAR = 10  # lines
REACH = 40


def is_prose(path: str) -> bool:
    return bool(_PROSE.fullmatch(posixpath.basename(path)))


def code_around(listing: Listing, spot: Spot) -> str:
    return "\n".join(row.partition("|")[2] for row in listing.around(spot, REACH))


def bears_on(finding: Reported, path: str, *, around_finding: str, around_quote: str) -> bool:
    """Say whether text in `path` can settle anything about the finding.

    Its own file can, and code that it cites. Prose cannot settle a claim about code that does
    not name it. Other files need a name in common.
    """
    if path == finding.file:
        return True
    if not is_prose(path) and any(place.file == path for place in finding.support):
        return True
    claims = (
        " ".join(f"{each.title} {each.detail}" for each in finding.positions) + f" {finding.fix}"
    )
    if is_prose(path) and not is_prose(finding.file):
        stem = _stem(path)
        name = stem if stem.isupper() else posixpath.basename(path)  # README needs no suffix
        return name.lower() in claims.lower()
    here = _names(f"{_stem(finding.file)} {finding.quote} {claims} {around_finding}")
    return not here.isdisjoint(_names(f"{_stem(path)} {around_quote}"))


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def _names(text: str) -> set[str]:
    return {term for term in terms(text).keys() - _KEYWORDS.keys() if not term.isdigit()}


class Edits:
    """The lines that were added and removed between two versions of a target."""

    def __init__(self, changes: Sequence[TargetFile]) -> None:
        self._index = QuoteIndex(changes, lambda _: None, lambda: ())
        self._added = {file.path: _marked(file, "+") for file in changes}
        self._removed = {file.path: set(_marked(file, "-").values()) for file in changes}
        for file in changes:
            if file.status == "deleted":
                self._forget_moved(file.path)

    def __bool__(self) -> bool:
        return bool(self._added)

    def locate(self, file: str, line: int, quote: str) -> Place | NotFound:
        """Find a quote among the edits, which alone still hold the lines that were removed."""
        return self._index.locate(file, line, quote)

    def support(self, finding: Reported, place: Place) -> bool:
        """Say whether a claim that the finding is fixed, made at `place`, rests on changed code."""
        span = range(place.line, place.end_line + 1) if place.side == "new" else ()
        added = self._added.get(place.file, {})
        changed = [added[number] for number in span if number in added]
        if finding.side == "new":  # its own line coming back, or moving, is no fix
            changed = [line for line in changed if line not in _lines(finding.quote)]
        changed += self._gone(place.file, place.quote)
        # Where the faulty line was taken out, what is left to quote is its surroundings.
        if place.file == finding.file and abs(place.line - finding.line) <= _NEAR:
            changed += self._gone(finding.file, finding.quote)
        about_words = is_prose(place.file) or all(map(_COMMENT.match, _lines(finding.quote)))
        return any(about_words or not _COMMENT.match(line) for line in changed)

    def _gone(self, path: str, quote: str) -> list[str]:
        removed = self._removed.get(path, set())
        return [line for line in _lines(quote) if line in removed]

    def _forget_moved(self, deleted: str) -> None:
        """Drop the edits that only move a deleted file's lines, as a rename does."""
        gone = self._removed[deleted]
        self._removed[deleted] = gone - {
            line for lines in self._added.values() for line in lines.values()
        }
        for path, lines in self._added.items():
            self._added[path] = {number: line for number, line in lines.items() if line not in gone}


def _marked(file: TargetFile, wanted: str) -> dict[int, str]:
    """Return the added or removed lines, less those that only gained spaces at their end."""
    rows = [row for hunk in file.hunks for row in hunk.rows()]
    removed = {row.text for row in rows if row.mark == "-"}
    added = {row.text for row in rows if row.mark == "+"}
    padded = {text.rstrip() for text in added if text != text.rstrip()} & removed
    return {
        row.number: row.text.strip()
        for row in rows
        if row.mark == wanted and row.text.strip() and row.text.rstrip() not in padded
    }


def _lines(quote: str) -> Iterable[str]:
    return filter(None, map(str.strip, quote.split("\n")))
