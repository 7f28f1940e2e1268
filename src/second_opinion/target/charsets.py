"""Guesses the encoding of text that is not UTF-8."""

import re

from second_opinion.masking import mask_reporting

# The everyday characters of each double-byte encoding. Short texts are valid in most of them, and this breaks the tie.
_EVERYDAY = {
    "cp932": rb"[\x81-\x83\x88-\x98][\x40-\xfc]",
    "gb18030": rb"[\xa1-\xa3\xb0-\xd7][\xa1-\xfe]",
    "cp949": rb"[\xa1\xb0-\xc8][\xa1-\xfe]",
    "euc_jp": rb"[\xa1\xa3-\xa5\xb0-\xcf][\xa1-\xfe]",
    "cp950": rb"[\xa1\xa4-\xc6][\x40-\xfe]",
}
# All of these read ASCII as ASCII, so a wrong guess cannot change the code around the foreign words.
_CODECS = (
    "cp1252",
    "cp1251",
    "cp1250",
    "koi8_r",
    "cp1253",
    "cp1254",
    "cp1255",
    "cp1256",
    "cp874",
    *_EVERYDAY,
)
_SAMPLE_LINES = 200


def guess(data: bytes) -> str | None:
    """Return the likeliest encoding of bytes that are not UTF-8, or None if they are best shown as escapes."""
    sample = b"\n".join([line for line in data.split(b"\n") if not line.isascii()][:_SAMPLE_LINES])
    as_utf8 = sample.decode(errors="replace")
    strays = as_utf8.count("\ufffd")
    # UTF-8, but for a stray byte.
    if len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) >= 2 * strays:
        return None
    from charset_normalizer import from_bytes

    ranked = [
        (
            not _is_everyday(sample, codec),
            round(match.chaos, 1),
            -match.coherence,
            _CODECS.index(codec),
            codec,
        )
        for match in from_bytes(sample, cp_isolation=list(_CODECS), threshold=0.5)
        for codec in match.could_be_from_charset
        if codec in _CODECS
    ]
    return next((rank[-1] for rank in sorted(ranked) if fits(data, rank[-1])), None)


def fits(data: bytes, codec: str) -> bool:
    """Say whether `codec` reads all of `data`, and leaves every key where masking finds it."""
    try:
        text = data.decode(codec)
    except UnicodeDecodeError:
        return False
    # A stray byte before a key would swallow its first letter.
    return len(mask_reporting(text)[1]) >= len(mask_reporting(data.decode(errors="replace"))[1])


def _is_everyday(sample: bytes, codec: str) -> bool:
    if codec not in _EVERYDAY:
        return False
    rest = re.sub(rb"(?<![A-Za-z\x80-\xff])(?:%b)+" % _EVERYDAY[codec], b"", sample)
    return _high_bytes(rest) * 4 <= _high_bytes(sample)


def _high_bytes(data: bytes) -> int:
    return len(data) - len(data.decode("ascii", "ignore"))
