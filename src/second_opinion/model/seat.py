"""Seats, and the panel that they form."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

EFFORTS = ("off", "none", "minimal", "low", "medium", "high", "xhigh", "max")
CHAIR = "Chair"

Dollars = Annotated[float, Meta(ge=0, le=1e9)]


class Price(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Dollars for a million tokens. Those read from or written to a cache cost `input` unless set."""

    input: Dollars
    output: Dollars
    cached: Dollars | None = None
    cache_write: Dollars | None = None


class Seat(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A backend, model and effort, as written in a config file or with `-w`."""

    name: str = ""
    backend: str
    model: str = ""
    effort: str = ""
    provider: str = ""
    family: str = ""
    lens: str = ""
    advisory: bool = False
    context_tokens: int = 0  # the model's window; 0 when unknown
    # Of each reply of an HTTP seat; 0 for the default.
    max_output_tokens: Annotated[int, Meta(ge=0)] = 0
    fallback: tuple["Seat", ...] = ()
    price: Price | Literal[0] | None = None  # in place of the published one; 0 for a free seat

    @property
    def spec(self) -> str:
        return (
            self.backend
            + (f":{self.model}" if self.model else "")
            + (f"@{self.effort}" if self.effort else "")
        )


class BackendConfig(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A `[backends.NAME]` table. Unset fields take the built-in backend's or the type's own value."""

    type: str = ""
    # Agent CLIs and `command` backends
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    use_api_key: bool = False  # bill an exported key even beside a subscription login
    # Whether a `command` backend gets a snapshot, or an HTTP one tools.
    reads_files: bool | None = None
    # HTTP backends
    base_url: str = ""
    api_key_env: str = ""
    api: Literal["chat", "responses"] | None = None  # which of OpenAI's two APIs to speak
    headers: dict[str, str] = {}  # values are secrets; `${NAME}` stands for that variable
    structured_output: bool | None = None
    data_collection: Literal["deny", "allow"] = "deny"


class Panelist(Struct, frozen=True):
    """A seat under the label that it keeps for a whole run."""

    label: str
    seat: Seat


class Panel(Struct, frozen=True, kw_only=True):
    panelists: tuple[Panelist, ...]
    chair: Panelist | None = None
    profile: str = ""
    anonymous: bool = True

    @property
    def voting(self) -> tuple[Panelist, ...]:
        return tuple(panelist for panelist in self.panelists if not panelist.seat.advisory)

    @property
    def everyone(self) -> tuple[Panelist, ...]:
        return (*self.panelists, self.chair) if self.chair else self.panelists
