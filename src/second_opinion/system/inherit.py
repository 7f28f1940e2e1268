"""Passing an open descriptor to a new process. Windows passes the handle behind it."""

import os
import sys


def offer(descriptor: int) -> int:
    """Make a descriptor inheritable, and return the number by which the new process knows it."""
    os.set_inheritable(descriptor, True)
    if sys.platform == "win32":
        import msvcrt

        return msvcrt.get_osfhandle(descriptor)
    return descriptor


def adopt(offered: str) -> int:
    """Return the descriptor for a number that the parent offered. It is passed no further."""
    descriptor = int(offered)
    if sys.platform == "win32":
        import msvcrt

        descriptor = msvcrt.open_osfhandle(descriptor, 0)
    os.set_inheritable(descriptor, False)
    return descriptor
