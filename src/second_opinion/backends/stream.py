"""Reads a chat reply: server-sent events, Ollama's JSON lines, or one JSON document."""

import io
import json
import re
from collections.abc import Callable, Iterator
from typing import IO, Any

from second_opinion.backends.failures import stopped
from second_opinion.model.call import Usage
from second_opinion.process import OUTPUT_LIMIT

_EVENT_LIMIT = OUTPUT_LIMIT * 5 // 4  # a whole answer, with its escapes and its envelope
_WHOLE = ("stop", "end_turn", "stop_sequence", "eos", "eos_token")
_FILTERED = ("content_filter", "refusal", "safety", "recitation", "prohibited_content", "blocklist")
_OLLAMA_COUNTS = ("prompt_eval_count", "eval_count", "prompt_eval_cached_count")
_TICKS_PER_USD = 10**10
_UNREADABLE = object()


class Reply:
    """What has arrived so far. It stays usable when `read` is broken off."""

    def __init__(self, activity: Callable[[str], None] = lambda _: None) -> None:
        self.model = ""
        self.usage = Usage()
        self.finish = ""
        self.refusal = ""
        self.error: object = None  # one that came inside a successful response
        self.stray = ""  # the first text that belonged to none of the formats
        self._text = bytearray()
        self._lost_event = False
        self._activity = activity
        self._doing = ""

    @property
    def text(self) -> str:
        # JSON can spell one character as two halves, and a server can send them in separate events.
        halves = self._text.decode(errors="surrogatepass")
        text = halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return _without_thinking(text)

    @property
    def whole(self) -> bool:
        return self.finish in _WHOLE and not self._lost_event

    @property
    def refused(self) -> bool:
        return bool(self.refusal) or self.finish.startswith(_FILTERED)

    def read(self, body: IO[bytes]) -> None:
        for event, streamed in self._events(_lines(body)):
            if event is _UNREADABLE:
                self._lost_event |= not self.finish
            else:
                self._take(event, streamed)
            if self.error or (self.finish and not streamed):
                return

    def _events(self, lines: Iterator[str]) -> Iterator[tuple[object, bool]]:
        """Each JSON value, and whether it was a server-sent event. Content types are too often wrong to go by."""
        data = io.StringIO()
        for line in lines:
            if line.startswith("data:"):
                if line[5:].strip() == "[DONE]":
                    break
                _append(data, line[5:])
            elif line.isspace():
                if (event := data.getvalue()).strip():
                    yield _decode(event), True
                data = io.StringIO()
            elif line.lstrip().startswith(("{", "[")):
                if (value := _decode(line)) is _UNREADABLE:  # one document over many lines
                    document = io.StringIO()
                    document.write(line)
                    for rest in lines:
                        _append(document, rest)
                    value = _decode(document.getvalue())
                yield value, False
            elif not line.startswith((":", "event:", "id:", "retry:")):
                self.stray = self.stray or line.strip()[:200]
        if (event := data.getvalue()).strip():
            yield _decode(event), True

    def _take(self, event: object, streamed: bool) -> None:
        match event:
            case {"model": str(model)} if model:
                self.model = model
        match event:
            case {"usage": dict(usage)} if usage:
                self.usage = _usage(usage)
        match event:
            case (
                {"error": error} | [{"error": error}, *_] | {"choices": [{"error": error}, *_]}
            ) if error:
                self.error = error
            case {"object": "error"} | {"choices": [{"finish_reason": "error"}, *_]}:
                self.error = event
            case {"choices": [dict(choice), *_]}:
                self._add(choice.get("delta") or choice.get("message"))
                # The document itself is complete.
                unstated = "stop" if "message" in choice and not streamed else ""
                self.finish = self.finish or str(choice.get("finish_reason") or unstated).lower()
            case {"done": bool(done)} if isinstance(event, dict):
                self._add(event.get("message"))
                if done:
                    self.finish = str(event.get("done_reason") or "stop")
                    self.usage = Usage(*(_count(event, key) for key in _OLLAMA_COUNTS))

    def _add(self, message: object) -> None:
        if not isinstance(message, dict):
            return
        if isinstance(refusal := message.get("refusal"), str):
            self.refusal = (self.refusal + refusal)[:1000]
        content = message.get("content")
        for part in content if isinstance(content, list) else [content]:
            match part:
                case str(text) | {"type": "text", "text": str(text)} if text:
                    self._text += text.encode(errors="surrogatepass")
        if len(self._text) > OUTPUT_LIMIT:
            raise stopped("overflow")
        if (doing := "writing" if self._text else "thinking") != self._doing:
            self._doing = doing
            self._activity(doing)


def _without_thinking(text: str) -> str:
    """Local servers leave reasoning in the text, where a draft could be taken for the answer."""
    if re.match(r"\s*<think>", text):
        return text.partition("</think>")[2].lstrip()
    # Some chat templates put the opening tag in the prompt. In a code block, the closing one is only being quoted.
    before, _, after = text.partition("\n</think>\n")
    return (
        after.lstrip()
        if after.strip() and "<think>" not in before and before.count("```") % 2 == 0
        else text
    )


def _lines(body: IO[bytes]) -> Iterator[str]:
    text = io.TextIOWrapper(body, encoding="utf-8-sig", errors="replace")
    while line := text.readline(_EVENT_LIMIT):
        if len(line) == _EVENT_LIMIT:
            raise stopped("overflow")
        yield line


def _append(buffer: io.StringIO, text: str) -> None:
    buffer.write(text)
    if buffer.tell() > _EVENT_LIMIT:
        raise stopped("overflow")


def _decode(text: str) -> object:
    try:
        return json.loads(text)  # msgspec would refuse half a surrogate pair
    except (ValueError, RecursionError):
        return _UNREADABLE


def _count(table: object, key: str) -> int:
    value = table.get(key) if isinstance(table, dict) else None
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**63 else 0


def _usage(usage: dict[str, Any]) -> Usage:
    sent = _count(usage, "prompt_tokens")
    # Some vendors count reasoning, which is billed as output, only in the total.
    received = max(_count(usage, "completion_tokens"), _count(usage, "total_tokens") - sent)
    cached = _count(usage.get("prompt_tokens_details"), "cached_tokens")
    match usage:
        case {"cost": int(cost) | float(cost)} if 0 <= cost < 2**63:
            return Usage(sent, received, cached, float(cost))
        case {"cost_in_usd_ticks": int()}:
            return Usage(
                sent, received, cached, _count(usage, "cost_in_usd_ticks") / _TICKS_PER_USD
            )
    return Usage(sent, received, cached)
