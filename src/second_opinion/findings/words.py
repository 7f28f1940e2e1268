"""A finding's wording as weighted terms, and the well-known kinds of defect that it names."""

import math
import re
from functools import lru_cache

Terms = dict[str, float]

FAINT = 0.25  # the weight of a term that two different findings are likely to share

_STEM_LENGTH = 6
_WORD = re.compile(r"\w+")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
# Slow to compile, so left until it is needed.
_UNSPACED = "[\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af]"
_ENDING = re.compile(r"(?<=...)(?:ations?|ing|ed|es|s|ly|e)$")

_FILLER = """
a about after all also an and any are as at be because been before being both but by can cause causes causing could
did do does doesn don due e each eg either etc even for from g had has have how if in instead into is isn it its lead
leading leads may means might more no not now of on only or other over potential potentially rather s same should since
so some still such t than that the their them then there these they this those to use used uses using via was were what
when where whether which while will with without won would
"""
_VAGUE = """
bug call check code error fail function handle incorrect issue line missing never possible problem result return
value wrong
"""
_FILLER_WORDS = frozenset(_FILLER.split())

# Reviewers have many names for these. Each phrase is a pattern for the start of a word.
_KINDS = {
    "sql injection": r"sqli|sql.?inject|parameteri[sz]"
    r"|(concatenat|interpolat|unsaniti|unescaped|untrusted|user.(controlled|input|supplied)).{0,40}(sql|query)"
    r"|(sql|query).{0,40}(concatenat|interpolat|unsaniti|unescaped|inject|f-string|string format)",
    "command injection": r"(command|shell).?inject|shell=true|arbitrary (shell )?command",
    "code execution": r"(code|remote) execution|rce\b|arbitrary code|code inject",
    "scripting": r"xss|cross.site script|(html|script) inject|unescaped.{0,40}html",
    "traversal": r"(path|directory) traversal|escapes?.{0,30}(directory|folder)|arbitrary file",
    "secret": r"hard.?coded.{0,20}(secret|password|key|token|credential)"
    r"|(secret|password|key|token|credential).{0,20}(hard.?coded|committed)",
    "access": r"unauthori[sz]|unauthenticat|authori[sz]ation|access control|(permission|auth\w*|ownership) check|idor",
    "null": r"null|nil\b|none\b|nonetype|npe\b|undefined\b",
    "zero division": r"zerodivision|(divi[sd]\w*).{0,30}(zero|empty|\b0\b)|divisor",
    "bounds": r"off.by.one|out.of.(bounds|range)|indexerror|past the (end|last)|bounds check|fencepost|overrun"
    r"|one too (many|few|far)|(skip|miss|drop|omit)\w* the (last|first|final)",
    "overflow": r"(integer|int|arithmetic) (over|under)flow|wraps? ?around",
    "rounding": r"round(ing|s|ed)\b|(integer|floor) division|precision|floating.point",
    "sign": r"sign\b|(add|plus|increas)\w*.{0,30}(subtract|minus|reduc|decreas|deduct|lower)"
    r"|(subtract|minus|deduct)\w*.{0,30}(add|plus)",
    "inversion": r"invert|negated|backwards|flipped",
    "race": r"race\b|racy|toctou|thread.?safe|concurren|unsynchroni[sz]|without.{0,15}lock",
    "deadlock": r"deadlock",
    "resource leak": r"(resource|handle|descriptor|connection|socket|memory) leak|(never|not) (closed|released|freed)"
    r"|unclosed|left open|leaks?.{0,15}(handle|descriptor|connection|socket|memory)",
    "swallowed error": r"swallow|bare except|(error|exception|failure)s?.{0,20}(ignored|discarded|suppressed)"
    r"|(ignor|discard|suppress|hid)\w*.{0,20}(error|exception|failure)",
    "endless": r"(infinite|endless) (loop|recursion)|never (terminates|ends)|loops? forever",
    "timeout": r"time.?out",
    "await": r"await|floating promise",
    "shared default": r"mutable default|default.{0,30}shared",
    "timing": r"timing|constant.time",
}

# Code has these words too. A title that shares one with its quote may only be naming the code.
_CODE_KINDS = frozenset({"null", "timeout", "await"})

_HARM = re.compile(
    r"\b(?:crash|panic|fail|throw|rais|break|wrong|incorrect|race|deadlock|leak|inject|bypass|corrupt|los[st]|null"
    r"|nil\b|never|always)|(?:error|exception)\b"
)
_UPKEEP = re.compile(
    r"\b(?:duplicat|redundan|unused|unnecessar|readab|maintain|refactor|naming|typo|style|convention|comment|document"
    r"|docstring|tests?\b|coverage|consider)"
)


def _stem(word: str) -> str:
    return _ENDING.sub("", word)[:_STEM_LENGTH]


_VAGUE_STEMS = frozenset(map(_stem, _VAGUE.split()))


@lru_cache(maxsize=8192)
def _word_terms(word: str) -> tuple[tuple[str, float], ...]:
    if not word.isascii() and re.search(_UNSPACED, word):
        return tuple((word[index : index + 2], 1.0) for index in range(max(1, len(word) - 1)))
    parts = [part.lower() for part in _PART.findall(word)] if word.isascii() else [word.casefold()]
    stems = [_stem(part) for part in parts if part not in _FILLER_WORDS]
    if len(parts) <= 1:
        return tuple((stem, FAINT if stem in _VAGUE_STEMS else 1.0) for stem in stems)
    # An identifier counts once whole, however it is cased, and once more in parts.
    return ((f"#{''.join(parts)}", 1.0), *((stem, len(parts) ** -0.5) for stem in stems))


def terms(text: str) -> Terms:
    found: Terms = {}
    for word in _WORD.findall(text):
        for term, weight in _word_terms(word):
            if weight > found.get(term, 0):
                found[term] = weight
    return found


def unit(weights: Terms) -> Terms:
    length = math.hypot(*weights.values())
    return {term: weight / length for term, weight in weights.items()}


def cosine(a: Terms, b: Terms) -> float:
    """Return the cosine of two `unit` vectors.

    `fsum` gives the same result in any order of a set.
    """
    return math.fsum([a[term] * b[term] for term in a.keys() & b.keys()])


@lru_cache(maxsize=1024)
def kinds(title: str) -> frozenset[str]:
    text = title.lower()
    return frozenset(
        kind for kind, phrases in _KINDS.items() if re.search(rf"\b(?:{phrases})", text)
    )


def kinds_in_code(quote: str) -> frozenset[str]:
    text = quote.lower()
    return frozenset(kind for kind in _CODE_KINDS if re.search(_KINDS[kind], text))


def urgency(title: str) -> float:
    """Score a title: 1 if it speaks of harm, -0.5 if of upkeep, and their sum if of both."""
    text = title.lower()
    return bool(_HARM.search(text)) - bool(_UPKEEP.search(text)) / 2


def words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())
