"""Hidden lines at the top of what we post, by which a later run knows it again."""

import base64
import hashlib
import re
from collections.abc import Mapping

from second_opinion.github.model import Pull

_MARK = re.compile(r"<!-- so:(\w+) (\S+) -->(?:\r?\n|\Z)")
_CHECK_BYTES = 12


def marked(marks: Mapping[str, str], text: str) -> str:
    """Put the marks that have a value before the text. A blank line keeps the text from adding any."""
    lines = [f"<!-- so:{name} {value} -->\n" for name, value in marks.items() if value]
    return f"{''.join(lines)}\n{text}"


def marks_of(body: str) -> dict[str, str]:
    marks = {}
    position = 0
    while found := _MARK.match(body, position):
        marks[found[1]] = found[2]
        position = found.end()
    return marks


def seal(pull: Pull, data: bytes) -> str:
    """Encode data as a mark's value, with a checksum that ties it to this pull request.

    It is no signature: who wrote a post is for GitHub to say.
    """
    return base64.b64encode(_checksum(pull, data) + data).decode()


def unseal(pull: Pull, value: str) -> bytes | None:
    """Return sealed data, or None if it is damaged or another pull request's."""
    try:
        sealed = base64.b64decode(value, validate=True)
    except ValueError:
        return None
    data = sealed[_CHECK_BYTES:]
    return data if sealed[:_CHECK_BYTES] == _checksum(pull, data) else None


def _checksum(pull: Pull, data: bytes) -> bytes:
    return hashlib.sha256(f"{pull.key}\0".encode() + data).digest()[:_CHECK_BYTES]
