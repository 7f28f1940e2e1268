"""The hint that follows a mistyped word."""

from collections.abc import Iterable


def nearest(word: str, valid: Iterable[str]) -> str:
    """Return a hint that names the closest valid word."""
    from difflib import get_close_matches

    words = sorted(valid)
    if close := get_close_matches(word.lower(), words, n=1, cutoff=0.5):
        return f"Did you mean {close[0]!r}?"
    return f"Valid: {', '.join(words)}." if words else "None is configured."
