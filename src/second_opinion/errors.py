"""The errors that `so` expects, and the exit codes. Each message names the cause and the next step."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    ERROR = 1
    USAGE = 2
    NESTED = 3
    BLOCKED = 10
    INCONCLUSIVE = 11
    NEEDS_PERSON = 12
    INVALID = 13
    INTERRUPTED = 130


class SoError(Exception):
    """An expected failure, shown to the user without a traceback."""

    exit_code = Exit.ERROR


class UsageError(SoError):
    """Arguments that are malformed or contradict each other."""

    exit_code = Exit.USAGE


class ConfigError(SoError):
    """A config file that cannot be used, or a panel that cannot be seated."""


class InputError(SoError):
    """A file, repository or revision that cannot be read, or is past a limit."""


class NoChangesError(InputError):
    """The change that was asked for is empty."""


class HistoryError(SoError):
    """A run that is unknown, pruned, unfinished or damaged."""


class InvalidStateError(SoError):
    """An audit or a run that cannot go on from where it stands."""

    exit_code = Exit.INVALID


class NestedError(SoError):
    """`so` was called by one of its own panelists."""

    exit_code = Exit.NESTED


class Interrupted(SoError):
    """Cancelled before there was anything to report."""

    exit_code = Exit.INTERRUPTED
