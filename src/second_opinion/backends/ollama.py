"""Ollama's own API. Its OpenAI-compatible one cannot set the context size, and cuts a longer prompt silently."""

import os
import re
from typing import Any

from second_opinion.model.call import Call, CallError, Problem

_PORT = 11434
_STRICT_SINCE = (0, 12, 6)  # the first release that obeys `truncate` and `shift`
_REPLY_TOKENS = 8192
_FEWEST_BYTES_PER_TOKEN = 3
_MOST_LETTERS_PER_TOKEN = 8
_ALWAYS_FITS = 4096


def address(base_url: str) -> str:
    """The server's root, from `base_url`, else from OLLAMA_HOST as Ollama itself reads it."""
    url = base_url or os.environ.get("OLLAMA_HOST", "").strip().strip("\"'")
    if "://" not in url:
        host, slash, path = url.partition("/")
        if host.count(":") > 1 and not host.startswith("["):
            host = f"[{host}]"
        host = f"127.0.0.1{host}" if host[:1] in ("", ":") else host
        url = f"http://{host}{'' if re.search(r':[0-9]+$', host) else f':{_PORT}'}{slash}{path}"
    # An address to listen on, which Windows cannot connect to.
    url = re.sub(r"//0\.0\.0\.0\b", "//127.0.0.1", url)
    return re.sub(r"/(v1|api)$", "", url.rstrip("/"))


def is_cloud(model: str) -> bool:
    return model.endswith((":cloud", "-cloud"))


def too_old(version: str) -> Problem | None:
    numbers = tuple(map(int, re.findall("[0-9]{1,9}", version)[:3]))
    if not any(numbers) or numbers >= _STRICT_SINCE:  # a build from source calls itself 0.0.0
        return None
    fix = f"Update Ollama to {'.'.join(map(str, _STRICT_SINCE))} or later."
    return Problem(f"Ollama {version} cuts long prompts without saying so", fix)


def fields(call: Call) -> dict[str, Any]:
    """Ask for a window that holds the prompt and a reply, and for an error if the model has none so large."""
    needed = (
        len((call.system + call.prompt).encode(errors="replace")) // _FEWEST_BYTES_PER_TOKEN
        + _REPLY_TOKENS
    )
    window = 1 << needed.bit_length()  # few distinct sizes, because each change reloads the model
    return {
        "truncate": False,
        "shift": False,
        "options": {"num_ctx": min(window, call.seat.context_tokens or window)},
    }


def check_read(call: Call, tokens: int) -> None:
    """A second guard, for a server that ignored those fields."""
    # Runs of spaces or dashes take very few tokens.
    letters = sum(map(str.isalnum, call.system + call.prompt))
    if letters > _ALWAYS_FITS and 0 < tokens < letters / _MOST_LETTERS_PER_TOKEN:
        raise CallError(
            "context",
            f"the model read only {tokens} tokens, too few for this prompt: the server cut it",
            fix="Attach less, or use a model with a larger context window.",
        )
