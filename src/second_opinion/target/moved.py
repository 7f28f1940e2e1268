"""Whether the author has edited the target since it was read."""

from second_opinion.model.target import Target
from second_opinion.target import attributes
from second_opinion.target.files import FILE_LIMIT, Disk, file_text, read_regular
from second_opinion.target.project import Project
from second_opinion.target.secret_files import mask_file


def moved(project: Project, target: Target) -> list[str]:
    """The target's files that no longer read as they did. Only a working tree can move."""
    if target.revision.kind not in ("worktree", "folder") or target.spec.kind == "patch":
        return []
    disk = Disk(project.root)
    differing = [
        file.path
        for file in target.files
        if (file.text is not None or file.status == "deleted")
        and "\\x" not in file.path  # a name that is not UTF-8 cannot be looked up as it is shown
        and on_disk(disk, file.path, follow=file.status == "document") != file.text
    ]
    # A filtered file is shown as git stores it, which the disk need not match.
    filtered = attributes.filter_names(project, differing, []) if project.in_git else {}
    return [path for path in differing if path not in filtered]


def on_disk(disk: Disk, path: str, *, follow: bool = False) -> str | None:
    try:
        return mask_file(
            path, file_text(read_regular(disk.locate(path), FILE_LIMIT, follow=follow)[0])
        )[0]
    except OSError:
        return None
