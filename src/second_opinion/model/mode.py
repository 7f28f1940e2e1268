"""Modes: what `so ask` tells the panel and the chair."""

from msgspec import Struct


class Mode(Struct, frozen=True, kw_only=True, omit_defaults=True):
    description: str = ""
    repo: bool | None = None
    instructions: str = ""
    format: str = ""
    chair_instructions: str = ""
    chair_format: str = ""
