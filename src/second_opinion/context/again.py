"""A reviewed target as it stands now, and what has changed in it since."""

from msgspec.structs import replace

from second_opinion.context.changes import between
from second_opinion.context.project import Project
from second_opinion.context.targets import collect
from second_opinion.context.tree import Tree
from second_opinion.errors import NoChangesError
from second_opinion.model.target import Revision, Target, TargetFile, TargetSpec


def collect_again(project: Project, before: Target, *, patch: bytes | None, repo: bool | None) -> Target:
    """The base stays where it was, so that committing a fix does not move the fixed code out of view."""
    if before.spec.kind == "patch" and patch is None:
        return before
    spec = _follow(project, before)
    try:
        after = collect(project, spec, patch=patch, repo=repo)
        return replace(after, intent=after.intent or before.intent)
    except NoChangesError:
        if patch is not None:
            raise
        revision = before.revision if spec.kind == "staged" else project.current
        return Target(spec=spec, description="the change, now undone", revision=revision, base=before.base)


def changed_since(before: Target, after: Target, tree: Tree) -> tuple[TargetFile, ...]:
    old, new = ({file.path: file for file in target.files} for target in (before, after))
    omitted = {entry.file for entry in after.omitted}
    # A file that is new to the target, or known only by a patch's hunks, has no earlier text to compare with.
    whole = [f for path, f in new.items() if path not in old or (f != old[path] and None in (f.text, old[path].text))]
    compared = old.keys() - omitted - {file.path for file in whole}
    now = {path: new[path].text if path in new else tree.read(path) for path in compared}
    return (*between({path: old[path].text for path in compared}, now), *whole)


def _follow(project: Project, before: Target) -> TargetSpec:
    """Where the author's fixes are to be found."""
    spec, reviewed = before.spec, before.revision
    if spec.kind in ("files", "patch"):
        return spec
    head = project.git.commit("HEAD") or ""
    if spec.kind == "staged" and head == before.base:
        return spec
    if reviewed.kind == "commit" and head != reviewed.commit:
        end = spec.ref.rpartition("..")[2].lstrip(".")
        checked_out = not end or end.startswith(("HEAD", "@")) or project.git.commit(end) == head
        if not checked_out and not project.git.attempt("merge-base", "--is-ancestor", reviewed.commit, "HEAD").ok:
            return replace(spec, ref=f"{before.base}..{end}")  # another branch
        committed, on_disk = Tree(project, Revision(reviewed.root, "commit", head)), Tree(project, project.current)
        if before.base and all(committed.read(file.path) == on_disk.read(file.path) for file in before.files):
            return replace(spec, kind="range", ref=f"{before.base}..HEAD")
    return replace(spec, kind="since", ref=before.base)
