"""Collects what a review is about: a change, a patch or documents."""

from collections.abc import Callable

from msgspec.structs import replace

from second_opinion.errors import InputError, NoChangesError, UsageError
from second_opinion.masking import mask
from second_opinion.model.target import Document, MaskedKey, Omitted, Target, TargetFile, TargetSpec
from second_opinion.target import comparison, contents, patterns, rules, submodules
from second_opinion.target.base import find_base
from second_opinion.target.changes import CONTEXT_LINES, all_added
from second_opinion.target.comparison import SUBMODULE, Comparison
from second_opinion.target.files import KB, digest, file_text, is_binary, safe_path_text, size_label
from second_opinion.target.git import Background
from second_opinion.target.masked_diff import masked_diff
from second_opinion.target.named import read_named
from second_opinion.target.project import Project
from second_opinion.target.reports import without_reports

_GUIDANCE = ("REVIEW.md", "AGENTS.md")
_GUIDANCE_LIMIT = 16 * KB
_INTENT_LIMIT = 8 * KB
_OTHER_TARGETS = "Choose another target, such as --head, --base REF or -f FILE."


def collect(
    project: Project,
    spec: TargetSpec,
    *,
    patch: bytes | None = None,
    repo: bool | None = None,
    context_lines: int = CONTEXT_LINES,
) -> Target:
    """Read the target that `spec` names. Raise NoChangesError if the change is empty."""
    if spec.kind == "files":
        if not spec.files:
            raise UsageError("no file was named. Add -f FILE.")
        description = (
            ", ".join(map(safe_path_text, spec.files))
            if len(spec.files) <= 3
            else f"{len(spec.files)} files"
        )
        target = Target(spec=spec, description=description, revision=project.current)
    elif spec.kind == "patch":
        from second_opinion.target.patch import read_patch

        target = read_patch(
            project, spec, patch or b"", _selects(project, spec), _skips(project, spec)
        )
    else:
        project.allow_change(repo)
        target = _change(project, spec, context_lines)
    if spec.kind != "files" and not (target.files or target.omitted):
        where = f" under {', '.join(map(safe_path_text, spec.paths))}" if spec.paths else ""
        raise NoChangesError(
            f"nothing to review{where}: no changes found. Looked at {target.description}. {_OTHER_TARGETS}"
        )
    target = replace(
        _with_documents(project, target), intent=_clip(target.intent.strip(), _INTENT_LIMIT)
    )
    if spec.kind in ("files", "patch") and project.in_git:
        # HEAD may already hold what is under review, so a file of the target cannot also guide it.
        own = {file.path for file in target.files}
        target = replace(
            target, guidance=tuple(doc for doc in _guidance(project, "HEAD") if doc.name not in own)
        )
    return target


def unmatched_filters(project: Project, target: Target) -> list[str]:
    """Return a notice for each path filter that chose none of the target's files: it may be mistyped."""
    paths = [path for file in target.files for path in (file.path, file.old_path) if path]
    paths += [entry.file for entry in target.omitted]
    return [
        f"The path filter {safe_path_text(given)} matches no changed file."
        for given in target.spec.paths
        if not any(map(_selects(project, replace(target.spec, paths=(given,))), paths))
    ]


def _change(project: Project, spec: TargetSpec, context: int) -> Target:
    if spec.kind == "auto":
        spec, compared = _auto(project, spec)
    else:
        compared = _compare(project, spec)
    selects = _selects(project, spec)
    compared = replace(
        compared, pairs=[p for p in compared.pairs if any(selects(side.path) for side in p.sides)]
    )
    guidance = Background(
        lambda: _guidance(project, compared.base) if compared.base and compared.pairs else ()
    )
    skips = _skips(project, spec)
    on_disk = compared.revision.kind == "worktree"
    dirty = Background(lambda: submodules.dirty(project, selects, skips) if on_disk else [])
    pairs = without_reports(project, contents.load(project, compared, skips)) + dirty.result()
    if any(pair.reason == contents.NO_ROOM for pair in pairs):
        raise InputError(
            f"the change is too large: its files' size is over {size_label(contents.TEXT_LIMIT)}, both sides counted. "
            "Leave generated files out with --exclude, or review it in parts."
        )
    files: list[TargetFile] = []
    omitted: list[Omitted] = []
    masked: list[MaskedKey] = []
    states = []
    for pair in pairs:
        for sign, side in (("-", pair.old), ("+", pair.new)):
            if side:
                states.append(f"{sign}{side.path}\0{side.mode} {side.id}")
        if not pair.reason and all(side.mode == SUBMODULE for side in pair.sides):
            pair.reason = "nested repository" if pair.untracked else "submodule"
        if pair.reason:
            omitted.append(contents.omission(pair))
            continue
        file, keys = masked_diff(pair, context)
        files.append(file)
        masked += keys
        for side in pair.sides:
            side.data = b""
    return Target(
        spec=spec,
        description=compared.description,
        revision=compared.revision,
        base=compared.base,
        files=tuple(files),
        omitted=tuple(omitted),
        masked=tuple(masked),
        intent=compared.intent,
        guidance=guidance.result(),
        digest=digest(sorted(states)),
    )


