"""Guesses from their names which of a provider's models would review best."""

import re
from collections import Counter
from collections.abc import Sequence

from second_opinion.model.family import known_family

# Words of a model's name, not model IDs, so that new releases need no change here.
_NOT_FOR_CHAT = re.compile(
    r"embed|rerank|\bbge\b|minilm|tts|whisper|transcri|audio|realtime|\blive\b|imag|dall|video"
    r"|\bveo\b|sora|moderation|guard|search|computer-use|robotics|\bocr\b|voxtral|orpheus"
)
_SPECIAL = re.compile(r"\b(?:mini|micro|nano|lite|flash|fast|haiku|small|tiny|oss|gemma)\b")
_VERSION = re.compile(r"(?<![\d.])\d(?:[.-]\d)?(?![\dbx]|\.\d+b)")  # neither a date nor a size
_BILLIONS = re.compile(r"(?<![\w.])(\d{1,4}(?:\.\d)?)b\b")


def can_chat(model: str) -> bool:
    """Say whether a listed name can be a seat's model."""
    return model.isprintable() and model[:1] not in "-" and not _NOT_FOR_CHAT.search(model.lower())


def ranked(models: Sequence[str]) -> list[str]:
    """Sort models best first.

    The family with the most models leads; then full size, the newest, the largest, the plainest name.
    """
    members = Counter(filter(None, map(known_family, models)))

    def rank(model: str) -> tuple[int, str, bool, float, float, int]:
        name = model.lower().rpartition("/")[2]
        family = known_family(model)
        version = float(found[0].replace("-", ".")) if (found := _VERSION.search(name)) else 0
        billions = float(found[1]) if (found := _BILLIONS.search(name)) else 0
        special = bool(_SPECIAL.search(name))
        return -members[family], family, special, -version, -billions, len(name)

    return sorted(models, key=rank)
