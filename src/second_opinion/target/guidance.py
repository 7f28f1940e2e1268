"""Finds the conventions that govern a change: the instruction files in its files' folders."""

import posixpath
import re
from collections.abc import Iterable, Mapping

from second_opinion.masking import mask
from second_opinion.model.target import Document
from second_opinion.target import rules
from second_opinion.target.files import (
    KB,
    file_text,
    is_binary,
    safe_path_text,
    size_label,
)
from second_opinion.target.folders import folders_of
from second_opinion.target.project import Project

NAMES = ("REVIEW.md", "AGENTS.md", "CLAUDE.md")
_FILE_LIMIT = 16 * KB
_TOTAL_LIMIT = 32 * KB
_LEAST_SHARE = KB
# A symbolic link's blob is the path that it points to. Claude Code's `@path` does the same job.
_POINTER = re.compile(r"@?(\S+\.md)\n?")


def read(project: Project, commit: str, paths: Iterable[str]) -> dict[str, str]:
    """Return the text of each instruction file that `commit` has in or above the paths' folders."""
    if not commit:
        return {}
    folders = folders_of(filter(rules.stays_inside, paths))
    texts = _texts(project, commit, [folder + name for folder in folders for name in NAMES])
    links = {
        path: posixpath.normpath(posixpath.join(posixpath.dirname(path), pointer[1]))
        for path, text in texts.items()
        if (pointer := _POINTER.fullmatch(text))
    }
    linked = texts | _texts(project, commit, set(links.values()) - texts.keys())
    return texts | {path: linked.get(place, "") for path, place in links.items()}


def governing(texts: Mapping[str, str], paths: Iterable[str]) -> tuple[Document, ...]:
    """Choose the files that govern `paths`, outermost first, each text once and all within a limit."""
    folders = sorted(folders_of(paths), key=lambda folder: (folder.count("/"), folder))
    by_name = {safe_path_text(path): text for path, text in texts.items()}
    governed: dict[str, list[str]] = {}
    chosen = {}
    for folder in folders:
        for name in NAMES:
            text = by_name.get(folder + name, "")
            covered = governed.setdefault(text.strip(), [])
            if text.strip() and not folder.startswith(tuple(covered)):
                covered.append(folder)
                chosen[folder + name] = mask(text)
    return _within_limit(chosen)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}\n[cut at {size_label(limit)}]"


def _texts(project: Project, commit: str, paths: Iterable[str]) -> dict[str, str]:
    names = [f"{commit}:{path}" for path in paths if rules.stays_inside(path)]
    found = {}
    for name, _, data in project.git.blobs(names) if names else ():
        path = name.partition(":")[2]
        if not is_binary(data) and not project.withheld(path):
            found[path] = file_text(data)
    return found


def _within_limit(texts: Mapping[str, str]) -> tuple[Document, ...]:
    """Share the room out evenly, so that a long file cannot crowd out a short one."""
    names = list(texts)[: _TOTAL_LIMIT // _LEAST_SHARE]
    room = _TOTAL_LIMIT
    shown = {}
    for done, name in enumerate(sorted(names, key=lambda name: len(texts[name]))):
        share = min(_FILE_LIMIT, room // (len(names) - done))
        shown[name] = clip(texts[name], share)
        room -= min(share, len(texts[name]))
    if more := len(texts) - len(names):
        shown[names[-1]] += f"\n[{more:,} more files of guidance are left out]"
    return tuple(Document(name, shown[name]) for name in names)
