"""What `so doctor` and `so init` report."""

from typing import Literal

from msgspec import Struct

Status = Literal["ok", "warning", "failed", "absent"]


class Remark(Struct, frozen=True, omit_defaults=True):
    status: Status
    subject: str
    text: str
    fix: str = ""


class Section(Struct, frozen=True):
    title: str
    remarks: tuple[Remark, ...]


class Health(Struct, frozen=True):
    ok: bool
    sections: tuple[Section, ...]
