"""The agent skill. The Claude Code plugin reads the same file."""

from pathlib import Path

from second_opinion.hosts.files import refuse_links, rewrite
from second_opinion.hosts.host import NAME, Host


def file_in(folder: Path) -> Path:
    return folder / NAME / "SKILL.md"


def file_of(host: Host) -> Path:
    return file_in(host.home / "skills")


def text() -> str:
    return file_in(Path(__file__).with_name("skills")).read_text(encoding="utf-8")


def check(file: Path) -> None:
    refuse_links(file.parent, file, advice="Remove the link, or name the real skills folder with --dir.")


def write(file: Path) -> None:
    rewrite(file, text().encode())
