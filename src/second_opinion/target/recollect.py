"""A reviewed target as it stands now, and what has changed in it since."""

from msgspec.structs import replace

from second_opinion.errors import NoChangesError
from second_opinion.model.target import Checkout, Revision, Target, TargetFile, TargetSpec
from second_opinion.target.branches import is_ancestor
from second_opinion.target.changes import between
from second_opinion.target.collect import collect
from second_opinion.target.project import Project
from second_opinion.target.tree import Tree


def collect_again(
    project: Project, before: Target, *, patch: bytes | None, repo: bool | None
) -> Target | None:
    """Return the target as it is now, or None if no change is left.

    The base stays where it was, so that committing a fix does not move the fixed code out of view.
    """
    if before.spec.kind == "patch" and patch is None:
        return before
    try:
        after = collect(project, _follow(project, before), patch=patch, repo=repo)
    except NoChangesError:
        if patch is not None:
            raise
        return None
    return replace(after, intent=after.intent or before.intent)


def reads_checkout(project: Project, target: Target, then: Checkout | None, now: Checkout) -> bool:
    """Say whether it matters to a later round on `target` which branch is checked out."""
    if target.spec.kind == "patch":
        return False
    if target.spec.kind == "files":  # only if a switch of branches would have changed them
        commits = (then.commit if then else now.commit, now.commit)
        old, new = (
            Tree(project, Revision(target.revision.root, "commit", commit)) for commit in commits
        )
        return all(commits) and any(
            old.read(file.path) != new.read(file.path) for file in target.files
        )
    if now.branch and target.revision.kind == "commit" and _named_end(target.spec) == now.branch:
        return False
    return not _is_elsewhere(project, target, now.commit)


def changed_since(before: Target, after: Target, tree: Tree) -> tuple[TargetFile, ...]:
    old, new = ({file.path: file for file in target.files} for target in (before, after))
    omitted = {entry.file for entry in after.omitted}
    # A file that is new to the target, or known only by a patch's hunks, has no earlier text to compare with.
    whole = [
        f
        for path, f in new.items()
        if path not in old or (f != old[path] and None in (f.text, old[path].text))
    ]
    compared = old.keys() - omitted - {file.path for file in whole}
    now = {path: new[path].text if path in new else tree.read(path) for path in compared}
    return (*between({path: old[path].text for path in compared}, now), *whole)


def _follow(project: Project, before: Target) -> TargetSpec:
    """Return the target in which the author's fixes are to be found."""
    spec = before.spec
    reviewed = before.revision
    if spec.kind in ("files", "patch"):
        return spec
    head = project.git.commit("HEAD") or ""
    if spec.kind == "staged" and head == before.base:
        return spec
    if _is_elsewhere(project, before, head):
        return (
            replace(spec, kind="range", ref=f"{before.base}..{_named_end(spec)}")
            if before.base
            else spec
        )
    if reviewed.kind == "commit" and head != reviewed.commit:
        committed = Tree(project, Revision(reviewed.root, "commit", head))
        on_disk = Tree(project, project.current)
        if before.base and all(
            committed.read(file.path) == on_disk.read(file.path) for file in before.files
        ):
            return replace(spec, kind="range", ref=f"{before.base}..HEAD")
    return replace(spec, kind="since", ref=before.base)


def _named_end(spec: TargetSpec) -> str:
    """Return the revision that a range ends in or `--commit` names; "" if it is whatever is checked out."""
    end = spec.ref.rpartition("..")[2].lstrip(".")
    return "" if end.startswith(("HEAD", "@")) else end


def _is_elsewhere(project: Project, target: Target, head: str) -> bool:
    """Say whether the target is a range that ends in a branch or commit which is not checked out."""
    end = _named_end(target.spec)
    if target.revision.kind != "commit" or not end or project.git.commit(end) == head:
        return False
    return not is_ancestor(project, target.revision.commit)