def _auto(project: Project, spec: TargetSpec) -> tuple[TargetSpec, Comparison]:
    """Choose the branch with the working tree if it is ahead of its base, or else uncommitted work."""
    if base := find_base(project):
        compared = comparison.since(project, base.name, base.commit)
        return replace(spec, kind="base", ref=base.name), compared
    return replace(spec, kind="uncommitted"), comparison.uncommitted(project)


def _compare(project: Project, spec: TargetSpec) -> Comparison:
    if spec.kind == "head":
        return comparison.one_commit(project, spec.ref)
    if spec.kind == "base":
        return comparison.since(project, spec.ref)
    if spec.kind == "since":
        return comparison.against_commit(project, spec.ref)
    if spec.kind == "range":
        return comparison.commit_range(project, spec.ref)
    return comparison.uncommitted(project, staged=spec.kind == "staged")


def _selects(project: Project, spec: TargetSpec) -> Callable[[str], bool]:
    given = [project.relative(path) for path in spec.paths]
    return lambda path: not given or patterns.matches(path, given, "", anywhere=False)


def _skips(project: Project, spec: TargetSpec) -> Callable[[str], str | None]:
    excluded = patterns.exclusions(project, spec.exclude)

    def reason(path: str) -> str | None:
        if excluded(path):
            return rules.EXCLUDED
        return rules.LOCK if rules.is_lock(path) else None

    return reason


def _with_documents(project: Project, target: Target) -> Target:
    if not target.spec.files:
        return target
    files = list(target.files)
    omitted = list(target.omitted)
    masked = list(target.masked)
    states = [target.digest]
    seen = {file.path for file in files}
    skips = _skips(project, target.spec)
    room = contents.TEXT_LIMIT
    for given in target.spec.files:
        path = project.relative(given)
        if (name := safe_path_text(path)) in seen:
            continue
        seen.add(name)
        omitted = [entry for entry in omitted if entry.file != name or entry.newly_tracked]
        if not (document := read_named(given, project.cwd, send_secret=project.sends_secret_files)):
            states.append(path)
            if all(entry.file != name for entry in omitted):
                omitted.append(Omitted(name, rules.SECRET))
            continue
        text = document.text
        if (room := room - len(text)) < 0:
            raise InputError(
                f"the files' size is over {size_label(contents.TEXT_LIMIT)} in all. Review them in parts."
            )
        states += [path, document.digest]
        if skips(path) == rules.EXCLUDED:
            omitted.append(Omitted(name, rules.EXCLUDED))
        elif not text.strip():
            omitted.append(Omitted(name, "empty file"))
        else:
            files.append(TargetFile(path=name, status="document", hunks=all_added(text), text=text))
            masked += [MaskedKey(name, line, kind) for line, kind in document.keys]
    return replace(
        target,
        files=tuple(files),
        omitted=tuple(omitted),
        masked=tuple(masked),
        digest=digest(states),
    )


def _guidance(project: Project, commit: str) -> tuple[Document, ...]:
    names = [f"{commit}:{name}" for name in (*_GUIDANCE, "CLAUDE.md")]
    texts = {
        name.partition(":")[2]: file_text(data)
        for name, _, data in project.git.blobs(names)
        if not is_binary(data)
    }
    # A symbolic link's blob is the name that it points to, and AGENTS.md is often a link to CLAUDE.md.
    found = ((name, texts.get(texts[name], texts[name])) for name in _GUIDANCE if name in texts)
    return tuple(
        Document(name, _clip(text, _GUIDANCE_LIMIT)) for name, text in found if text.strip()
    )


def _clip(text: str, limit: int) -> str:
    text = mask(text)
    return text if len(text) <= limit else f"{text[:limit]}\n[cut at {size_label(limit)}]"
