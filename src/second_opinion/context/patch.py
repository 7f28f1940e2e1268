"""A patch as a target. It need not apply to anything here, so its hunks are the only truth."""

from collections.abc import Callable, Sequence

from second_opinion.context import attributes, contents, rules, unified
from second_opinion.context.comparison import SUBMODULE, SYMLINK
from second_opinion.context.files import PATCH_LIMIT, decode, digest, shown, size_label, split_lines
from second_opinion.context.present import mode_note
from second_opinion.context.project import Project
from second_opinion.context.unified import Section
from second_opinion.errors import InputError
from second_opinion.masking import mask, mask_reporting
from second_opinion.model.target import Hunk, MaskedKey, Omitted, Target, TargetFile, TargetSpec


def read_patch(
    project: Project, spec: TargetSpec, data: bytes, selects: Callable[[str], bool], skip: Callable[[str], str | None]
) -> Target:
    if len(data) > PATCH_LIMIT:
        raise InputError(f"the patch is too large: its size is over {size_label(PATCH_LIMIT)}. Review it in parts.")
    sections, intent = unified.parse(text := decode(data))
    if not sections and text.strip():
        raise InputError("the patch is not a unified diff. Make it with `git diff` or `diff -u`, or review it with -f.")
    by_path: dict[str, list[Section]] = {}  # a series of commits can change one file several times
    for section in sections:
        if any(map(selects, section.paths)):
            by_path.setdefault(section.paths[1], []).append(section)
    contents.check_count(list(by_path))
    files: list[TargetFile] = []
    omitted: list[Omitted] = []
    masked: list[MaskedKey] = []
    # `git diff` shows an encrypted file in the clear.
    named = {path for section in sections for path in section.paths}
    filtered = attributes.filtered(project, named, ["HEAD"]) if project.in_git else set()
    edits_rules = any(path.endswith(".gitattributes") for path in named)
    for path, parts in by_path.items():
        if any(not filtered.isdisjoint(part.paths) for part in parts):
            newly = edits_rules or parts[0].paths[0] != path
            omitted.append(Omitted(shown(path), rules.FILTERED, newly and not rules.has_binary_name(path)))
        elif entry := _omission(project, path, parts, skip):
            omitted.append(entry)
        else:
            files.append(_file(shown(path), parts, masked))
    return Target(
        spec=spec,
        description="a patch",
        revision=project.current,
        files=tuple(files),
        omitted=tuple(omitted),
        masked=tuple(masked),
        intent=intent,
        digest=digest([text]),
    )


def _omission(
    project: Project, path: str, parts: Sequence[Section], skip: Callable[[str], str | None]
) -> Omitted | None:
    name, old_path = shown(path), parts[0].paths[0]
    if reason := project.withheld(path):
        if project.withheld(old_path) or skip(old_path):
            return Omitted(name, reason)
        return Omitted(name, contents.hidden(reason), True)
    if reason := project.withheld(old_path):
        return Omitted(name, contents.renamed(reason), True)
    if (reason := skip(path)) and skip(old_path):
        return Omitted(name, reason)
    if any(part.missing for part in parts):
        return Omitted(name, "named by the patch but not in it: use diff -N", True)
    if any(part.binary for part in parts):
        # The bytes are not here to look at, so only a name that is plainly an asset's lets it through.
        hidden = not parts[-1].is_deleted and not rules.has_binary_name(path)
        return Omitted(name, "binary in the patch, but may be text" if hidden else rules.BINARY, hidden)
    if all(_modes(part)[1] == SUBMODULE or _modes(part) == (SUBMODULE, None) for part in parts):
        return Omitted(name, "submodule")
    return None


def _modes(section: Section) -> tuple[str | None, str | None]:
    headers = section.headers
    same = headers.get("index", "").partition(" ")[2] or None
    old = headers.get("old mode") or headers.get("deleted file mode") or same
    return old, headers.get("new mode") or headers.get("new file mode") or same


def _file(path: str, parts: Sequence[Section], masked: list[MaskedKey]) -> TargetFile:
    first, last = parts[0], parts[-1]
    old_path = shown(first.paths[0])
    hunks = tuple(_masked(path, hunk, masked) for part in parts for hunk in part.hunks)
    notes = [mode_note(*_modes(part)) for part in parts]
    if copied := "copy from" in first.headers:
        notes.append(f"a copy of {old_path}")
    if len(parts) > 1:
        notes.append(f"changed {len(parts)} times in a row; each set of hunks applies after the one before")
    whole = len(parts) == 1 and first.is_added and _modes(first)[1] != SYMLINK
    renamed = old_path != path and not copied
    return TargetFile(
        path=path,
        status="deleted" if last.is_deleted else "added" if first.is_added else "renamed" if renamed else "modified",
        old_path=old_path if renamed else "",
        note=mask("; ".join(filter(None, notes))),
        hunks=hunks,
        text="".join(f"{line[1:]}\n" for hunk in hunks for line in hunk.lines) if whole else None,
    )


def _masked(path: str, hunk: Hunk, masked: list[MaskedKey]) -> Hunk:
    """Masked with its header, which is what shows `mask` that a key's first line may lie outside it."""
    text, keys = mask_reporting("\n".join([f"@@ -1 +1 @@ {hunk.heading}", *hunk.lines, ""]))
    if not keys:
        return hunk
    header, *lines = split_lines(text)
    numbers = [hunk.new_start, hunk.new_start]
    for line in lines:
        numbers.append(numbers[-1] + (line[0] != "-"))
    masked += dict.fromkeys(MaskedKey(path, numbers[line - 1], kind) for line, kind in keys)
    return Hunk(hunk.old_start, hunk.new_start, tuple(lines), header.partition(" @@ ")[2])
