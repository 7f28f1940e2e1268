"""The sizes of prompt that models turned out to take, kept from one command to the next."""

import threading
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from second_opinion.paths import state_folder, write_private
from second_opinion.system import disk

_KEPT_SECONDS = 30 * 24 * 3600  # windows and allowances grow


class _Window(msgspec.Struct, frozen=True):
    room: int  # bytes
    learned: float


def windows_file() -> Path:
    return state_folder() / "windows.json"


class Windows:
    """A size is stored only once a prompt that fits it is answered, so a stray error leaves no trace."""

    def __init__(self) -> None:
        self._learned: dict[str, int] = {}
        self._unsaved: set[str] = set()
        self._mutex = threading.Lock()

    def room(self, model: str) -> int | None:
        if model in self._learned:
            return self._learned[model]
        return self._stored[model].room if model in self._stored else None

    def shrink(self, model: str, room: int) -> None:
        with self._mutex:
            self._learned[model] = min(room, self.room(model) or room)
            self._unsaved.add(model)

    def answered(self, model: str, size: int) -> None:
        with self._mutex:
            if model not in self._unsaved or size > self._learned[model]:
                return
            self._unsaved.remove(model)
            windows = _load() | {model: _Window(self._learned[model], time.time())}
            with suppress(OSError):  # then it is learned again
                disk.ensure_private_folder(state_folder())
                write_private(windows_file(), msgspec.json.encode(windows))

    @cached_property
    def _stored(self) -> dict[str, _Window]:
        return _load()


def _load() -> dict[str, _Window]:
    try:
        windows = msgspec.json.decode(windows_file().read_bytes(), type=dict[str, _Window])
    except (OSError, ValueError):
        return {}
    oldest = time.time() - _KEPT_SECONDS
    return {model: each for model, each in windows.items() if each.learned > oldest}
