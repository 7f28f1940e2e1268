"""What is remembered of one change's review. It is self-contained, and holds code only in findings."""

import zlib

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from second_opinion.model.finding import Severity
from second_opinion.model.reported import Reported

VERSION = 1
_UNPACKED_LIMIT = 256 * 1024 * 1024


class Seen(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One version of a file's change, as hashes of its changed lines and of those that place them."""

    digest: str  # of the whole version. It keys the hashes, so that no line can be made to collide
    # One for each hash. A line that was read has "+" or "-", or "*" once the base has taken it in.
    # Context has " ", and "=" where it ends.
    marks: str = ""
    hashes: bytes = b""
    partial: bool = False  # some changed lines were not read
    base: str = ""  # a hash of the file without the change
    header: str = ""  # a hash of what hunks cannot show, such as a rename or a new mode
    unmasked: str = ""  # changes when a masked value does
    terms: str = ""  # a hash of the guidance, focus and evidence that it was read under
    scope: str = ""  # a hash of the narrower target that it was part of, if any


class Reader(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A seat that has answered, and how strong its review was."""

    seat: str  # a hash of its backend, model and lens
    effort: str = ""
    family: str
    fail_on: Severity
    shared: bool = False  # it was allowed to read the project
    filters: str = ""  # a hash of the filters that kept some of the change from it, if any


class FileReading(Struct, frozen=True, omit_defaults=True):
    """A version of a file, and who or what last met the file in that version."""

    seen: Seen
    readers: tuple[int, ...] = ()  # places in `Memory.readers`
    versions: tuple[str, ...] = ()  # of the change: the last one, and those that findings wait on


class Memory(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All that a later review of the same change needs. An empty one starts a review afresh."""

    id: str = ""  # shared by all rounds since the review started
    round: int = 0
    version: str = ""  # of the change, in the last round
    commit: str = ""  # the last that was reviewed, where the text of removed lines may be found
    labels: dict[str, str] = {}  # the hash of the seat behind each label that was ever dealt
    readers: tuple[Reader, ...] = ()
    files: dict[str, tuple[FileReading, ...]] = {}  # each file's newest reading is last
    findings: tuple[Reported, ...] = ()  # open and closed
    advisory: tuple[Reported, ...] = ()
    last_number: int = 0
    scopes: dict[str, str] = {}  # by ID, for findings that a narrower target raised
    judges: dict[str, tuple[str, ...]] = {}  # by ID, hashes of the seats that overruled it
    unverified: tuple[str, ...] = ()  # IDs whose verifier did not answer
    heard: tuple[str, ...] = ()  # hashes of the authors' claims that seats have answered


class Dismissal(Struct, frozen=True):
    id: str
    reason: str
    by: str = ""  # the person, where that is not the one who runs `so`


class Claim(Struct, frozen=True):
    """What an author says against findings."""

    text: str
    about: tuple[str, ...] = ()  # IDs; by default those that the text names, or else all open ones


class Carried(Struct, kw_only=True):
    """A memory that the caller keeps, in place of this machine. A review replaces `memory`.

    The same dismissals and claims may be given every time: each takes effect once.
    """

    memory: Memory = Memory()
    dismissals: tuple[Dismissal, ...] = ()
    claims: tuple[Claim, ...] = ()


class _Packed(Struct, array_like=True):
    version: int
    memory: Memory


def pack(memory: Memory) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(_Packed(VERSION, memory)))


def unpack(data: bytes) -> Memory | None:
    """Return the packed memory, or None if it is damaged or of another version."""
    stream = zlib.decompressobj()
    try:
        packed = msgspec.msgpack.decode(stream.decompress(data, _UNPACKED_LIMIT), type=_Packed)
    except (zlib.error, msgspec.DecodeError, UnicodeError):
        return None
    return packed.memory if stream.eof and packed.version == VERSION else None


def pack_within(memory: Memory, limit: int) -> bytes | None:
    """Pack a memory in `limit` bytes, or return None if its findings alone need more.

    What is given up only costs tokens later: first the line hashes of the largest files, then all
    record of what was read.
    """
    files = dict(memory.files)
    by_size = sorted(files, key=lambda path: _hash_bytes(files[path]))
    while len(data := pack(replace(memory, files=files))) > limit:
        if not files:
            return None
        if not by_size:
            files = {}
        excess = len(data) - limit
        while by_size and excess > 0:
            path = by_size.pop()
            excess -= _hash_bytes(files[path])
            files[path] = tuple(
                replace(each, seen=replace(each.seen, marks="", hashes=b"")) for each in files[path]
            )
    return data


def _hash_bytes(readings: tuple[FileReading, ...]) -> int:
    return sum(len(each.seen.hashes) for each in readings)
