"""Seats behind an HTTP chat endpoint: a hosted preset, Ollama, or any OpenAI-compatible server."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPResponse
from typing import Any
from urllib.parse import SplitResult

from second_opinion.backends import ollama
from second_opinion.backends.failures import stopped
from second_opinion.backends.presets import preset_for
from second_opinion.backends.rejections import Rejection
from second_opinion.backends.stream import Reply
from second_opinion.backends.transport import (
    BROKEN,
    RETRY_SECONDS,
    exchange,
    is_loopback,
    parse_url,
)
from second_opinion.cancel import Cancel
from second_opinion.model.call import Call, CallError, Completion, Problem, Readiness, Traits
from second_opinion.model.seat import BackendConfig, Seat
from second_opinion.process import OUTPUT_LIMIT

_ERROR_BYTES = 65536
_PROBE_SECONDS = 3
_LIST_SECONDS = 15
_NEAREST_EFFORT = {"max": "xhigh", "xhigh": "high", "none": "minimal", "minimal": "low"}
# How errors speak of the things that a request can do without.
_MENTIONS = {
    "effort": r"effort|reasoning|\bthink",
    "schema": r"response.?format|schema|structured|\bformat\b|grammar",
    "stream": r"\bstream(?:ing)?\b",
    "stream_options": r"stream.?options|include.?usage",
    "store": r"\bstore\b",
}


class Chat:
    def __init__(self, name: str, config: BackendConfig) -> None:
        self._name = name
        self._config = config
        self._preset = preset_for(name, config)
        self._native = (config.type or name) == "ollama"
        self._url = parse_url(
            ollama.address(self._preset.base_url) if self._native else self._preset.base_url
        )

    def traits(self, seat: Seat) -> Traits:
        local = bool(self._url and is_loopback(self._url))
        host = self._url.netloc.rpartition("@")[2] if self._url else self._name
        recipient = self._preset.vendor or (
            f"the server on this computer at {host}" if local else host
        )
        retention = ""
        if self._native and ollama.is_cloud(seat.model):
            recipient = "Ollama's cloud"
        if self._preset.routes:
            recipient += " and the provider that it routes to"
            if self._config.data_collection == "allow":
                retention = (
                    'with data_collection = "allow", providers may keep prompts and train on them'
                )
            elif seat.model.endswith(":free"):
                retention = "providers of free models commonly keep prompts and train on them"
        return Traits(
            recipient=recipient, metered=bool(self._preset.key_variable), retention=retention
        )

    def complete(self, call: Call) -> Completion:
        if not call.seat.model:
            fix = f"Name one: `-w {self._name}:MODEL`, or `model` on the panelist in the config."
            raise CallError("model", f"the {self._name} seat names no model", fix=fix)
        with self._explained():
            if self._native and (problem := ollama.too_old(self._version(call.cancel))):
                raise CallError("setup", problem.text, fix=problem.fix)
            reply = self._negotiate(call)
            completion = _conclude(reply, call.cancel)
            if self._native:
                ollama.check_read(call, reply.usage.input_tokens)
            return completion

    def probe(self, cancel: Cancel) -> Readiness:
        if self._native:
            return self._probe_ollama(cancel)
        try:
            self._base()
            self._key()
        except CallError as error:
            return Readiness(installed=True, problems=(Problem(str(error), error.fix),))
        return Readiness(installed=True, signed_in=True)

    def models(self, cancel: Cancel) -> list[str]:
        with suppress(CallError), cancel.within(_LIST_SECONDS) as token:
            match self._get("/api/tags" if self._native else "/models", token):
                case {"data": list(entries)} | {"models": list(entries)} | list(entries):
                    names = (
                        entry.get("id") or entry.get("name")
                        for entry in entries
                        if isinstance(entry, dict)
                    )
                    return [name.removeprefix("models/") for name in names if isinstance(name, str)]
        return []

    def _negotiate(self, call: Call) -> Reply:
        """Ask, and ask again with less for as long as the endpoint objects to something that we can do without."""
        effort = "none" if call.seat.effort == "off" else call.seat.effort
        extras: dict[str, Any] = {"stream": True, **self._preset.optional}
        if not self._native:
            extras["stream_options"] = {"include_usage": True}
        if effort:
            extras["effort"] = self._preset.efforts.get(effort, effort)
        if call.schema and self._preset.structured_output:
            extras["schema"] = call.schema
        while True:
            try:
                return self._post(call, self._body(call, extras))
            except Rejection as rejection:
                fewer = _concede(extras, rejection)
                if fewer == extras:
                    raise
                extras = fewer

    def _body(self, call: Call, extras: dict[str, Any]) -> dict[str, Any]:
        turns = (("system", call.system), ("user", call.prompt))
        messages = [{"role": role, "content": text} for role, text in turns if text]
        body = {"model": call.seat.model, "messages": messages, **extras, **self._preset.required}
        effort, schema = body.pop("effort", None), body.pop("schema", None)
        if self._native:
            body |= ollama.fields(call)
            body |= {"think": effort != "none" and effort} if effort else {}
            return body | ({"format": schema} if schema else {})
        if effort:
            body |= (
                {"reasoning": {"effort": effort}}
                if self._preset.nested_effort
                else {"reasoning_effort": effort}
            )
        if schema:
            shape = {"name": "reply", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        return body

    def _post(self, call: Call, body: dict[str, Any]) -> Reply:
        data = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
        reply = Reply(call.activity)
        path = "/api/chat" if self._native else "/chat/completions"
        # What has arrived is judged below.
        with self._open(path, data, call.cancel) as response, suppress(*BROKEN):
            reply.read(response)
        if reply.error:
            raise Rejection(200, reply.error, usage=reply.usage)
        return reply

    def _get(self, path: str, cancel: Cancel) -> object:
        with (
            self._open(path, None, cancel) as response,
            suppress(ValueError, RecursionError, *BROKEN),
        ):
            return json.loads(response.read(OUTPUT_LIMIT))
        return None

    @contextmanager
    def _open(self, path: str, data: bytes | None, cancel: Cancel) -> Iterator[HTTPResponse]:
        base, key = self._base(), self._key()
        url = base._replace(path=base.path.rstrip("/").removesuffix("/chat/completions") + path)
        headers = {"User-Agent": "second-opinion", "Content-Type": "application/json"}
        with exchange(
            url, headers | ({"Authorization": f"Bearer {key}"} if key else {}), data, cancel
        ) as response:
            if 300 <= response.status < 400:
                message = f"HTTP {response.status}: redirected to {response.getheader('Location', 'nowhere')}"
                raise CallError(
                    "setup", message, fix=f"Set {self._setting('base_url')} to the final address."
                )
            if response.status != 200:
                said = ""
                with suppress(*BROKEN):
                    said = response.read(_ERROR_BYTES).decode(errors="replace")
                if cancel.reason == "cancelled":
                    raise stopped(cancel.reason)
                raise Rejection.from_body(
                    response.status, self._unkeyed(said), response.getheader("Retry-After", "")
                )
            yield response

    def _base(self) -> SplitResult:
        if self._url and "@" not in self._url.netloc:
            return self._url
        setting = (
            "OLLAMA_HOST"
            if self._native and not self._preset.base_url
            else self._setting("base_url")
        )
        if self._url:
            raise CallError(
                "setup",
                f"{setting} holds a user name",
                fix="Remove it, and use `api_key_env` for a key.",
            )
        fix = "Set it to the server's address, such as http://127.0.0.1:8080/v1."
        raise CallError("setup", f"{setting} is not set to an http or https address", fix=fix)

    def _key(self) -> str:
        variable = self._preset.key_variable
        if not variable:
            return ""
        # Likely the key itself, so it is not shown.
        if not re.fullmatch(r"[A-Za-z_]\w{0,63}", variable, re.ASCII):
            message = f"{self._setting('api_key_env')} is not the name of an environment variable"
            raise CallError(
                "setup", message, fix="Export the key, and give that variable's name there."
            )
        key = self._exported_key()
        if not key:
            raise CallError(
                "auth", f"{variable} is not set", fix=f"Export your API key as {variable}."
            )
        if not re.fullmatch("[!-~]+", key):
            message = f"{variable} holds a space, a line break or a character that is not ASCII"
            raise CallError("auth", message, fix=f"Copy the key again into {variable}.")
        return key

    def _exported_key(self) -> str:
        variable = self._preset.key_variable
        return (
            self._config.env.get(variable, os.environ.get(variable, ""))
            .strip()
            .strip("\ufeff\u200b")
        )

    def _unkeyed(self, text: str) -> str:
        key = self._exported_key()
        # A placeholder such as "x", which local servers are often given, must not be cut out of other words.
        pattern = re.escape(key) if len(key) >= 8 else rf"(?<!\w){re.escape(key)}(?!\w)"
        return re.sub(pattern, "[key]", text) if key else text

    def _setting(self, key: str) -> str:
        return f"`{key}` under [backends.{self._name}]"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Every failure leaves through here: without the key, and with the next step where this backend knows it."""
        try:
            yield
        except CallError as error:
            message = self._unkeyed(str(error))
            fix = error.fix or self._fix(error.kind, message)
            raise CallError(
                error.kind, message, fix=fix, retry_after=error.retry_after, usage=error.usage
            ) from None

    def _fix(self, kind: str, message: str) -> str:
        if kind == "auth":
            variable = self._preset.key_variable
            return (
                f"Check the key in {variable}."
                if variable
                else f"Set {self._setting('api_key_env')}."
            )
        if self._preset.routes and "data policy" in message:
            setting = self._setting('data_collection = "allow"')
            return f"Choose another model, or let its providers keep your prompts with {setting}."
        if kind == "model" and self._native:
            return "Download the model with `ollama pull`, or choose one from `ollama list`."
        if kind == "model" and self._config.base_url:
            return f"Check the model's name, and {self._setting('base_url')}, which usually ends in /v1."
        return ""

    def _version(self, cancel: Cancel) -> str:
        with suppress(Rejection):  # a gateway in front of Ollama may pass on chat requests only
            match self._get("/api/version", cancel):
                case {"version": str(version)}:
                    return version
        return ""

    def _probe_ollama(self, cancel: Cancel) -> Readiness:
        from second_opinion.backends.command import find_program

        if not (self._config.base_url or os.environ.get("OLLAMA_HOST") or find_program("ollama")):
            problem = Problem(
                "Ollama is not installed", "Install it, or set OLLAMA_HOST to a server."
            )
            return Readiness(installed=False, problems=(problem,))
        try:
            with self._explained(), cancel.within(_PROBE_SECONDS) as token:
                version = self._version(token)
        except CallError as error:
            return Readiness(
                installed=True, problems=(Problem(str(error), error.fix or "Run `ollama serve`."),)
            )
        old = ollama.too_old(version)
        return Readiness(
            installed=True, signed_in=True, version=version, problems=(old,) if old else ()
        )


