"""Turns the target flags, which several commands share, into a target."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple, get_args

from second_opinion import paths
from second_opinion.api.options import StrPath
from second_opinion.context.files import PATCH_LIMIT as PATCH_LIMIT
from second_opinion.context.files import read_document, shown
from second_opinion.context.project import Project
from second_opinion.context.targets import collect
from second_opinion.errors import InputError, UsageError
from second_opinion.model.evidence import Source, Tag
from second_opinion.model.target import Target, TargetSpec


class Selection(NamedTuple):
    staged: bool = False
    head: bool = False
    base: str | None = None
    range: str | None = None
    patch: StrPath | bytes | None = None
    files: Sequence[StrPath] = ()
    paths: Sequence[StrPath] = ()
    exclude: Sequence[str] = ()


def select(project: Project, selection: Selection, repo: bool | None) -> Target:
    """Raises NoChangesError if the change is empty."""
    kinds = ("staged", "head", "base", "range", "patch")
    given = [kind for kind in kinds if getattr(selection, kind) not in (None, False)]
    if len(given) > 1:
        raise UsageError(f"--{given[0]} and --{given[1]} cannot be used together. Choose one target.")
    spec = TargetSpec(
        kind=given[0] if given else "files" if selection.files else "auto",  # type: ignore[arg-type]
        ref=selection.base or selection.range or "",
        files=names(selection.files),
        paths=names(selection.paths),
        exclude=names(selection.exclude),
    )
    return collect(project, spec, patch=read_patch(selection.patch, project.cwd), repo=repo)


def names(given: Sequence[StrPath]) -> tuple[str, ...]:
    """One path given for a list of them is taken as it was meant, not letter by letter."""
    return tuple(map(str, [given] if isinstance(given, str | PathLike) else given))


def read_patch(patch: StrPath | bytes | None, cwd: Path) -> bytes | None:
    if isinstance(patch, str | PathLike):
        name = shown(str(patch))
        try:
            with (cwd / paths.given_path(patch)).open("rb") as file:  # a pipe too, as from <(git diff)
                patch = file.read(PATCH_LIMIT + 1)
        except OSError as error:
            raise InputError(f"cannot read the patch {name}: {error.strerror}. Check the path.") from error
    return patch


def read_sources(given: Sequence[StrPath], cwd: Path) -> tuple[Source, ...]:
    """Each is `[TAG:]FILE`. A source that nobody vouched for is unverified."""
    sources = []
    for text in names(given):
        tag: Tag = next((tag for tag in get_args(Tag) if text.startswith(f"{tag}:")), "unverified")
        document = read_document(text.removeprefix(f"{tag}:"), cwd)
        sources.append(Source(document.name, tag, document.text))
    return tuple(sources)
