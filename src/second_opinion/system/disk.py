"""Files: their identity, the names that they can have, privacy, locks and writing them whole."""

import os
import re
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path

Stamp = tuple[int, int, int, int, int]

_DEVICE = r"(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[1-9¹²³]) *"
_NOT_ON_WINDOWS = rf'(?i)(?:^|/){_DEVICE}(?:[./]|$)|[\x00-\x1f<>:"\\|?*]|[. ](?:/|$)'
_NAMES_ANOTHER_PLACE = 0x20000000  # in a reparse tag; a file in a synced folder has other tags
_REPLACE_TRIES = 100
_REPLACE_PAUSE = 0.02


def stamp(status: os.stat_result) -> Stamp:
    """Return the parts of a file's status that any write changes.

    Take it from `os.lstat` or `os.fstat`: on Windows, a `DirEntry` has no inode.

    Unlike the modification time, ctime cannot be set back. Windows has none, so there a writer can
    keep the stamp.
    """
    if sys.platform == "win32":
        # These bits come from a path's suffix, and a descriptor has no path.
        mode = status.st_mode & ~0o111
        return status.st_ino, mode, status.st_size, status.st_mtime_ns, 0
    return status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def seal(path: str, status: os.stat_result) -> tuple[Stamp, bytes]:
    """Return what no writer can keep as it was: the stamp, and on Windows a digest of the contents."""
    if sys.platform == "win32" and stat.S_ISREG(status.st_mode):
        import hashlib

        with suppress(OSError), open(path, "rb") as file:
            return stamp(status), hashlib.file_digest(file, "sha256").digest()
    return stamp(status), b""


def is_link(path: str | Path) -> bool:
    """Say whether a path is a symbolic link, or one of Windows' junctions."""
    if sys.platform == "win32":
        with suppress(OSError):
            return bool(os.lstat(path).st_reparse_tag & _NAMES_ANOTHER_PLACE)
    return os.path.islink(path)


def link_file(link: Path, target: Path) -> None:
    """Make a second name through which a file can be written."""
    if sys.platform == "win32":  # it allows symbolic links only in developer mode
        link.hardlink_to(target)
    else:
        link.symlink_to(target)


def can_name(path: str) -> bool:
    """Say whether a path from git means an ordinary file here, and not a device, a stream or another path."""
    return sys.platform != "win32" or not re.search(_NOT_ON_WINDOWS, path)


def relative(path: str | Path, start: str | Path) -> str:
    """Return `path` as seen from `start`, with slashes. One on another drive starts with `..`, like any outside."""
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:
        return f"../{Path(path).as_posix()}"


def long_path(path: str | Path) -> str:
    """Return a path in the form that may be longer than Windows' 260 characters. Join nothing to it with `/`."""
    if sys.platform == "win32":
        whole = os.path.abspath(path)
        if whole.startswith(("\\\\?\\", "\\\\.\\")):
            return whole
        return f"\\\\?\\UNC{whole[1:]}" if whole.startswith("\\\\") else f"\\\\?\\{whole}"
    return os.fspath(path)


def create_private(path: Path) -> int:
    """Create a file that only the user can read, and return its descriptor."""
    if sys.platform == "win32":
        from second_opinion.system import windows

        return windows.create_private(long_path(path))
    return os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)


def append_private(path: Path, data: bytes) -> None:
    """Add to a private file in one write, so that what several processes add never mixes."""
    if sys.platform == "win32":
        from second_opinion.system import windows

        descriptor = windows.open_to_append(long_path(path))
    else:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    try:
        os.write(descriptor, data)
    finally:
        os.close(descriptor)


def make_private_folder(path: str | Path) -> None:
    if sys.platform == "win32":
        from second_opinion.system import windows

        windows.make_private_folder(long_path(path))
    else:
        os.mkdir(path, 0o700)


def ensure_private_folder(path: Path) -> None:
    """Make a private folder, with ordinary parents, unless it exists."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        make_private_folder(path)
    except FileExistsError:
        if not path.is_dir():
            raise


def lock(descriptor: int, *, shared: bool) -> None:
    """Lock a file until it is closed. An exclusive lock waits; a shared one raises at once if it cannot be had."""
    if sys.platform == "win32":
        from second_opinion.system import windows

        windows.lock(descriptor, shared=shared)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB if shared else fcntl.LOCK_EX)


def write_whole(path: Path, data: bytes, *, private: bool) -> None:
    """Write a file whole or not at all. Unless it is private, it keeps the permissions that it had."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(create_private(draft), "wb") if private else open(draft, "xb") as file:
            if not private and path.exists():
                draft.chmod(stat.S_IMODE(path.stat().st_mode))
            file.write(data)
        replace(draft, path)
    except BaseException:
        if draft.exists():
            draft.chmod(0o600)  # Windows does not remove a file that is read-only
            draft.unlink()
        raise


def replace(draft: Path, path: Path) -> None:
    """Move a finished file into place."""
    if sys.platform == "win32":
        # It refuses while a reader, or a virus scanner, has either file open.
        for _ in range(_REPLACE_TRIES):
            try:
                return os.replace(draft, path)
            except PermissionError:
                time.sleep(_REPLACE_PAUSE)
    return os.replace(draft, path)