def _concede(extras: dict[str, Any], rejection: Rejection) -> dict[str, Any]:
    """The extras to try next; the same ones when the rejection is not about them."""
    if rejection.status not in (400, 422, 501) or rejection.kind not in ("other", "model"):
        return extras
    blamed = {name for name in extras if re.search(_MENTIONS[name], str(rejection), re.IGNORECASE)}
    if not blamed and rejection.kind == "other" and extras.keys() & {"effort", "schema"}:
        return {"stream": True} if "stream" in extras else {}  # it does not say what it dislikes
    if "stream_options" in blamed:
        blamed.discard("stream")
    elif "stream" in blamed:
        blamed.add("stream_options")
    fewer = {name: value for name, value in extras.items() if name not in blamed}
    if "effort" in blamed and extras["effort"] in _NEAREST_EFFORT:
        fewer["effort"] = _NEAREST_EFFORT[extras["effort"]]
    return fewer


def _conclude(reply: Reply, cancel: Cancel) -> Completion:
    if cancel.reason and not reply.finish:
        raise stopped(cancel.reason)
    if reply.refused:
        raise CallError(
            "refused",
            reply.refusal or f"a filter stopped the reply ({reply.finish})",
            usage=reply.usage,
        )
    text = reply.text
    if reply.whole or text.strip():
        return Completion(text=text, model=reply.model, usage=reply.usage, cut_off=not reply.whole)
    if reply.finish:
        message = f"the model stopped ({reply.finish}) before it wrote an answer"
        raise CallError(
            "empty", message, fix="Lower the seat's effort, or attach less.", usage=reply.usage
        )
    if reply.stray:
        raise CallError(
            "setup", f"the reply is not a chat completion: {reply.stray}", fix="Check `base_url`."
        )
    raise CallError(
        "other", "the reply ended before any answer", retry_after=RETRY_SECONDS, usage=reply.usage
    )
